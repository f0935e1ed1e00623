"""Closed loops in which labels come as they do in practice, and the truth of every request is known."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from heapq import heappop, heappush

import numpy as np

from monitor.formats.thresholds import make_token
from monitor.formats.wire import spell
from monitor.reporting.summary import summarise
from monitor.reporting.view import view_of_engine
from tests.support.core import DAY, Core, config_of
from tests.support.judges import Requests
from tests.support.timed import HOUR, START

MIDNIGHT = START // DAY * DAY


class Pool:
    """Requests to draw from. `truths` are each one's right positions: a class, or its relevant items."""

    def __init__(self, task, numbers, truths):
        self.task, self.numbers, self.truths = task, np.array(numbers), truths
        self.lists = self.numbers.tolist()
        self.scores = np.array([self.score(row, truth) for row, truth in enumerate(truths)])
        self.tops = self.numbers.argmax(axis=1).tolist()
        confidence = self.numbers.max(axis=1)
        self.sureness = (confidence.argsort().argsort() / len(confidence)).tolist()

    @classmethod
    def made_up(cls, task="classification"):
        requests = Requests.made_up(classes=6)
        return cls(task, requests.probs.round(5), [[each] for each in requests.labels.tolist()])

    @classmethod
    def of_rows(cls, rows):
        task, field = ("items", "items") if "items" in rows[0] else ("classification", "probs")
        given = [row[field] for row in rows]
        names = list(given[0]) if isinstance(given[0], dict) else list(range(len(given[0])))
        truths = [row["relevant"] if task == "items" else [row["label"]] for row in rows]
        numbers = [[each[name] for name in names] for each in given]
        return cls(task, numbers, [[names.index(name) for name in truth] for truth in truths])

    def out_of_order(self):
        return Pool(self.task, np.roll(self.numbers, 1, axis=1), self.truths)

    def score(self, row, truth):
        return max((1 - self.lists[row][at] for at in truth), default=-math.inf)

    def coverage_at(self, threshold):
        return float(np.mean(self.scores <= threshold))

    def fields(self, truth):
        return {"relevant": truth} if self.task == "items" else {"label": truth[0]}


@dataclass(frozen=True)
class Labelling:
    """How labels come. The default is fairly, for every request, a minute late."""

    chance: object = None
    """Of a label, from the output's size and the model's sureness, which is a rank from 0 to 1."""
    only_served: bool = False
    """Clicks: a label names only what was served, and there is none if that is nothing."""
    strays: float = 0.0
    """With clicks: the share of requests that get their true label all the same."""
    miss_delay: float = 0.0
    is_spread: bool = False
    reviews: str | None = None
    """If set, a lenient judge labels every request, and 5% are reviewed, in one of these ways."""
    batch: str | None = None
    session: int = 1
    is_interleaved: bool = False
    weekdays_only: bool = False
    ignores_thresholds: bool = False
    """Serving keeps to one that covers 0.73, and its predictions do not say so."""
    is_out_of_order: bool = False
    """The numbers are listed in another order than the labels' names."""

    def __add__(self, other):
        usual = Labelling()
        return replace(self, **{k: v for k, v in vars(other).items() if v != getattr(usual, k)})


FAIR = Labelling()
CHOSEN = {
    "a fair fifth": lambda size, sure: 0.2,
    "sets of two or more, and 5% of the rest": lambda size, sure: 1 if size >= 2 else 0.05,
    "single classes, and 5% of the rest": lambda size, sure: 1 if size == 1 else 0.05,
    "the sure half ten times as often": lambda size, sure: 1 if sure >= 0.5 else 0.1,
    "the doubtful 30% twenty times as often": lambda size, sure: 1 if sure < 0.3 else 0.05,
}
_SURE = Labelling(chance=CHOSEN["the sure half ten times as often"])
_CLICKS, _LATE = Labelling(only_served=True), Labelling(miss_delay=DAY)
_JUDGE, _SORTED = Labelling(reviews="fair"), Labelling(batch="misses first")
_SESSIONS = Labelling(session=5)

