"""`adapt: aci` for labels that judge only what was served, and so give no scores.

Paper: the update of Gibbs and Candès (2021), in steps along the quantiles of unlabelled candidate scores.
Only labels move the threshold. Were it to keep its quantile, harder traffic would loosen it.
Guarantee: with a constant step and a level that stays inside its range, the misses among N labels are
within (1 + s) / step of alpha * N, where s is how far the traffic's changes have moved its quantile in all.
"""

import math

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import (
    IN_FLIGHT_SMOOTHING,
    OK,
    AdaptiveController,
    Feedback,
    Offer,
    Revision,
)
from monitor.core.calibration.window import Window
from monitor.formats.thresholds import Status


class ServedFeedbackACI(AdaptiveController, tag="served_aci"):
    """Served misses move a threshold along the window, which holds recent candidate thresholds."""

    threshold: float = math.inf
    rest: float = 0.0
    """Its level, less the share of the window that is over it. Steps add up here, as within a tie."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if window.count < config.min_labels:
            return None
        most = _highest_allowed(window, config)
        status = OK if self.threshold < most else Status.SATURATED
        return min(self.threshold, most), self.alpha, status

    def is_held_open_in(self, window: Window, config: ModelConfig) -> bool:
        return math.inf > _highest_allowed(window, config) <= self.threshold

    def revise(self, revision: Revision, window: Window, config: ModelConfig) -> None:
        if window.count < config.min_labels or not revision.excess:
            return
        most = 1.0
        if revision.excess < 0:
            # Later labels have made up for a false miss already. Taking it back in full as well
            # would overshoot, so go no further than the level that was served, give or take chance.
            chance = math.sqrt(2 * self.alpha * self._step(config.gamma or self.alpha / 20))
            most = max(self.level_in(window), _share_over(revision.threshold, window) + chance)
        self._move(revision.excess, window, config, min(most, 1))

    def forget(self, since: float, threshold: float | None) -> None:
        if threshold is not None and threshold < math.inf:
            self.threshold, self.rest = threshold, 0.0

    def learn(self, feedback: Feedback, window: Window, config: ModelConfig) -> None:
        if feedback.in_flight is not None and window.count >= config.min_labels:
            self.in_flight += IN_FLIGHT_SMOOTHING * (feedback.in_flight - self.in_flight)
            self._move(feedback.weight * (feedback.missed - self.alpha), window, config, 1)

    def level_in(self, window: Window) -> float:
        return _share_over(self.threshold, window) + self.rest

    def _move(self, excess: float, window: Window, config: ModelConfig, most: float) -> None:
        if (
            self.threshold > config.max_threshold
            if excess > 0
            else self.threshold < config.min_threshold
        ):
            return
        level = self.level_in(window) - self._step(config.gamma or self.alpha / 20) * excess
        level = min(max(level, config.task.least_shown), most)
        self.threshold = window.ranking.threshold(level)
        self.rest = level - _share_over(self.threshold, window)


def _share_over(threshold: float, window: Window) -> float:
    return 1 - window.ranking.percentile(threshold, 1)


def _highest_allowed(window: Window, config: ModelConfig) -> float:
    """What is never shown is never judged, so it is strictly under the top scores, ties too."""
    if not (least := config.task.least_shown):
        return math.inf
    return math.nextafter(window.ranking.threshold(max(least, 1.5 / (window.count + 1))), -math.inf)
