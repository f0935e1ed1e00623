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

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import (
    UNREACHABLE,
    AdaptiveController,
    Feedback,
    Offer,
    offer_at,
    why_infinite,
)
from monitor.core.calibration.window import Window


class DelayedACI(AdaptiveController, tag="aci"):
    """Reads the window at a level that two loops steer."""

    level: float = 0.0
    debt: float = 0.0
    """Served misses beyond alpha that are still to be repaid. Negative is credit."""
    horizon: float = 1.0
    """The labels over which the debt is repaid."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.debt >= self.alpha * self.horizon:
            return math.inf, 0.0, why_infinite(window, config)
        return offer_at(self.level, window, config)

    def _steer(
        self, feedback: Feedback, undone: Feedback | None, window: Window, config: ModelConfig
    ) -> None:
        offer, alpha = self.offer(window, config), self.alpha
        gamma = config.gamma or alpha / 20
        threshold = math.inf if offer is None else offer[0]
        is_unreachable = offer is not None and offer[2] is UNREACHABLE
        if feedback.in_flight is not None:
            self.horizon = max(5 / gamma, 10 * self.in_flight)
            # Credit is bounded, or a long good spell would pay for a long bad one.
            owed = max(self.debt + self._excess(feedback, undone), -0.1 * alpha * self.horizon)
            if is_unreachable or threshold > config.max_threshold:
                owed = max(min(owed, self.debt), min(self.debt, 0))  # No debt that it cannot repay.
            self.debt = owed
        if offer is None or feedback.score is None or is_unreachable:
            return
        if not config.task.infinity_covers:
            threshold = min(threshold, sys.float_info.max)
        target, step = max(alpha - self.debt / self.horizon, 0), self._step(gamma)
        change = feedback.weight * (target - (feedback.score > threshold))
        if undone is not None and undone.score is not None:
            change -= undone.weight * (target - (undone.score > threshold))
        self.level = min(
            max(self.level + step * change, -step * feedback.weight), 3 * alpha, (1 + alpha) / 2
        )
