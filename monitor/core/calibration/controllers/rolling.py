"""`adapt: rolling`: split conformal prediction on a sliding window.

Paper: Vovk, Gammerman and Shafer, "Algorithmic Learning in a Random World" (2005).
Guarantee: mean coverage is at least 1 - alpha, if a new request is exchangeable with the window.
"""

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import Controller, Offer, offer_at
from monitor.core.calibration.window import Window


class Rolling(Controller, tag="rolling"):
    """Offers the window's conformal threshold at alpha."""

    def offer(self, window: Window, config: ModelConfig) -> Offer | None:
        return offer_at(self.alpha, window, config)