STEERABLE = {
    "Fair and prompt": FAIR,
    **{f"Labelled: {name}": Labelling(chance=chance) for name, chance in CHOSEN.items()},
    "Misses a day late": _LATE,
    "Misses late, by six hours on average": Labelling(miss_delay=6 * HOUR, is_spread=True),
    "A lenient judge, and 5% reviews": _JUDGE,
    "The same; reviewers favour what the judge fails": Labelling(reviews="flagged"),
    "A nightly batch, misses first": _SORTED,
    "A nightly batch, wrong answers first": Labelling(batch="wrong first"),
    "A nightly batch, misses last": Labelling(batch="misses last"),
    "Sessions of 5": _SESSIONS,
    "A judge, in a sorted batch": _JUDGE + _SORTED,
    "Chosen, and misses a day late": _SURE + _LATE,
    "Chosen, in a sorted batch": _SURE + _SORTED,
    "Chosen, in sessions of 5": _SURE + _SESSIONS,
    "A judge, with chosen reviews": _JUDGE + _SURE,
    "A judge, whose reviews of misses are a day late": _JUDGE + _LATE,
    "Sessions of 5, in a sorted batch": _SESSIONS + _SORTED,
    "Sessions of 5, and misses a day late": _SESSIONS + _LATE,
    "Clicks, and 5% reviews": _CLICKS + _JUDGE,
}
NOT_STEERABLE = {
    "Clicks": _CLICKS,
    "Misses after `label_horizon`": Labelling(miss_delay=8 * DAY),
    "A judge; reviewers send only corrections": Labelling(reviews="corrections"),
    "A judge; reviews have its priority": Labelling(reviews="same priority"),
    "No `served`, and serving keeps its own threshold": Labelling(ignores_thresholds=True),
    "Numbers in the wrong order": Labelling(is_out_of_order=True),
    "Clicks, in a nightly batch": _CLICKS + _SORTED,
    "Clicks, chosen": _CLICKS + _SURE,
    "Clicks, in sessions of 5": _CLICKS + _SESSIONS,
}


