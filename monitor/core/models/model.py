"""Applies facts to one model's state. The same facts in the same order give the same state."""

import math
from collections import Counter

from monitor.config import ModelConfig
from monitor.core.facts import (
    Counted,
    Fact,
    Forget,
    Judged,
    JudgeLabel,
    Picks,
    Predicted,
    Revised,
    Tick,
    Unused,
)
from monitor.core.models import classes, forget, pins
from monitor.core.models.held import with_revisions_folded
from monitor.core.models.learning import Learner
from monitor.core.models.serving import Thresholds
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.core.models.versions import Versions

_SMALL_RELEASE = 10
_LABELS = (Judged, Revised)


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
        self.serving = self.thresholds.serving
        self._learner = Learner(config, state, self.versions, self.thresholds)
        self.news = self._learner.news
        """What has happened lately, for a runner to log."""
        self._label_horizon = label_horizon
        self._measures_wait = config.label_wait == "auto" and config.assume_correct_after is None
        self._least_wait = max(config.written_wait, config.assume_correct_after or 0.0)

    @property
    def wait(self) -> float:
        """How old a prediction must be before its label is learnt."""
        return self.state.delays.wait if self._measures_wait else self._least_wait

    def apply(self, fact: Fact) -> bool:
        """Returns whether anything changed, which for a tick is seldom."""
        if isinstance(fact, Predicted):
            self._predicted(fact)
        elif isinstance(fact, _LABELS):
            self._labelled(fact)
        elif isinstance(fact, JudgeLabel):
            for stream in self.versions.route(fact)[1]:
                steers = self.config.promises(stream.name)
                stream.judge_labelled(fact, steers, self.config, self._label_horizon)
            # Without `trust_priority`, a lost label cannot be told from a judge's.
            self.state.losses.newly_joined += self.config.trust_priority is None
        elif isinstance(fact, Tick):
            return (
                self.release_held(fact.time, self.wait)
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

    def release_held(self, time: float, wait: float, is_last: bool = False) -> bool:
        """Learn the held labels that are due by `time`. Returns whether there were any."""
        held = self.state.held
        released = held.release(time, wait, self.config, is_last) if held.queue else []
        if not released:
            return False
        for _, _, _, fact, is_counted in released:
            if not is_counted:
                self._count(fact)
        routed = [
            (fact, *self.versions.that_counted(fact)) for fact in with_revisions_folded(released)
        ]
        if len(routed) > _SMALL_RELEASE:
            # A first batch was served by no controller, so its labels cannot say how many were in flight.
            everywhere = [stream for _, _, streams in routed for stream in streams]
            if self.config.by_class:
                everywhere += [
                    self.versions.class_stream(version, fact.true_class)
                    for fact, version, _ in routed
                    if version and isinstance(fact, Judged) and fact.true_class is not None
                ]
            sizes = Counter(stream.id for stream in everywhere)
            for stream in everywhere:
                stream.controller.expect(sizes[stream.id])
        for fact, version, streams in routed:
            if version is not None:
                # Not the tick's own time, which after an outage would make old labels look new.
                learnt_at = max(fact.time, min(time, (fact.served_at or 0) + wait))
                self._learner.learn(fact, learnt_at, self.wait, version, streams)
        return True

    def _served(self, fact: Predicted | Counted, count: int) -> tuple[Version, list[Stream]]:
        version, _ = found = self.versions.route(fact)
        self.state.predictions += count
        if version.last_served is None or fact.time > version.last_served:
            version.last_served = fact.time
        return found

    def _predicted(self, fact: Predicted) -> None:
        version, streams = self._served(fact, 1)
        for stream in streams:
            if stream.predicted(fact, self.config):
                self._learner.record_alarms(version, stream, fact.time)

    def _labelled(self, fact: Judged | Revised) -> None:
        state, config = self.state, self.config
        if isinstance(fact, Judged):
            state.losses.newly_joined += 1
            if self._measures_wait:
                state.delays.add(fact, self._label_horizon, config.longest_batch)
        held, wait = state.held, self.wait
        is_held = wait or held.queue or config.label_batch
        # A journal of format 1 has no `served_at`, and holds labels for `label_batch` alone.
        if not is_held or (
            fact.served_at is None and config.label_batch is None and not held.queue
        ):
            version, streams = self._count(fact)
            if version is not None:
                self._learner.learn(fact, fact.time, wait, version, streams)
            return
        if config.label_batch is not None or held.is_full:
            self.release_held(fact.time, wait)
        is_counted = held.may_count(fact, config)
        if is_counted:
            self._count(fact)
        held.add(fact, is_counted)

    def _count(self, fact: Judged | Revised) -> tuple[Version | None, list[Stream]]:
        """Add it to the totals. Returns the streams that took it."""
        if isinstance(fact, Judged):
            found = self.versions.route(fact)
            for stream in found[1]:
                stream.count(fact)
            classes.count(self.versions, found[0], fact)
            return found
        version, streams = self.versions.that_counted(fact)
        for tally in [stream.tally for stream in streams] or [self.state.retired]:
            if tally.can_take(fact):
                tally.count_revision(fact)
        if version is not None:
            classes.count(self.versions, version, fact)
        return version, streams

    def _forget(self, request: Forget) -> None:
        state, since, until = self.state, request.since, -math.inf
        for _, _, _, fact, is_counted in state.held.drop(
            lambda fact: fact.time >= since and forget.applies_to(request, fact.version)
        ):
            until = max(until, fact.time)
            if not is_counted:
                self._count(fact)
        for name, group, stream in state.streams():
            last = forget.last_label_time(stream)
            if forget.applies_to(request, name) and last >= since:
                until = max(until, last)
                raised_before = {
                    each.kind
                    for each in state.incidents.open
                    if (each.model_version, each.group) == (name, group)
                    and each.raised_time < since
                }
                forget.forget_labels(stream, since, raised_before, self.config.for_stream(group))
                state.versions[name].changed_classes.update(state.versions[name].classes)
                self._learner.record_alarms(state.versions[name], stream, request.time)
        state.forgotten = [*state.forgotten, (request, until)][-forget.REQUESTS_KEPT :]
