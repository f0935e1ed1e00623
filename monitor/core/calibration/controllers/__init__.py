"""The rules that turn a window of scores into a threshold, one to a file.

They are stored under their tags, so a tag and a field's name never change.
"""

import math

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.delayed_aci import DelayedACI
from monitor.core.calibration.controllers.error_among_shown import ErrorAmongShown
from monitor.core.calibration.controllers.frozen import Frozen
from monitor.core.calibration.controllers.rolling import Rolling
from monitor.core.calibration.controllers.served_feedback_aci import ServedFeedbackACI

AnyController = Rolling | Frozen | DelayedACI | ServedFeedbackACI | ErrorAmongShown


def new_controller(config: ModelConfig, start: float) -> AnyController:
    """`start` is the threshold to begin with, or Infinity if none is known."""
    if config.adapt == "frozen":
        return Frozen(config.alpha, start if start < math.inf else None)
    if config.adapt == "rolling":
        return Rolling(config.alpha)
    if config.task.judges_only_shown:
        return ErrorAmongShown(config.alpha, start=start)
    if config.is_censored:
        return ServedFeedbackACI(config.alpha, threshold=start)
    return DelayedACI(config.alpha, level=config.alpha)
