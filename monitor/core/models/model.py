"""Applies facts to one model's state. The same facts in the same order give the same state."""

import math
from collections import Counter

from msgspec import structs

from monitor.config import ModelConfig
from monitor.core.facts import Counted, Fact, Forget, Labelled, Picks, Predicted, Tick, Unused
from monitor.core.label_rules import JUDGE, Hold
from monitor.core.models import forget, pins
from monitor.core.models.held import Held, with_corrections_folded
from monitor.core.models.learning import Learner
from monitor.core.models.serving import Thresholds
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.core.models.versions import Routed, Versions
from monitor.tasks.base import Outcome

_SMALL_RELEASE = 10


class Model:
    """One configured model: hands each fact to the streams that it concerns."""

    def __init__(
        self, name: str, config: ModelConfig, state: ModelState, label_horizon: float
    ) -> None:
        self.name = name
        self.config = config
        self.state = state
        self.versions = Versions(name, config, state)
        self.thresholds = Thresholds(config, state)
        self.serving = self.thresholds.for_request
        self.hold = Hold.of(config, state.delays.wait)
        self._learner = Learner(config, state, self.versions, self.thresholds)
        self.news = self._learner.news
        """What has happened lately, for a runner to log."""
        self._label_horizon = label_horizon

    def apply(self, fact: Fact) -> bool:
        """Returns whether anything changed, which for a tick is seldom."""
        if isinstance(fact, Predicted):
            version, streams = self._served(fact, 1)
            for stream in streams:
                if stream.predicted(fact, self.config):
                    self._learner.record_alarms(version, stream, fact.time)
        elif isinstance(fact, Labelled):
            if fact.labeller is JUDGE and fact.judge_after is not None:
                self._take_judges(fact, fact.judge_after)
            if fact.after is not None:
                self._take_trusted(fact)
        elif isinstance(fact, Tick):
            return (
                self._release(fact.time, self.hold)
                | self._learner.age_windows(fact.time)
                | self.versions.retire_idle(fact.time, self._label_horizon)
            )
        elif isinstance(fact, Counted):
            for stream in self._served(fact, fact.predictions)[1]:
                stream.tally.count_predictions(fact)
        elif isinstance(fact, Unused):
            self.state.losses.add(fact, self.config.alpha)
        elif isinstance(fact, Picks):
            self.state.picked += fact.picked
            self.state.answered += fact.answered
            self.state.unanswered += fact.unanswered
        elif isinstance(fact, Forget):
            self._forget(fact)
        else:
            self.state.pins = pins.changed(self.state.pins, fact)
        return True

    def end_log(self, time: float) -> None:
        """No more labels will come, so the last batch is whole. With no `time`, nothing waits."""
        hold = self.hold
        wait = hold.wait if hold.pause is None else hold.silence
        self._release(
            time, structs.replace(hold, wait=wait if time else 0.0, longest_batch=-math.inf)
        )

    def _served(self, fact: Predicted | Counted, count: int) -> tuple[Version, list[Stream]]:
        version, _ = found = self.versions.route(fact, fact.time)
        self.state.predictions += count
        if version.last_served is None or fact.time > version.last_served:
            version.last_served = fact.time
        return found

    def _take_judges(self, fact: Labelled, outcome: Outcome) -> None:
        config = self.config
        for stream in self.versions.route(fact.served, fact.time)[1]:
            stream.tally.count_judge_label(fact.judge_before, outcome)
            if (judge := stream.judge) is not None:
                judge.add(fact, outcome, stream.tally.predictions, config)
                steers = config.promises(stream.slice) and config.adapt != "frozen"
                if steers and outcome.score is not None:
                    judge.add_score(fact, outcome.score, stream.window, config, self._label_horizon)
        # Without `trust_priority`, a lost label cannot be told from a judge's.
        self.state.losses.newly_joined += config.trust_priority is None

    def _take_trusted(self, fact: Labelled) -> None:
        state, hold, held = self.state, self.hold, self.state.held
        if fact.before is None:
            state.losses.newly_joined += 1
            if self.config.measures_wait:
                state.delays.add(fact, self._label_horizon, hold.longest_batch)
                hold.wait = state.delays.wait
        if not (hold.wait or hold.pause or held.queue):
            version, routed = self._count(fact)
            self._learn(version, routed, fact.time)
            return
        if hold.pause is not None or held.is_full:
            self._release(fact.time, hold)
        is_counted = hold.counts_on_arrival(fact, bool(held.uncounted))
        if is_counted:
            self._count(fact)
        held.add(fact, is_counted)

    def _count(self, fact: Labelled) -> tuple[Version | None, Routed]:
        """Add it to the totals. Returns the streams that took it."""
        version: Version | None
        if fact.before is None and fact.after is not None:
            version, streams = self.versions.route(fact.served, fact.time, fact.after.true_class)
            routed = []
            for stream in streams:
                stream.count(fact)
                routed.append((stream, fact))
            return version, routed
        version, routed = self.versions.that_counted(fact)
        for stream, change in routed:
            stream.count(change)
        if version is None:
            self.state.retired.count_label(fact)
        return version, routed

    def _count_those_uncounted(self, labels: list[Held]) -> None:
        for each in labels:
            if not each.is_counted:
                self._count(each.fact)

    def _learn(self, version: Version | None, routed: Routed, time: float) -> None:
        state = self.state
        if state.forgotten and routed and forget.was_forgotten(state, routed[0][1], self.hold.wait):
            routed = forget.as_new(routed)
        if version is not None and routed:
            self._learner.learn(version, routed, time)

    def _release(self, time: float, hold: Hold) -> bool:
        """Learn the held labels that are due by `time`. Returns whether there were any."""
        held = self.state.held
        released = held.release(time, hold) if held.queue else []
        if not released:
            return False
        self._count_those_uncounted(released)
        due = [
            (fact, *self.versions.that_counted(fact)) for fact in with_corrections_folded(released)
        ]
        if len(due) > _SMALL_RELEASE:
            # A first batch was served by no controller, so its labels cannot say how many were in flight.
            streams = [stream for _, _, routed in due for stream, _ in routed]
            sizes = Counter(stream.id for stream in streams)
            for stream in streams:
                stream.controller.expect(sizes[stream.id])
        for fact, version, routed in due:
            # Not the tick's own time, which after an outage would make old labels look new.
            self._learn(version, routed, max(fact.time, min(time, fact.served.time + hold.wait)))
        return True

    def _forget(self, request: Forget) -> None:
        state, since = self.state, request.since
        dropped = state.held.drop(
            lambda fact: fact.time >= since and forget.applies_to(request, fact.served.version)
        )
        self._count_those_uncounted(dropped)
        until = max((each.fact.time for each in dropped), default=-math.inf)
        for version, stream in state.streams():
            last = forget.last_label_time(stream)
            if forget.applies_to(request, version.name) and last >= since:
                until = max(until, last)
                incidents = state.incidents.open_in(version.name, stream.slice)
                older = {each.kind for each in incidents if each.raised_time < since}
                forget.forget_labels(stream, since, older, self.config.for_slice(stream.slice))
                version.note_change(stream)
                self._learner.record_alarms(version, stream, request.time)
        state.forgotten = [*state.forgotten, (request, until)][-forget.REQUESTS_KEPT :]
