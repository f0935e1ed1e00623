"""Which threshold is in force for a version and group: a pin, its own, the pool's or the default."""

import math
from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.core.models.pins import pin_for
from monitor.core.models.state import ModelState
from monitor.core.models.stream import Stream
from monitor.formats.events import OVERFLOW, POOLED
from monitor.formats.thresholds import Status

_WARMING_UP = Status.WARMING_UP  # Looking up an enum's member is slow.


class Serving(NamedTuple):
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

    def serving(self, version_name: str, group: str) -> Serving:
        config, state = self._config, self._state
        if state.pins and (pin := pin_for(state.pins, version_name, group)):
            return Serving(float(pin.threshold), config.alpha, Status.PINNED)
        version = state.versions.get(version_name)
        if version is None or version_name == OVERFLOW:
            is_final = config.adapt == "frozen" and state.start_threshold(config) < math.inf
            return Serving(self.default, config.alpha, Status.OK if is_final else _WARMING_UP)
        if config.groups and group != POOLED and version.groups:
            stream = version.groups.get(group) if group != OVERFLOW else None
            own = stream and self._offered(stream)
            if own and own.status is not _WARMING_UP:
                return own
            pooled = self._offered(version.pooled)
            return pooled._replace(status=Status.FALLBACK) if pooled.controller else pooled
        return self._offered(version.pooled)

    def _offered(self, stream: Stream) -> Serving:
        config = self._config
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


def best_coverage(stream: Stream, serving: Serving) -> float | None:
    """The most that any threshold gives. None unless the target is unreachable."""
    if serving.status is not Status.UNREACHABLE or not stream.window.count:
        return None
    return stream.window.ranking.finite_share()
