"""`adapt: frozen`: split conformal prediction, calibrated once.

Paper: Papadopoulos et al., "Inductive Confidence Machines for Regression" (2002).
Guarantee: coverage is at least 1 - alpha on average over calibration sets, for as long as requests
are exchangeable with the calibration rows.
"""

import math

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import OK, Controller, Feedback, Offer, offer_at
from monitor.core.calibration.window import Window
from monitor.formats.thresholds import Status


class Frozen(Controller, tag="frozen"):
    """Offers the threshold that it was given, or else that of its first full window."""

    threshold: float | None = None
    calibrated_at: float | None = None
    """None if it was given its threshold."""

    def forget(self, since: float, threshold: float | None) -> None:
        if self.calibrated_at is not None and self.calibrated_at >= since:
            self.threshold = self.calibrated_at = None

    def learn(self, feedback: Feedback, window: Window, config: ModelConfig) -> None:
        if self.threshold is None and (offer := self.offer(window, config)):
            self.threshold, self.calibrated_at = offer[0], feedback.time

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        if self.threshold is not None:
            return self.threshold, self.alpha, OK if self.threshold < math.inf else Status.SATURATED
        if window.count < config.window or config.is_censored:
            return None
        return offer_at(self.alpha, window, config)

    def calibrate_early(self, window: Window, config: ModelConfig, time: float) -> None:
        """For a window that `max_age` will never let fill: use it as it is, if it is enough."""
        if (
            self.threshold is None
            and (offer := offer_at(self.alpha, window, config))
            and offer[2] is OK
        ):
            self.threshold, self.calibrated_at = offer[0], time
