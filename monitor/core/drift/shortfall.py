"""The test behind `under_target`: a small, lasting shortfall, which the coverage alarm lets by.

It is a CUSUM (Page, 1954) of the log-likelihood ratio, for two small rises in the odds of a miss.
Each sum is the best evidence of any run of labels that ends now, so it may be read at every label,
and old labels drop out of it. While the chance of a miss is at most alpha, the mean run before a sum
reaches a limit L is at least exp(L) labels (Lorden, 1971).
"""

import math
from functools import cache

from msgspec import Struct

LIMIT = math.log(1e6)

# At alpha 0.1 they are coverage 0.878 and 0.891.
_ODDS = (1.25, 1.1)
_QUICK, _SLOW = (math.log(odds) for odds in _ODDS)
_RECOVERY = 7.0
"""How far a sum must fall from the limit to clear. Within this of the limit, it is a hint."""
_SURPLUS_MISSES = 2000


@cache
def _costs(alpha: float) -> tuple[float, float, float, float]:
    """What each label takes from the two sums, and how fast that grows with the allowed share."""
    quick, slow = (1 + alpha * (odds - 1) for odds in _ODDS)
    return math.log(quick), math.log(slow), (_ODDS[0] - 1) / quick, (_ODDS[1] - 1) / slow


class Shortfall(Struct):
    """Evidence that a stream misses more often than alpha."""

    quick: float = 0.0
    slow: float = 0.0
    quick_surplus: float = 0.0
    slow_surplus: float = 0.0
    """Recent evidence of health that the sums dropped at zero. A late miss is set against it."""
    raised_by: str | None = None
    """The sum that reached the limit, while it stays near it."""
    is_near: bool = False

    def update(
        self, missed: bool, stake: float, alpha: float, allowance: float, limit: float
    ) -> None:
        quick_cost, slow_cost, quick_slope, slow_slope = _costs(alpha)
        quick = self.quick + stake * (missed * _QUICK - quick_cost - quick_slope * allowance)
        slow = self.slow + stake * (missed * _SLOW - slow_cost - slow_slope * allowance)
        decay = 1 - alpha / _SURPLUS_MISSES
        self.quick_surplus *= decay
        self.slow_surplus *= decay
        if quick < 0:
            self.quick_surplus -= quick
            quick = 0.0
        if slow < 0:
            self.slow_surplus -= slow
            slow = 0.0
        self.quick, self.slow = quick, slow
        if self.is_near or quick > limit - _RECOVERY or slow > limit - _RECOVERY:
            self._decide(limit)

    def revise(self, more_misses: float, limit: float) -> None:
        """Take a change in the staked misses, up or down, among labels that it has seen."""
        quick, slow = more_misses * _QUICK, more_misses * _SLOW
        if more_misses > 0:
            quick, self.quick_surplus = (
                max(quick - self.quick_surplus, 0),
                max(self.quick_surplus - quick, 0),
            )
            slow, self.slow_surplus = (
                max(slow - self.slow_surplus, 0),
                max(self.slow_surplus - slow, 0),
            )
        self.quick, self.slow = max(self.quick + quick, 0), max(self.slow + slow, 0)
        self._decide(limit)

    def _decide(self, limit: float) -> None:
        # Capped, so that a mended model clears as soon after a long shortfall as after a short one.
        self.quick, self.slow = min(self.quick, limit), min(self.slow, limit)
        if self.raised_by is None:
            if limit in (self.quick, self.slow):
                self.raised_by = "quick" if self.quick == limit else "slow"
        elif getattr(self, self.raised_by) <= limit - _RECOVERY:
            self.raised_by, self.quick, self.slow = None, 0.0, 0.0
        self.is_near = max(self.quick, self.slow) > limit - _RECOVERY
