"""Hands one label to its streams, with the terms that it is held to in each."""

import math
from collections import deque

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.frozen import Frozen
from monitor.core.drift.incidents import Incident
from monitor.core.drift.order import SortedLabels
from monitor.core.drift.shortfall import LIMIT
from monitor.core.facts import Judged, Revised
from monitor.core.models import classes, forget
from monitor.core.models.pins import pin_for
from monitor.core.models.serving import Thresholds
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream, Terms
from monitor.core.models.versions import Versions
from monitor.formats.parts import Part, is_class
from monitor.formats.thresholds import BY_PARTS

_NEWS_KEPT = 100


class Learner:
    """Moves one model's windows, controllers and alarms."""

    def __init__(
        self, config: ModelConfig, state: ModelState, versions: Versions, thresholds: Thresholds
    ) -> None:
        self._config = config
        self._state = state
        self._versions = versions
        self._thresholds = thresholds
        self.news: deque[Incident | SortedLabels] = deque(maxlen=_NEWS_KEPT)

    def learn(
        self,
        fact: Judged | Revised,
        time: float,
        wait: float,
        version: Version,
        streams: list[Stream],
    ) -> None:
        config, state, pooled = self._config, self._state, version.pooled
        if state.forgotten and isinstance(fact, Revised):
            if (still := forget.after_forgetting(state, fact, wait)) is None:
                return
            fact = still
        alpha = self._alpha_served_under(fact, streams) if state.former_alphas else config.alpha
        score = None
        if isinstance(fact, Judged):
            score = fact.covered_from
            if state.order.update(not fact.covered, (fact.predicted_at, fact.learnt), config.alpha):
                self.news.append(SortedLabels())
        # Where parts chose what was served, they answer for it together, by the pool's token.
        shared, part_score = None, score
        if fact.controller.endswith(BY_PARTS):
            shared = pooled.labels_since(fact.controller[:-1], fact.learnt)
        allowance = self._allowance(fact, version, streams, shared is not None)
        if fact.segments and score is not None:
            # A miss only if no part of the request would cover it now, which lets easy parts relax.
            now = self._thresholds.for_request(fact.version, fact.group, fact.segments)
            part_score = -math.inf if score <= now.threshold and score < math.inf else score
        for stream in streams:
            in_flight = stream.labels_since(fact.controller, fact.learnt)
            if stream is pooled:
                terms = Terms(alpha, True, allowance, LIMIT, in_flight, score)
            else:
                name = stream.name
                family = (
                    version.segments[name[0] or ""] if isinstance(name, Part) else version.groups
                )
                if shared is not None:
                    in_flight = self._share(shared, version, stream, config)
                # A family shares one chance of a false `under_target`, and the pool has another.
                limit = LIMIT + math.log(len(family))
                terms = Terms(alpha, config.promises(name), allowance, limit, in_flight, part_score)
            self._teach(stream, fact, time, terms, version, config)
        if isinstance(fact, Judged):
            if fact.true_class is not None:
                self._learn_class(fact, fact.true_class, time, version, alpha, allowance, shared)
        elif fact.after is not None:
            self._revise_class(fact, time, version, alpha, allowance, shared)

    def record_alarms(self, version: Version, stream: Stream, time: float) -> None:
        # Most models have weak classes. Unless those are promised, that is no incident.
        if self._config.by_class or not is_class(stream.name):
            self.news += self._state.incidents.follow(
                stream.alarms(), version.name, stream.name, self._state.predictions, time
            )

    def age_windows(self, time: float) -> bool:
        """Apply `max_age`. Returns whether any score was dropped."""
        if self._config.max_age is None:
            return False
        versions = self._state.versions.values()
        dropped = [
            self._age(each, stream, time) for each in versions for _, stream in each.streams()
        ]
        return any(dropped)

    def _teach(
        self,
        stream: Stream,
        fact: Judged | Revised,
        time: float,
        terms: Terms,
        version: Version,
        config: ModelConfig,
    ) -> None:
        if isinstance(fact, Revised):
            if stream.revise(fact, terms, config):
                self.record_alarms(version, stream, time)
            return
        if config.max_age is not None:
            self._age(version, stream, time)
        if stream.learn(fact, time, terms, config):
            self.record_alarms(version, stream, time)
        if stream.is_due_a_mark(config):
            serving = self._thresholds.serving(fact.version, stream.name)
            stream.history.add(stream.mark(time, serving.threshold))

    def _allowance(
        self, fact: Judged | Revised, version: Version, streams: list[Stream], by_parts: bool
    ) -> float:
        """That of the controller that served it, or the largest of those that may have."""
        config = self._config
        if by_parts and config.by_class:
            true_class = fact.true_class if isinstance(fact, Judged) else fact.before.true_class
            own = version.classes.get(true_class or "") or version.rare_classes or version.pooled
            return own.controller.allowance()
        if by_parts:
            return max(stream.controller.allowance() for stream in streams)
        has_own = config.groups and len(streams) > 1 and isinstance(streams[1].name, str)
        return streams[has_own].controller.allowance()

    def _share(
        self, labels: int | None, version: Version, stream: Stream, config: ModelConfig
    ) -> int | None:
        """A part's share of the labels in flight. None while it is served another's threshold."""
        pins = self._state.pins
        if stream.window.count < config.min_labels or (
            pins and pin_for(pins, version.name, stream.name)
        ):
            return None
        return stream.share_of(version.pooled, labels)

    def _learn_class(
        self,
        fact: Judged,
        name: str,
        time: float,
        version: Version,
        alpha: float,
        allowance: float,
        shared: int | None,
    ) -> None:
        config, own = self._config.for_classes, self._versions.class_stream(version, name)
        is_rare = config.by_class and classes.is_rare(own, config)
        for stream in (own, self._versions.rare_classes(version)) if is_rare else (own,):
            if stream is not own:
                stream.count(fact)
            terms = self._class_terms(version, stream, alpha, allowance, shared)
            terms.score = fact.score
            if fact.unlisted and stream.controller.is_saturated:  # No threshold can repay this.
                terms.in_flight = None
            self._teach(stream, fact, time, terms, version, config)
        if config.by_class:
            version.changed_classes.add(name)
            if is_rare and not classes.is_rare(own, config):
                classes.pool_the_rare(version, config)
                # Its misses so far were under a threshold that it is no longer served.
                for stream in (own, self._versions.rare_classes(version)):
                    stream.restart_verdict()
                    self.record_alarms(version, stream, time)

    def _revise_class(
        self,
        fact: Revised,
        time: float,
        version: Version,
        alpha: float,
        allowance: float,
        shared: int | None,
    ) -> None:
        config, before, after = self._config.for_classes, fact.before, fact.after or fact.before
        if (own := classes.that_counted(version, before.true_class)) is not None:
            rare = (
                version.rare_classes if config.by_class and classes.is_rare(own, config) else None
            )
            for stream in filter(None, (own, rare)):
                if stream is rare:
                    classes.revise_totals(stream, fact)
                terms = self._class_terms(version, stream, alpha, allowance, shared)
                if after.true_class == before.true_class:
                    stream.revise(fact, terms, config)
                else:
                    stream.take_back(fact, terms, config)
            version.changed_classes.add(own.name[1])
        if after.true_class not in (None, before.true_class):
            label = fact.as_first_label(after)
            self._learn_class(
                label, after.true_class or "", time, version, alpha, allowance, shared
            )

    def _class_terms(
        self, version: Version, stream: Stream, alpha: float, allowance: float, shared: int | None
    ) -> Terms:
        config = self._config.for_classes
        in_flight = None if shared is None else self._share(shared, version, stream, config)
        limit = LIMIT + math.log(len(version.classes))
        return Terms(alpha, config.by_class, allowance, limit, in_flight, None, config.by_class)

    def _alpha_served_under(self, fact: Judged | Revised, streams: list[Stream]) -> float:
        """By its token if that is ours, and otherwise by when it was served."""
        for stream in streams:
            if fact.controller.removesuffix(BY_PARTS) == stream.id:
                earlier = (alpha for last, alpha in stream.former if fact.learnt <= last)
                break
        else:
            served_at = fact.served_at or 0.0
            earlier = (alpha for until, alpha in self._state.former_alphas if served_at < until)
        return next(earlier, self._config.alpha)

    def _age(self, version: Version, stream: Stream, time: float) -> bool:
        config, first_seen = self._config.for_stream(stream.name), self._state.first_seen
        controller, cutoff = stream.controller, time - (config.max_age or math.inf)
        # Rows of a calibration file have no time; they are as old as the first event.
        if first_seen is None or cutoff <= first_seen or not stream.window.has_older_than(cutoff):
            return False
        if is_class(stream.name):
            version.changed_classes.add(stream.name[1])
        if isinstance(controller, Frozen) and not config.is_censored:
            controller.calibrate_early(stream.window, config, time)
            if controller.threshold is None:  # It keeps old labels until it has enough.
                return False
        if stream.judge is not None:
            stream.judge.ranks.window.drop_before(cutoff)
        return stream.window.drop_before(cutoff)
