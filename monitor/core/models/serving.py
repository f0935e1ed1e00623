"""Which threshold is in force for a stream: a pin, its own, the pool's or the default."""

import math

from msgspec import Struct
from msgspec.structs import replace

from monitor.config import ModelConfig
from monitor.core.models.pins import pin_for
from monitor.core.models.state import ModelState
from monitor.core.models.stream import Stream
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.parts import RARE_CLASSES, Part, Segments, StreamName
from monitor.formats.thresholds import BY_PARTS, Status
from monitor.tasks.classification import ClassThresholds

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

    @property
    def default(self) -> float:
        """For a version that is not calibrated."""
        return self._within_bounds(self._state.start_threshold(self._config))

    def serving(self, version_name: str, name: StreamName) -> Serving:
        config, state = self._config, self._state
        if state.pins and (pin := pin_for(state.pins, version_name, name)):
            return Serving(float(pin.threshold), config.alpha, Status.PINNED)
        version = state.versions.get(version_name)
        if version is None or version_name == OVERFLOW:
            is_final = config.adapt == "frozen" and state.start_threshold(config) < math.inf
            return Serving(self.default, config.alpha, Status.OK if is_final else _WARMING_UP)
        if isinstance(name, str):
            if not config.groups or name == POOLED or not version.groups:
                return self._offered(version.pooled, config)
            own = self._own(version.groups, name, config)
        elif name.segment is not None:
            own = self._own(version.segments.get(name.segment, {}), name.value, config)
        elif not config.by_class:
            return self._offered(version.pooled, config)
        elif name == RARE_CLASSES:
            own = self._calibrated(version.rare_classes, config.for_classes)
        elif not (own := self._own(version.classes, name.value, config.for_classes)):
            return _as_fallback(self.serving(version_name, RARE_CLASSES))
        return own or _as_fallback(self._offered(version.pooled, config))

    def for_request(self, version_name: str, group: str, segments: Segments) -> Serving:
        """What a client would serve: the highest among the request's segments."""
        config, version = self._config, self._state.versions.get(version_name)
        if not segments or version is None or version_name == OVERFLOW:
            return self.serving(version_name, group)
        pins = self._state.pins
        pinned = (
            {pin.group for pin in pins if pin.model_version in (None, version_name)} if pins else ()
        )
        thresholds = [
            self.serving(version_name, Part(*part)).threshold
            for part in segments.items()
            if part in pinned
            or (part[1] != OVERFLOW and part[1] in version.segments.get(part[0], ()))
        ]
        if not thresholds:
            return self.serving(version_name, group)
        if config.groups or len(thresholds) < len(config.segments) or group in pinned:
            thresholds.append(self.serving(version_name, group).threshold)
        return replace(self.by_parts(version_name), threshold=max(thresholds))

    def by_parts(self, version_name: str) -> Serving:
        """The pooled one, with the controller that a segment's token names."""
        pooled = self.serving(version_name, POOLED)
        return replace(pooled, controller=pooled.controller and pooled.controller + BY_PARTS)

    def classes(self, version_name: str, group: str = POOLED) -> ClassThresholds | None:
        """None unless it serves by class. A pin on the request's group prevails."""
        config, state = self._config, self._state
        if not config.by_class or version_name == OVERFLOW:
            return None
        if (
            state.pins
            and (own_pin := pin_for(state.pins, version_name, group))
            and own_pin.group != POOLED
        ):
            return None
        by_name: dict[str, float] = {}
        if version := state.versions.get(version_name):
            by_name = version.class_thresholds
            while version.changed_classes:
                name = version.changed_classes.pop()
                if own := self._own(version.classes, name, config.for_classes):
                    by_name[name] = own.threshold
                else:
                    by_name.pop(name, None)
        if state.pins:
            by_name = {} if pin_for(state.pins, version_name, POOLED) else dict(by_name)
            for pin in state.pins:
                part = pin.group
                is_class = isinstance(part, Part) and part.segment is None
                if is_class and pin is pin_for(state.pins, version_name, part):
                    by_name[part[1]] = float(pin.threshold)
        return ClassThresholds(by_name, self.serving(version_name, RARE_CLASSES).threshold)

    def _own(self, family: dict[str, Stream], name: str, config: ModelConfig) -> Serving | None:
        return None if name == OVERFLOW else self._calibrated(family.get(name), config)

    def _calibrated(self, stream: Stream | None, config: ModelConfig) -> Serving | None:
        own = stream and self._offered(stream, config)
        return own if own and own.status is not _WARMING_UP else None

    def _offered(self, stream: Stream, config: ModelConfig) -> Serving:
        offer = stream.offer(config)
        if offer is None:
            return Serving(self.default, config.alpha, _WARMING_UP)
        threshold, level, status = offer
        if status is _WARMING_UP:
            return Serving(self._within_bounds(threshold), level, status)
        if not config.min_threshold <= threshold <= config.max_threshold:
            threshold = self._within_bounds(threshold)
            status = status if status is Status.UNREACHABLE else Status.BOUNDED
        return Serving(threshold, level, status, stream.id, stream.learnt)

    def _within_bounds(self, threshold: float) -> float:
        return min(max(threshold, self._config.min_threshold), self._config.max_threshold)


def _as_fallback(shared: Serving) -> Serving:
    return replace(shared, status=_FALLBACK) if shared.controller else shared


def best_coverage(stream: Stream, serving: Serving) -> float | None:
    """The most that any threshold gives. None unless the target is unreachable."""
    if serving.status is not _UNREACHABLE or not stream.window.count:
        return None
    return stream.window.ranking.finite_share()