class LabelledLoop:
    """Events go through the whole core, whose config has only `task` and `alpha` unless told."""

    def __init__(self, pool, labelling=FAIR, seed=0, per_day=4000, **settings):
        self.pool = pool = pool.out_of_order() if labelling.is_out_of_order else pool
        self.labelling, self.per_day = labelling, per_day
        self._fixed = float(np.quantile(pool.scores, 0.73, method="lower"))
        self.rng = np.random.default_rng(seed)
        self.core = Core(config=config_of({"task": pool.task, "alpha": 0.1, **settings}))
        self.now, self.thresholds, self.rows, self.sizes = MIDNIGHT, [], [], []
        self.readings = []
        """The requests so far, and the pooled stream then."""
        self.events = {"predictions": [], "labels": []}
        """As a topic or a file would hold them."""
        self._seed, self._due, self._sent = seed, [], 0

    @property
    def model(self):
        return self.core.models["quiz"]

    @property
    def covered(self):
        return self.pool.scores[self.rows] <= np.array(self.thresholds)

    @property
    def first_threshold(self):
        return next(each for each in self.thresholds if each < math.inf)

    def true_coverage(self, start=0, end=None):
        """What the thresholds that were served cover of the whole pool, with no luck of the draw."""
        ordered = np.sort(self.pool.scores)
        return ordered.searchsorted(self.thresholds[start:end], "right").mean() / len(ordered)

    def worst(self, start=0, block=1000):
        covered = self.covered[start:]
        return covered[: len(covered) // block * block].reshape(-1, block).mean(axis=1).min()

    @property
    def pages(self):
        alarms = self.summary().alarms
        return sum(each.kind == "coverage" and each.group == "*" for each in alarms)

    @property
    def reasons_seen(self):
        return {reason for _, stream in self.readings for reason in stream.reasons}

    def inferred(self):
        return {each.kind for each in self.summary().inferred}

    def summary(self):
        return summarise(view_of_engine(self.core.engine), self.now, is_live=True)

    def stream(self):
        return self.summary().streams[0]

    def run(self, count, read_every=1000, rows=None, restarts=False):
        """`rows` are drawn from in place of the whole pool. A restart is as after `kill -9`."""
        how = self.labelling
        rows = np.arange(len(self.pool.scores)) if rows is None else rows
        drawn = self.rng.choice(rows, -(-count // how.session)).repeat(how.session)[:count]
        if how.is_interleaved:
            drawn = drawn[(np.arange(count) + 20 * self.rng.random(count)).argsort()]
        for row, draws in zip(drawn.tolist(), self.rng.random((count, 4)).tolist(), strict=True):
            self.advance(DAY / self.per_day)
            self._serve(row, draws)
            if not len(self.rows) % read_every:
                (self.core.restart if restarts else self.core.commit)()
                self.readings.append((len(self.rows), self.stream()))
        return self

    def advance(self, seconds):
        self.now += seconds
        while self._due and self._due[0][0] <= self.now:
            time, *_, event_id, fields = heappop(self._due)
            self.core.label(event_id, time, **fields)
            self.events["labels"].append({"id": event_id, "ts": time, **fields})
        if not len(self.rows) % 10 or seconds >= 600:
            while self.core.engine.advance(self.now):
                pass

    def _serve(self, row, draws):
        pool, serving = self.pool, self.model.serving("", "")
        event_id, threshold = f"{self._seed}-{len(self.rows)}", serving.threshold
        token = make_token(serving.controller, serving.learnt, self.now)
        numbers = {"items" if pool.task == "items" else "probs": pool.lists[row]}
        served = {"threshold": spell(threshold), "token": token}
        if self.labelling.ignores_thresholds:
            threshold, served = self._fixed, None
        self.core.predict(event_id, self.now, served=served, **numbers)
        self.events["predictions"].append(
            {"id": event_id, "ts": self.now, "served": served, **numbers}
        )
        size = int(np.count_nonzero(1 - pool.numbers[row] <= threshold))
        self.thresholds.append(threshold)
        self.rows.append(row)
        self.sizes.append(size)
        for truth, delay, fields in self._labels(row, threshold, size, draws):
            self._send(event_id, row, truth, pool.score(row, truth) > threshold, delay, fields)

    def _labels(self, row, threshold, size, draws):
        """Each label's truth, the delay of a miss, and its other fields."""
        how, pool, truth = self.labelling, self.pool, self.pool.truths[row]
        chance = how.chance(size, pool.sureness[row]) if how.chance else 1
        late = how.miss_delay * (-math.log(1 - draws[1]) if how.is_spread else 1)
        if how.only_served and draws[2] >= how.strays:
            first = [at for at in truth if 1 - pool.lists[row][at] <= threshold] or None
        else:  # A lenient judge sides with the model half the time.
            first = [pool.tops[row]] if how.reviews and draws[2] < 0.5 else truth
        if not how.reviews:
            if first is not None and draws[0] < chance:
                yield first, late, {}
            return
        if first is not None:
            yield first, 0, {}
        if how.chance:
            chance *= 2  # So that they are still about 5%.
        if how.reviews == "flagged" and pool.score(row, first) > threshold:
            chance = 10
        is_sent = draws[3] < 0.05 * chance and (how.reviews != "corrections" or first != truth)
        if is_sent:
            yield truth, late, {"priority": int(how.reviews != "same priority"), "is_review": True}

    def _send(self, event_id, row, truth, missed, late, fields):
        time, is_review = self.now + 60 + late * missed, fields.pop("is_review", False)
        time += HOUR * is_review
        if batch := self.labelling.batch:
            is_wrong = self.pool.tops[row] not in truth
            is_first = {"misses first": missed, "misses last": not missed, "wrong first": is_wrong}
            # The job starts at two, and writes each half of its file within a minute.
            place = time % DAY / DAY
            time = (time // DAY + 1) * DAY + 2 * HOUR + 60 * (place + (not is_first[batch]))
            time += 120 * is_review
        if self.labelling.weekdays_only and datetime.fromtimestamp(time, UTC).weekday() > 4:
            return
        self._sent += 1
        heappush(self._due, (time, self._sent, event_id, fields | self.pool.fields(truth)))
