"""Makes a threshold safe for numbers that were rounded on export, and are served unrounded."""

import math
from collections.abc import Sequence
from dataclasses import replace

from monitor.core.calibration.split import Example, Fit
from monitor.tasks import AnyTask
from monitor.tasks.classification import Classification

_PLACES = (2, 3)
_LEAST_TIES, _LEAST_TIED_SHARE, _LEAST_SCORES = 20, 0.01, 10


def safe_for_rounding(task: AnyTask, examples: Sequence[Example], fit: Fit) -> Fit:
    """Half a step higher, if many scores tie at it: unrounded, about half of those are over it.

    No rounded score lies within that half step, so where serving rounds too, no output changes.
    """
    is_lac = isinstance(task, Classification) and task.score == "lac"
    if not (is_lac or task.task in ("answer", "claims", "items")) or math.isinf(fit.threshold):
        return fit
    ties = sum(each.score == fit.threshold for each in examples)
    if ties < max(_LEAST_TIES, _LEAST_TIED_SHARE * len(examples)):
        return fit
    scores = {each.score for each in examples if math.isfinite(each.score)}
    # A few values, or shares of 10 or 20 votes, are round by nature.
    if len(scores) < _LEAST_SCORES or _are_multiples(scores, 0.05):
        return fit
    for places in _PLACES:
        if _are_multiples(scores, step := 10.0**-places):
            return replace(fit, threshold=round(fit.threshold + step / 2, places + 1))
    return fit


def _are_multiples(scores: set[float], step: float) -> bool:
    return all(abs(math.remainder(score, step)) < 1e-7 for score in scores)  # Allows for float32.
