"""The rules that turn a window into a threshold: `rolling`, `frozen`, and two forms of `aci`."""

import math
import sys

from msgspec import Struct

from monitor.calibration.window import Window
from monitor.config import ModelConfig
from monitor.thresholds import Status

Offer = tuple[float, float, Status]
"""A threshold, the level that gave it, and its status."""

_IN_FLIGHT_SMOOTHING = 0.01
_OK, _UNREACHABLE = Status.OK, Status.UNREACHABLE  # Looking up a member is slow.


class Lesson(Struct, gc=False):
    """A label, as a controller sees it."""

    missed: bool
    needs: float | None
    weight: float
    """Relative to the stream's mean."""
    in_flight: int | None
    """The labels learnt since its threshold was offered. None unless this controller is charged."""


class Rolling(Struct, tag="rolling"):
    """The window's conformal threshold at alpha."""

    alpha: float

    def learn(self, lesson: Lesson, window: Window, config: ModelConfig) -> None:
        """Take a label, before the window does."""

    def expect(self, labels: int) -> None:
        """So many are about to come at once."""

    def revise(self, old: Lesson, new: Lesson, window: Window, config: ModelConfig) -> None:
        """Take back one label's lesson, and learn another in its place."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        """None while warming up."""
        return _from_window(window, self.alpha, config)


class Frozen(Rolling, tag="frozen"):
    """Calibrates once."""

    threshold: float | None = None

    def learn(self, lesson: Lesson, window: Window, config: ModelConfig) -> None:
        if self.threshold is None and (offer := self.offer(window, config)):
            self.threshold = offer[0]

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.threshold is not None:
            return (
                self.threshold,
                self.alpha,
                _OK if self.threshold < math.inf else Status.SATURATED,
            )
        if window.count < config.window or config.is_censored:
            return None
        return _from_window(window, self.alpha, config)


class _Delayed(Rolling):
    in_flight: float = 0.0

    def expect(self, labels: int) -> None:
        self.in_flight = max(self.in_flight, labels)

    def learn(self, lesson: Lesson, window: Window, config: ModelConfig) -> None:
        if lesson.in_flight is not None:
            self.in_flight += _IN_FLIGHT_SMOOTHING * (lesson.in_flight - self.in_flight)
        self._steer(lesson, None, window, config)

    def revise(self, old: Lesson, new: Lesson, window: Window, config: ModelConfig) -> None:
        self._steer(new, old, window, config)

    def _steer(
        self, lesson: Lesson, undone: Lesson | None, window: Window, config: ModelConfig
    ) -> None:
        raise NotImplementedError

    def _excess(self, lesson: Lesson, undone: Lesson | None) -> float:
        """Served misses beyond alpha."""
        excess = lesson.weight * (lesson.missed - self.alpha)
        return excess if undone is None else excess - undone.weight * (undone.missed - self.alpha)

    def _step(self, gamma: float) -> float:
        """Stable with so many labels in flight."""
        return gamma if gamma * self.in_flight <= 1 else 1 / self.in_flight


class TwoLoops(_Delayed, tag="aci"):
    """Adaptive conformal inference (Gibbs and Candès, 2021), made safe for late labels.

    The textbook rule steers by the misses that were served. With labels in flight that is a loop
    with dead time, and it oscillates. Here the fast loop asks whether each label would miss *now*,
    which has no dead time, and a slow loop repays the served misses by moving its target.
    """

    level: float = 0.0
    debt: float = 0.0
    horizon: float = 1.0

    def _steer(
        self, lesson: Lesson, undone: Lesson | None, window: Window, config: ModelConfig
    ) -> None:
        offer, alpha = self.offer(window, config), self.alpha
        gamma = config.gamma or alpha / 20
        threshold = math.inf if offer is None else offer[0]
        helpless = offer is not None and offer[2] is _UNREACHABLE
        if lesson.in_flight is not None:
            self.horizon = max(5 / gamma, 10 * self.in_flight)
            # Credit is bounded, or a long good spell would pay for a long bad one.
            owed = max(self.debt + self._excess(lesson, undone), -0.1 * alpha * self.horizon)
            if helpless or threshold > config.max_threshold:
                owed = max(min(owed, self.debt), min(self.debt, 0))  # No debt that it cannot repay.
            self.debt = owed
        if offer is None or lesson.needs is None or helpless:
            return
        if not config.task.infinity_covers:
            threshold = min(threshold, sys.float_info.max)
        target, step = max(alpha - self.debt / self.horizon, 0), self._step(gamma)
        change = lesson.weight * (target - (lesson.needs > threshold))
        if undone is not None and undone.needs is not None:
            change -= undone.weight * (target - (undone.needs > threshold))
        self.level = min(
            max(self.level + step * change, -step * lesson.weight), 3 * alpha, (1 + alpha) / 2
        )

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.debt >= self.alpha * self.horizon:
            return math.inf, 0.0, _why_infinite(window, config)
        return _from_window(window, self.level, config)


class Ladder(_Delayed, tag="ladder"):
    """For labels that judge only what was served, and so give no scores.

    The window holds recent candidate scores, which need no label. Served misses move a level along
    their quantiles. The level's own range bounds the credit.
    """

    start: float = math.inf
    level: float | None = None

    def _steer(
        self, lesson: Lesson, undone: Lesson | None, window: Window, config: ModelConfig
    ) -> None:
        if lesson.in_flight is not None and (offer := self.offer(window, config)):
            change = -self._step(config.gamma or self.alpha / 20) * self._excess(lesson, undone)
            at_bound = (
                offer[0] > config.max_threshold if change < 0 else offer[0] < config.min_threshold
            )
            level = offer[1] + (0 if at_bound else change)
            self.level = min(max(level, config.task.least_shown), 1)

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if window.count < config.min_labels:
            return None
        ranking, least = window.ranking, config.task.least_shown
        if self.level is None:
            threshold, level = self.start, max(1 - ranking.percentile(self.start, 1), least)
        else:
            threshold, level = ranking.threshold(self.level), self.level
        if least:
            # What is never shown is never judged, so stay strictly under the top scores, ties too.
            ceiling = math.nextafter(
                ranking.threshold(max(least, 1.5 / (window.count + 1))), -math.inf
            )
            threshold = min(threshold, ceiling)
        return (
            threshold,
            level,
            Status.SATURATED if level <= least or threshold == math.inf else _OK,
        )


Controller = Rolling | Frozen | TwoLoops | Ladder


def new_controller(config: ModelConfig, start: float) -> Controller:
    if config.adapt == "frozen":
        return Frozen(config.alpha, start if start < math.inf else None)
    if config.adapt == "rolling":
        return Rolling(config.alpha)
    if config.is_censored:
        return Ladder(config.alpha, start=start)
    return TwoLoops(config.alpha, level=config.alpha)


def _from_window(window: Window, level: float, config: ModelConfig) -> Offer | None:
    if window.count < config.min_labels:
        return None
    threshold = window.ranking.threshold(level)
    if not config.task.infinity_covers and _is_unreachable(window, config):
        threshold = math.inf
    return threshold, level, _OK if threshold < math.inf else _why_infinite(window, config)


def _why_infinite(window: Window, config: ModelConfig) -> Status:
    if window.count < min(config.labels_for_finite_threshold, config.window):
        return Status.WARMING_UP
    if not config.task.infinity_covers and _is_unreachable(window, config):
        return Status.UNREACHABLE
    return Status.SATURATED


def _is_unreachable(window: Window, config: ModelConfig) -> bool:
    return window.count > 0 and window.ranking.finite_share() < 1 - config.alpha
