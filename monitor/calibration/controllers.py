"""The rules that turn a window into a threshold: `rolling`, `frozen` and `aci`."""

import math

from msgspec import Struct

from monitor.calibration.window import Window
from monitor.config import ModelConfig
from monitor.facts import Judged
from monitor.thresholds import Status

Offer = tuple[float, float, Status]
"""A threshold, the level that gave it, and its status."""

_IN_FLIGHT_SMOOTHING = 0.01


class Rolling(Struct, tag="rolling"):
    """The window's conformal threshold at alpha."""

    alpha: float

    def learn(
        self, label: Judged, in_flight: int | None, window: Window, config: ModelConfig
    ) -> None:
        """Take a label, before the window does. `in_flight` is None unless it is charged."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        """None while warming up."""
        return _from_window(window, self.alpha, config)


class Frozen(Rolling, tag="frozen"):
    """Calibrates once."""

    threshold: float | None = None

    def learn(
        self, label: Judged, in_flight: int | None, window: Window, config: ModelConfig
    ) -> None:
        if self.threshold is None and (offer := self.offer(window, config)):
            self.threshold = offer[0]

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.threshold is not None:
            return self.threshold, self.alpha, _status(self.threshold)
        return _from_window(window, self.alpha, config) if window.count >= config.window else None


class TwoLoops(Rolling, tag="aci"):
    """Adaptive conformal inference (Gibbs and Candès, 2021), made safe for late labels.

    The textbook rule steers by the misses that were served. With labels in flight that is a loop
    with dead time, and it oscillates. Here the fast loop asks whether each label would miss *now*,
    which has no dead time, and a slow loop repays the served misses by moving its target.
    """

    level: float = 0.0
    debt: float = 0.0
    in_flight: float = 0.0
    horizon: float = 1.0

    def learn(
        self, label: Judged, in_flight: int | None, window: Window, config: ModelConfig
    ) -> None:
        offer = self.offer(window, config)
        alpha = self.alpha
        gamma = config.gamma or alpha / 20
        if in_flight is not None:
            self.in_flight += _IN_FLIGHT_SMOOTHING * (in_flight - self.in_flight)
            self.horizon = max(5 / gamma, 10 * self.in_flight)
            # Credit is bounded, or a long good spell would pay for a long bad one.
            self.debt = max(self.debt + (not label.covered) - alpha, -0.1 * alpha * self.horizon)
        if offer is not None:
            target = max(alpha - self.debt / self.horizon, 0)
            step = gamma if gamma * self.in_flight <= 1 else 1 / self.in_flight
            would_miss = label.needs > offer[0]
            self.level = min(self.level + step * (target - would_miss), 3 * alpha, (1 + alpha) / 2)

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.debt >= self.alpha * self.horizon:
            return math.inf, 0.0, Status.SATURATED
        return _from_window(window, self.level, config)


Controller = Rolling | Frozen | TwoLoops


def new_controller(config: ModelConfig, default_threshold: float) -> Controller:
    if config.adapt == "frozen":
        return Frozen(config.alpha, default_threshold if default_threshold < math.inf else None)
    if config.adapt == "rolling":
        return Rolling(config.alpha)
    return TwoLoops(config.alpha, level=config.alpha)


def _from_window(window: Window, level: float, config: ModelConfig) -> Offer | None:
    if window.count < config.min_labels:
        return None
    threshold = window.ranking.threshold(level)
    if threshold < math.inf:
        return threshold, level, Status.OK
    filling = window.count < min(config.labels_for_finite_threshold, config.window)
    return threshold, level, Status.WARMING_UP if filling else Status.SATURATED


def _status(threshold: float) -> Status:
    return Status.OK if threshold < math.inf else Status.SATURATED
