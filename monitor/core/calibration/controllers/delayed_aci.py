"""`adapt: aci`: adaptive conformal inference, made stable for late labels.

Paper: Gibbs and Candès, "Adaptive Conformal Inference Under Distribution Shift" (2021).
Guarantee: for any sequence of N labels, misses <= alpha * (N + H) + 1 + F. H is the largest horizon
so far, and F the most labels of finite thresholds that arrive during one saturation.

The paper's rule steers by the misses that were served. With labels in flight that is a loop with
dead time, and it oscillates. Here a fast loop asks whether each label would miss *now*, which has
no dead time, and a slow loop repays the served misses by moving the fast loop's target.
"""

import math
import sys

import numpy as np

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import (
    IN_FLIGHT_SMOOTHING,
    UNREACHABLE,
    AdaptiveController,
    Feedback,
    Offer,
    Revision,
    offer_at,
    why_infinite,
)
from monitor.core.calibration.window import Window

# The fast loop forgets a label within a few times 1 / step labels.
_STEPS_REMEMBERED = 4
_MOST_ROWS_RERUN = 1000
_WEIGHT_SMOOTHING = 0.002


class DelayedACI(AdaptiveController, tag="aci"):
    """Reads the window at a level that two loops steer."""

    level: float = 0.0
    debt: float = 0.0
    """Served misses beyond alpha that are still to be repaid. Negative is credit."""
    horizon: float = 1.0
    """The labels over which the debt is repaid."""
    most_in_flight: float = 0.0
    ceiling: float = 1.0
    """Of the level, while labels are scarce. A window that is still filling corrects its own first
    error, and a level that had risen to correct it too would stay too high for hundreds of labels."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.debt >= self.alpha * self.horizon:  # `is_saturated`, without the call.
            return math.inf, 0.0, why_infinite(window, config)
        return offer_at(self.level, window, config)

    @property
    def is_saturated(self) -> bool:
        return self.debt >= self.alpha * self.horizon

    def level_after(self, level: float, missed: bool, weight: float, config: ModelConfig) -> float:
        """The fast loop."""
        alpha = self.alpha
        target = alpha - self.debt / self.horizon
        step = self._step(config.gamma or alpha / 20)
        level += step * (weight * ((target if target > 0 else 0) - missed))
        if 0 < level < 3 * alpha < 0.5 and level < self.ceiling:  # Cheaper than `min` and `max`.
            return level
        return min(max(level, -step * weight), self._highest_level)

    def forget(self, since: float, threshold: float | None) -> None:
        self.level, self.debt = self.alpha, 0.0

    def start_from(self, labels: int) -> None:
        """A standard error safer, since a threshold from scarce labels stands for long."""
        alpha = self.alpha
        self.level = max(alpha - math.sqrt(alpha * (1 - alpha) / max(labels, 1)), alpha / 2)

    def drop_debt(self) -> None:
        self.debt = 0.0

    def drop_credit(self) -> None:
        self.debt, self.level = max(self.debt, 0.0), min(self.level, self.alpha)

    def allowance(self) -> float:
        return -self.debt / self.horizon if self.debt < 0 else 0.0

    def revise(self, revision: Revision, window: Window, config: ModelConfig) -> None:
        """Move the level to where the right label would have left it.

        Stepping back would be wrong: the first step may have been cut short at a bound, and later
        labels have already made up for it.
        """
        before = self._rerun_fast_loop(window, config)
        if revision.excess:
            self._add_debt(revision.excess, self.offer(window, config), config)
        super().revise(revision, window, config)
        if window.count < config.min_labels:
            return
        change = self._rerun_fast_loop(window, config) - before
        self.level = min(max(self.level + change, min(self.level, 0)), self._highest_level)

    def learn(self, feedback: Feedback, window: Window, config: ModelConfig) -> None:
        offer, alpha, weight = self.offer(window, config), self.alpha, feedback.weight
        gamma = config.gamma or alpha / 20
        if weight != 1 or self.weight_squares != 1:
            squares = self.weight_squares + _WEIGHT_SMOOTHING * (weight**2 - self.weight_squares)
            self.weight_squares = max(squares, 1.0)
        if config.has_judge or self.weight_squares > 1 or self.ceiling < 1:
            self.ceiling = alpha * (1 + 2 * (window.count / config.window) ** 2)
            self.ceiling = self.ceiling if window.count < config.window else 1.0
        if feedback.in_flight is not None:
            self.in_flight += IN_FLIGHT_SMOOTHING * (feedback.in_flight - self.in_flight)
            # After a flood of late labels the delay falls at once. A horizon that fell with it
            # would turn a fair debt into a saturating one.
            self.horizon = max(5 / gamma, 10 * self.in_flight, self.horizon - 1)
            self._add_debt(weight * (feedback.missed - alpha), offer, config)
        if self.in_flight > 1.5 * self.most_in_flight and self.in_flight * gamma > 1:
            self._calm_level(gamma)
        if offer is None or feedback.score is None or offer[2] is UNREACHABLE:
            return
        threshold = offer[0]
        if threshold == math.inf and not config.task.infinity_covers:
            threshold = sys.float_info.max
        self.level = self.level_after(self.level, feedback.score > threshold, weight, config)

    def _calm_level(self, gamma: float) -> None:
        """A smaller step would keep, for thousands of labels, the noise that the larger one left."""
        before = min(gamma, 1 / (self.most_in_flight or 1))
        kept = math.sqrt(min(gamma, 1 / self.in_flight) / before)
        self.level, self.most_in_flight = (
            self.alpha + (self.level - self.alpha) * kept,
            self.in_flight,
        )

    def _add_debt(self, excess: float, offer: Offer | None, config: ModelConfig) -> None:
        """The slow loop."""
        # Credit is bounded, or a long good spell would pay for a long bad one.
        owed, least = self.debt + excess, -0.1 * self.alpha * self.horizon
        if owed < least:
            owed = least
        threshold, _, status = offer or (math.inf, 0.0, None)
        if status is UNREACHABLE or threshold > config.max_threshold:
            owed = max(min(owed, self.debt), min(self.debt, 0))  # No debt that it cannot repay.
        self.debt = owed

    @property
    def _highest_level(self) -> float:
        return min(3 * self.alpha, (1 + self.alpha) / 2, self.ceiling)

    def _rerun_fast_loop(self, window: Window, config: ModelConfig) -> float:
        """The level that the window's newest rows lead to, judged by their rank in it today."""
        target, top = max(self.alpha - self.debt / self.horizon, 0), self._highest_level
        if window.count < config.min_labels:
            return 0.0  # The fast loop has not started.
        step = self._step(config.gamma or self.alpha / 20)
        scores, weights = window.newest(min(math.ceil(_STEPS_REMEMBERED / step), _MOST_ROWS_RERUN))
        steps, tails = weights * (step / weights.mean()), window.ranking.tail_shares(scores)
        # Every row raises the level a little. Only those that rank high enough can also lower it.
        risen, high = target * steps.cumsum(), np.flatnonzero(tails <= top)
        level, risen_so_far = target, 0.0
        for rise, tail, fall in zip(
            risen[high].tolist(), tails[high].tolist(), steps[high].tolist(), strict=True
        ):
            level, risen_so_far = min(level + rise - risen_so_far, top), rise
            if tail <= level:
                level = max(level - fall, -fall)
        return min(level + float(risen[-1]) - risen_so_far, top)
