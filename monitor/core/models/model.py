"""Applies facts to one model's state. The same facts in the same order give the same state."""

import math
from collections import Counter, deque

from monitor.config import ModelConfig
from monitor.core.drift.incidents import Incident
from monitor.core.drift.order import SortedLabels
from monitor.core.facts import Counted, Fact, Judged, Pinned, Predicted, Revised, Tick
from monitor.core.models import pins
from monitor.core.models.serving import Thresholds
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.core.models.versions import Versions
from monitor.formats.events import POOLED

_NEWS_KEPT = 100


class Model:
    """One configured model: hands each fact to the streams that it concerns."""

    def __init__(
        self, name: str, config: ModelConfig, state: ModelState, idle_seconds: float
    ) -> None:
        """A version retires after `idle_seconds` without traffic."""
        self.name = name
        self.config = config
        self.state = state
        self.versions = Versions(name, config, state)
        self.thresholds = Thresholds(config, state)
        self.serving = self.thresholds.serving
        self.news: deque[Incident | SortedLabels] = deque(maxlen=_NEWS_KEPT)
        """What has happened lately, for a runner to log."""
        self._idle_seconds = idle_seconds

    def apply(self, fact: Fact) -> bool:
        """Returns whether anything changed, which for a tick is seldom."""
        if isinstance(fact, Predicted):
            self._predicted(fact)
        elif isinstance(fact, Tick):
            return (
                self.release_held(fact.time)
                | self._age_windows(fact.time)
                | self.versions.retire_idle(fact.time, self._idle_seconds)
            )
        elif isinstance(fact, Counted):
            self.state.predictions += fact.predictions
            for stream in self.versions.route(fact)[1]:
                stream.tally.count_predictions(fact)
        elif isinstance(fact, Pinned):
            self.state.pins = pins.changed(self.state.pins, fact)
        elif self.config.label_batch is None and not self.state.held.facts:
            self._labelled(fact)
        else:
            self.release_held(fact.time)
            self.state.held.add(fact)
        return True

    def release_held(self, time: float) -> bool:
        """Apply the held labels that are due by `time`. Returns whether there were any."""
        released = self.state.held.release(time, self.config) if self.state.held.facts else []
        if not released:
            return False
        # A first batch was served by no controller, so its labels cannot say how many were in flight.
        streams = [stream for fact in released for stream in self.versions.route(fact)[1]]
        sizes = Counter(stream.id for stream in streams)
        for stream in streams:
            stream.controller.expect(sizes[stream.id])
        for fact in released:
            self._labelled(fact)
        return True

    def _predicted(self, fact: Predicted) -> None:
        version, streams = self.versions.route(fact)
        self.state.predictions += 1
        for stream in streams:
            if stream.predicted(fact, self.config):
                self._record_alarms(version, stream, fact.time)

    def _labelled(self, fact: Judged | Revised) -> None:
        config = self.config
        version, streams = self.versions.route(fact)
        if isinstance(fact, Revised):
            for stream in streams:
                stream.revised(fact, config, steers=config.groups or stream is version.pooled)
            return
        if self.state.order.update(
            not fact.covered, (fact.predicted_at, fact.learnt), config.alpha
        ):
            self.news.append(SortedLabels())
        for stream in streams:
            is_pooled = stream is version.pooled
            if config.max_age is not None:
                self._age(stream, fact.time)
            if stream.judged(fact, config, steers=is_pooled or config.groups):
                self._record_alarms(version, stream, fact.time)
            if stream.is_due_a_mark(config):
                serving = self.serving(fact.version, POOLED if is_pooled else fact.group)
                stream.history.add(stream.mark(fact.time, serving.threshold))

    def _record_alarms(self, version: Version, stream: Stream, time: float) -> None:
        group = next(name for name, each in version.streams() if each is stream)
        self.news += self.state.incidents.follow(
            stream.alarms(), version.name, group, self.state.predictions, time
        )

    def _age_windows(self, time: float) -> bool:
        if self.config.max_age is None:
            return False
        dropped = [self._age(stream, time) for _, _, stream in self.state.streams()]
        return any(dropped)

    def _age(self, stream: Stream, time: float) -> bool:
        cutoff = time - (self.config.max_age or math.inf)
        # Rows of a calibration file have no time; they are as old as the first event.
        first_seen = self.state.first_seen
        return first_seen is not None and cutoff > first_seen and stream.window.drop_before(cutoff)
