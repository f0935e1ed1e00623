"""How many labels are enough. A split conformal threshold's coverage follows a Beta law."""

import math

import numpy as np
from scipy.special import betainc, betaincinv, ndtri

from monitor.core.calibration.ranking import conformal_rank

MOST_LABELS = 10_000_000


def coverage_interval(
    labels: int, alpha: float, confidence: float, covered: int = 0
) -> tuple[float, float]:
    """Where the true coverage lies, for a threshold from so many scores that covers `covered`.

    With no ties it covers as many as its rank. With ties it covers more, and its true coverage lies
    between that of the last score that it covers and that of the next.
    """
    rank = conformal_rank(labels, alpha)
    if rank > labels:
        return 1.0, 1.0
    tail = (1 - confidence) / 2
    if covered > rank:
        high = betaincinv(covered + 1, labels - covered, 1 - tail) if covered < labels else 1
        return float(betaincinv(covered, labels + 1 - covered, tail)), float(high)
    low, high = betaincinv(rank, labels + 1 - rank, [tail, 1 - tail])
    return float(low), float(high)


def labels_needed(alpha: float, tolerance: float, confidence: float) -> int | None:
    """The least count from which coverage is within `tolerance` of 1 - alpha. None if too many.

    The chance does not rise steadily, since the rank is a whole number. So this is one more than
    the last count that fails, not the first that passes.
    """
    about = alpha * (1 - alpha) * (float(ndtri((1 + confidence) / 2)) / tolerance) ** 2
    top = 1.2 * about + 20 / tolerance + 2 / alpha
    if top > 2 * MOST_LABELS:
        return None
    for end in range(math.ceil(top), 0, -10_000):
        counts = np.arange(max(end - 10_000, 0), end) + 1
        above = np.floor((counts + 1) * alpha + 1e-9)
        shape = (counts + 1 - above, np.maximum(above, 1))
        chance = betainc(*shape, min(1 - alpha + tolerance, 1)) - betainc(
            *shape, max(1 - alpha - tolerance, 0)
        )
        failing = counts[(chance < confidence) | (above < 1)]
        if len(failing):
            return int(failing[-1]) + 1 if failing[-1] < MOST_LABELS else None
    return 1
