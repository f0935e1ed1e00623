"""Which threshold is in force for a slice or a request: a pin, its own, the pool's or the default."""

import math

from msgspec import Struct
from msgspec.structs import replace

from monitor.config import ModelConfig
from monitor.core.calibration.rounding import may_be_rounded, safe_threshold
from monitor.core.labelling.probe import Probe
from monitor.core.models.pins import pin_for
from monitor.core.models.state import ModelState, Version
from monitor.core.models.stream import Stream
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.slices import ALL, CLASS, GROUP, POOL, RARE_CLASSES, Segments, slices_of
from monitor.formats.thresholds import BY_SLICES, Status
from monitor.tasks.classification import ClassThresholds
from monitor.tasks.transformed import Rule

# Looking up an enum's member is slow.
_WARMING_UP, _FALLBACK, _UNREACHABLE = Status.WARMING_UP, Status.FALLBACK, Status.UNREACHABLE


class Serving(Struct, frozen=True, gc=False):
    """A threshold in force, and where it came from."""

    threshold: float
    level: float
    status: Status
    controller: str = ""
    """The id of the controller that answers for its misses, if one does."""
    learnt: int = 0
    """The labels that this controller had learnt by then."""


class Thresholds:
    """A read-only look-up over one model's state."""

    def __init__(self, config: ModelConfig, state: ModelState) -> None:
        self._config = config
        self._state = state
        self._may_be_rounded = may_be_rounded(config.task)

    @property
    def default(self) -> float:
        """For a version that has not been seen."""
        return self._within_bounds(self._state.start_threshold(self._config, None))

    def of(self, version_name: str, name: tuple[str, str]) -> Serving:
        """For one slice."""
        config, state = self._config, self._state
        if state.pins and (pin := pin_for(state.pins, version_name, name)):
            return Serving(float(pin.threshold), config.alpha, Status.PINNED)
        version = state.versions.get(version_name)
        if version is None or version_name == OVERFLOW:
            is_final = config.adapt == "frozen" and state.start_threshold(config, None) < math.inf
            return Serving(self.default, config.alpha, Status.OK if is_final else _WARMING_UP)
        dimension = config.dimensions.get(name[0])
        is_whole = name[0] == ALL or (name[0] == GROUP and GROUP not in version.slices)
        if is_whole or dimension is None or not dimension.is_promised:
            return self._offered(version, version.pooled, config)
        if own := self._own(version, name, dimension.settings or config):
            return own
        is_class = name[0] == CLASS and name != RARE_CLASSES
        return _as_fallback(
            self.of(version_name, RARE_CLASSES)
            if is_class
            else self._offered(version, version.pooled, config)
        )

    def for_request(self, version_name: str, group: str, segments: Segments = None) -> Serving:
        """What a client would serve: the highest among the request's segments."""
        config, version = self._config, self._state.versions.get(version_name)
        if not segments or not config.segments:
            # The usual case, by a shorter way.
            if version and not (config.groups or self._state.pins) and version_name != OVERFLOW:
                return self._offered(version, version.pooled, config)
            return self.of(version_name, (GROUP, group))
        in_group, *in_segments = slices_of(group, segments, None)
        if version is None or version_name == OVERFLOW:
            return self.of(version_name, in_group)
        pins = self._state.pins
        pinned = [p.slice for p in pins if p.model_version in (None, version_name)] if pins else []
        thresholds = [
            self.of(version_name, name).threshold
            for name in in_segments
            if config.promises(name)
            and (name in pinned or (name[1] != OVERFLOW and version.stream_of(*name)))
        ]
        if not thresholds:
            return self.of(version_name, in_group)
        if config.groups or len(thresholds) < len(config.segments) or in_group in pinned:
            thresholds.append(self.of(version_name, in_group).threshold)
        return replace(self.by_slices(version_name), threshold=max(thresholds))

    def in_force(
        self, version_name: str, group: str, segments: Segments
    ) -> tuple[float, str, int, Rule]:
        """All that a prediction without `served` is taken to have been served."""
        serving = self.for_request(version_name, group, segments)
        return serving.threshold, serving.controller, serving.learnt, self.rule(version_name, group)

    def rule(self, version_name: str, group: str = POOLED) -> Rule:
        if not self._config.learn_score:
            return self.classes(version_name, group)
        version = self._state.versions.get(version_name)
        return version.transformed(self._config) if version and version_name != OVERFLOW else None

    def by_slices(self, version_name: str) -> Serving:
        """The pooled one, with the controller that a segment's token names."""
        pooled = self.of(version_name, POOL)
        return replace(pooled, controller=pooled.controller and pooled.controller + BY_SLICES)

    def classes(self, version_name: str, group: str = POOLED) -> ClassThresholds | None:
        """None unless it serves by class. A pin on the request's group prevails."""
        config, state = self._config, self._state
        if not config.by_class or version_name == OVERFLOW:
            return None
        pin = pin_for(state.pins, version_name, (GROUP, group)) if state.pins else None
        if pin and pin.slice != POOL:
            return None
        by_name: dict[str, float] = {}
        if version := state.versions.get(version_name):
            by_name = version.class_thresholds
            while version.changed_classes:
                name = version.changed_classes.pop()
                own = self._own(version, (CLASS, name), config.for_slice(RARE_CLASSES))
                # Anyone may read these names, so a class that only labels have named has none.
                stream = version.stream_of(CLASS, name)
                if own and stream and stream.is_listed:
                    by_name[name] = own.threshold
                else:
                    by_name.pop(name, None)
        if state.pins:
            by_name = {} if pin else dict(by_name)
            for each in state.pins:
                if each.slice[0] == CLASS and each is pin_for(state.pins, version_name, each.slice):
                    by_name[each.slice.value] = float(each.threshold)
        return ClassThresholds(by_name, self.of(version_name, RARE_CLASSES).threshold)

    def _own(self, version: Version, name: tuple[str, str], config: ModelConfig) -> Serving | None:
        """None unless the slice has a calibrated threshold of its own."""
        stream = version.stream_named(name)
        if stream is None or name[1] == OVERFLOW:
            return None
        own = self._offered(version, stream, config)
        return None if own.status is _WARMING_UP else own

    def _offered(self, version: Version, stream: Stream, config: ModelConfig) -> Serving:
        offer = stream.offer(config)
        if offer is None:
            start = self._state.start_threshold(config, version.name)
            return Serving(self._within_bounds(start), config.alpha, _WARMING_UP)
        threshold, level, status = offer
        if version.probe is not None and status is not _WARMING_UP:
            threshold = _under(version.probe, threshold, stream)
            status = Status.OK if threshold < math.inf else status
        elif (floor := version.misses.floor) is not None and stream is version.pooled:
            threshold = max(threshold, floor) if config.adapt == "aci" else threshold
        if status is _WARMING_UP:
            return Serving(self._within_bounds(threshold), level, status)
        if self._may_be_rounded and threshold != config.initial_threshold:
            threshold = safe_threshold(stream.window, threshold)
        if not config.min_threshold <= threshold <= config.max_threshold:
            threshold = self._within_bounds(threshold)
            status = status if status is Status.UNREACHABLE else Status.BOUNDED
        return Serving(threshold, level, status, stream.id, stream.learnt)

    def _within_bounds(self, threshold: float) -> float:
        return min(max(threshold, self._config.min_threshold), self._config.max_threshold)


def _under(probe: Probe, own: float, stream: Stream) -> float:
    """What a stream serves while its version's labels are being tested."""
    if stream.slice == POOL:
        return probe.tight if probe.ended is None else probe.floor
    if probe.ended is None:
        return min(own, probe.tight)
    cautious = stream.window.ranking.threshold(probe.level)
    return max(own, cautious if cautious < math.inf else probe.floor)


def _as_fallback(shared: Serving) -> Serving:
    return replace(shared, status=_FALLBACK) if shared.controller else shared


def best_coverage(stream: Stream, serving: Serving) -> float | None:
    """The most that any threshold gives. None unless the target is unreachable."""
    if serving.status is not _UNREACHABLE or not stream.window.count:
        return None
    return stream.window.ranking.finite_share()
