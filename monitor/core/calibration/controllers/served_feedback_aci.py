"""`adapt: aci` for labels that judge only what was served, and so give no scores.

Paper: the update of Gibbs and Candès (2021), applied to quantiles of unlabelled candidate scores.
Guarantee: with a constant step and a level that stays inside its range, the misses among N labels
are within 1 / step of alpha * N. None holds once the level reaches an end of its range.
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
    """Served misses move a level along the window, which holds recent candidate thresholds."""

    start: float = math.inf
    level: float | None = None
    """None until the first label. The threshold is `start` until then."""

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
            top = ranking.threshold(max(least, 1.5 / (window.count + 1)))
            threshold = min(threshold, math.nextafter(top, -math.inf))
        is_saturated = level <= least or threshold == math.inf
        return threshold, level, Status.SATURATED if is_saturated else OK

    def revise(self, revision: Revision, window: Window, config: ModelConfig) -> None:
        before = self.offer(window, config)
        if before is None or not revision.excess:
            return
        self._move_level(revision.excess, window, config)
        if revision.excess < 0 and self.level is not None:
            # Later labels have made up for a false miss already. Taking it back in full as well
            # would overshoot, so go no further than the level that was served, give or take chance.
            served = 1 - window.ranking.percentile(revision.threshold, 1)
            chance = math.sqrt(2 * self.alpha * self._step(config.gamma or self.alpha / 20))
            self.level = min(self.level, max(before[1], served + chance))

    def forget(self, since: float, threshold: float | None) -> None:
        self.level = None
        if threshold is not None and threshold < math.inf:
            self.start = threshold

    def learn(self, feedback: Feedback, window: Window, config: ModelConfig) -> None:
        if feedback.in_flight is not None:
            self.in_flight += IN_FLIGHT_SMOOTHING * (feedback.in_flight - self.in_flight)
            self._move_level(feedback.weight * (feedback.missed - self.alpha), window, config)

    def _move_level(self, excess: float, window: Window, config: ModelConfig) -> None:
        if offer := self.offer(window, config):
            change = -self._step(config.gamma or self.alpha / 20) * excess
            at_bound = (
                offer[0] > config.max_threshold if change < 0 else offer[0] < config.min_threshold
            )
            level = offer[1] + (0 if at_bound else change)
            self.level = min(max(level, config.task.least_shown), 1)
