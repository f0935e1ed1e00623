"""The finite-sample rank of split conformal prediction, without rounding error."""

import math
from fractions import Fraction


def conformal_rank(count: int, level: float) -> int:
    """ceil((count + 1) * (1 - level)), with `level` read as the decimal that it prints as.

    >>> conformal_rank(99, 0.45)  # Floats give 56.
    55
    """
    allowed = (count + 1) * level
    if abs(allowed - round(allowed)) < 1e-6:
        return count + 1 - math.floor((count + 1) * Fraction(repr(level)))
    return count + 1 - math.floor(allowed)
