"""Hands a label to each of its streams, and follows what that does to alarms and charts."""

import math
from collections import deque

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.frozen import Frozen
from monitor.core.detectors.base import Detector
from monitor.core.facts import Labelled
from monitor.core.labelling.order import SortedLabels
from monitor.core.models import rare_classes
from monitor.core.models.attribution import Attributor
from monitor.core.models.history import MARKS_PER_WINDOW
from monitor.core.models.incidents import Incident
from monitor.core.models.serving import Thresholds
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Attribution, Stream
from monitor.core.models.versions import Routed, Versions
from monitor.formats.verdicts import Verdict

News = deque[Incident | SortedLabels]
"""What has happened lately, for a runner to log."""


class Learner:
    """Moves one model's windows, controllers and detectors."""

    def __init__(
        self,
        config: ModelConfig,
        state: ModelState,
        versions: Versions,
        thresholds: Thresholds,
        news: News,
    ) -> None:
        self._config = config
        self._state = state
        self._versions = versions
        self._thresholds = thresholds
        self._attributor = Attributor(config, state, thresholds)
        self._learns_answers = config.task.judges_only_shown
        self.news = news

    def learn(self, version: Version, routed: Routed, time: float) -> None:
        config, attributor, (pooled, fact) = self._config, self._attributor, routed[0]
        if fact.before is None and fact.after is not None:
            served_at = fact.served.ts, fact.served.learnt
            if self._state.order.update(not fact.after.covered, served_at, config.alpha):
                self.news.append(SortedLabels())
        if self._learns_answers:
            self.learn_answer([stream for stream, _ in routed], fact, time)
        pool = attributor.of_pool(version, routed)
        if len(routed) == 1:
            self._learn_in(version, pooled, fact, time, pool, config)
            return
        shared = score = None
        if config.promises_slices:  # Read first, since each must see the thresholds as they stood.
            shared = attributor.shared_in_flight(version, fact)
            score = attributor.score_for_slices(fact)
        self._learn_in(version, pooled, fact, time, pool, config)
        for stream, change in routed[1:]:
            name = stream.slice.dimension
            dimension, siblings = config.dimensions[name], len(version.slices[name])
            settings, steers = dimension.settings or config, dimension.is_promised
            its = Attribution(
                pool.alpha, pool.allowance, siblings, steers, None, score, not dimension.counts_only
            )
            if not steers:
                self._learn_in(version, stream, change, time, its, settings)
                continue
            if change is not fact:
                its.score = attributor.score_for_slices(change)
            streams = [stream]
            if is_rare := config.by_class and rare_classes.is_rare(stream, settings):
                streams.append(self._versions.rare_classes(version))
                streams[1].count(change)
            for each in streams:
                its.in_flight = attributor.in_flight(version, each, change, shared)
                self._learn_in(version, each, change, time, its, settings)
            version.note_change(stream)
            if is_rare and not rare_classes.is_rare(stream, settings):
                self._no_longer_rare(version, streams, time)

    def learn_answer(self, streams: list[Stream], fact: Labelled, time: float) -> None:
        for stream in streams:
            if self._config.promises(stream.slice):
                stream.learn_answer(fact, time, self._config)

    def learn_judges(self, streams: list[Stream], fact: Labelled, horizon: float) -> None:
        config, outcome = self._config, fact.judge_after
        for stream in streams:
            if (judge := stream.judge) is not None and outcome is not None:
                judge.add(fact, outcome, stream.tally.predictions, config)
                steers = config.promises(stream.slice) and config.adapt != "frozen"
                if steers and outcome.score is not None:
                    judge.add_score(fact, outcome.score, stream.window, config, horizon)

    def record_alarms(self, version: Version, stream: Stream, time: float) -> None:
        if not self._config.dimensions[stream.slice.dimension].counts_only:
            self.news += self._state.incidents.follow(
                stream.detectors, version.name, stream.slice, self._state.predictions, time
            )

    def age_windows(self, time: float) -> bool:
        """Apply `max_age`. Returns whether any score was dropped."""
        if self._config.max_age is None:
            return False
        return bool(sum(self._age(*each, time) for each in self._state.streams()))

    def _learn_in(
        self,
        version: Version,
        stream: Stream,
        fact: Labelled,
        time: float,
        its: Attribution,
        config: ModelConfig,
    ) -> None:
        is_first = fact.before is None
        if is_first and config.max_age is not None:
            self._age(version, stream, time)
        if stream.learn(fact, time, its, config):
            self.record_alarms(version, stream, time)
        if is_first and not stream.learnt % -(-config.window // MARKS_PER_WINDOW):
            serving = self._thresholds.of(fact.served.version, stream.slice)
            stream.history.add(stream.mark(time, serving.threshold))

    def _no_longer_rare(self, version: Version, streams: list[Stream], time: float) -> None:
        """The misses so far were under a threshold that neither stream is served any more."""
        rare_classes.refill(version, self._config)
        for stream in streams:
            stream.restart_detectors(_shows_a_break)
            stream.evidence.start_afresh()
            self.record_alarms(version, stream, time)

    def _age(self, version: Version, stream: Stream, time: float) -> bool:
        config, first_seen = self._config.for_slice(stream.slice), self._state.first_seen
        controller, cutoff = stream.controller, time - (config.max_age or math.inf)
        # Rows of a calibration file have no time; they are as old as the first event.
        if first_seen is None or cutoff <= first_seen:
            return False
        aged = stream.risk.has_older_than(cutoff) and stream.risk.keep_between(cutoff, math.inf)
        if not stream.window.has_older_than(cutoff):
            return aged
        version.note_change(stream)
        if isinstance(controller, Frozen) and not config.is_censored:
            controller.calibrate_early(stream.window, config, time)
            if controller.threshold is None:  # It keeps old labels until it has enough.
                return False
        if stream.judge is not None:
            stream.judge.ranks.window.drop_before(cutoff)
        return stream.window.drop_before(cutoff)


def _shows_a_break(detector: Detector) -> bool:
    return detector.reason is not None and detector.reason[1] is Verdict.BROKEN
