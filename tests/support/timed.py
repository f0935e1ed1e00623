"""A closed loop in which time passes, and each label has a delay of its own."""

import math
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from monitor.core.facts import Predicted, Tick
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.totals import JoinTotals
from monitor.formats.events import POOLED
from monitor.formats.slices import group_slice
from monitor.reporting.verdict import decide
from monitor.reporting.view import view_of
from tests.support.core import DAY, NOW, Run, judged
from tests.support.core import summary_of as summary_of_view

START, HOUR = NOW - 365 * DAY, 3600


def summary_of(model, now=NOW):
    return summary_of_view(view_of([model], JoinTotals(), IngestTotals()), now)


def findings_of(model, now):
    return decide(view_of([model], JoinTotals(), IngestTotals()), now)


def verdict_of(model, now, group=POOLED):
    return findings_of(model, now).streams["quiz", "", group_slice(group)]


@dataclass
class TimedLoop:
    """Serves scores at the threshold in force. It can be run again, and goes on where it was."""

    model: object
    rng: np.random.Generator
    now: float = START
    waiting: list = field(default_factory=list)
    longest_wait: float = 0.0
    paged_at: list = field(default_factory=list)
    """How many predictions had been served when each coverage alarm was raised."""
    served: int = 0

    def run(self, scores, delay=lambda score, missed: 0, times=None, groups=None):
        """One prediction a second, unless `times` are given."""
        model, thresholds = self.model, []
        times = self.now + 1 + np.arange(len(scores)) if times is None else times
        draws = self.rng.random(len(scores)).tolist()
        for score, time, draw, group in zip(
            scores.tolist(), times.tolist(), draws, groups or [""] * len(scores), strict=True
        ):
            self.advance(time)
            serving = model.serving("", group)
            thresholds.append(serving.threshold)
            unrestricted = serving.threshold == math.inf
            model.apply(Predicted("quiz", "", group, time, 1, unrestricted, False, False))
            fact = judged(
                score, serving, draw, group, time + delay(score, score > serving.threshold)
            )
            fact.served.time = fact.served.ts = time
            fact.served.unrestricted = unrestricted
            self.served += 1
            heappush(self.waiting, (fact.time, self.served, fact))
        return Run(np.array(thresholds), scores <= np.array(thresholds))

    def advance(self, time):
        model, self.now = self.model, time
        while self.waiting and self.waiting[0][0] <= time:
            model.apply(heappop(self.waiting)[2])
        if model.state.held.queue:
            model.apply(Tick("quiz", time))
        self.longest_wait = max(self.longest_wait, model.hold.wait)
        while model.news:
            news = model.news.popleft()
            if getattr(news, "kind", None) == "coverage" and news.cleared_at is None:
                self.paged_at.append(self.served)


def office_hours(days, per_day):
    """Evenly from nine to five, on weekdays."""
    working = [day for day in range(days * 2) if day % 7 < 5][:days]
    hours = 9 * HOUR + np.arange(per_day) * 8 * HOUR / per_day
    return START + np.concatenate([day * DAY + hours for day in working])


LATE_MISSES = {
    "fixed": lambda late, rng: lambda score, missed: late * missed,
    "spread": lambda late, rng: lambda score, missed: rng.exponential(late) if missed else 0,
}
