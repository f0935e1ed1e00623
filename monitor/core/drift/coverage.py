"""The alarm on served misses."""

import math
from functools import cache
from typing import NamedTuple

from msgspec import Struct

# The controller itself wobbles about alpha, so the null allows a tenth more.
_TOLERANCE = 1.1
# As multiples of the null's odds. At alpha 0.1 they are coverage 0.85, 0.8, 0.7 and 0.5.
_ALTERNATIVES = (1.43, 2.0, 3.5, 8.0)
_STILL_BAD_ODDS = 1.2
_RECOVERY_EVIDENCE = math.log(1000)
_QUIET_MISSES = 100
_CALM_WEALTH = 4000

_Four = tuple[float, float, float, float]


class _Bets(NamedTuple):
    """What one outcome, a hit or a miss, does to the alarm's statistics."""

    gains: _Four
    """Each likelihood ratio, less 1."""
    recovery: float


@cache
def _bets(alpha: float) -> tuple[_Bets, _Bets]:
    """For a hit, and for a miss."""
    null = min(_TOLERANCE * alpha, (1 + alpha) / 2)

    def chance(odds: float) -> float:
        return odds * null / (1 - null + odds * null)

    a, b, c, d = (chance(odds) - null for odds in _ALTERNATIVES)
    bad, hit = chance(_STILL_BAD_ODDS), null - 1
    return (
        _Bets((a / hit, b / hit, c / hit, d / hit), math.log((1 - alpha) / (1 - bad))),
        _Bets((a / null, b / null, c / null, d / null), math.log(alpha / bad)),
    )


class CoverageAlarm(Struct):
    """Raised when misses run above alpha, and cleared by lasting evidence of recovery."""

    raised: bool = False
    wealth: _Four = (0.0, 0.0, 0.0, 0.0)
    quiet: int = 0
    """Labels since the last crossing, while raised."""
    recovery: float = 0.0
    """A CUSUM of the evidence that misses are back at alpha."""

    @property
    def statistic(self) -> float:
        return sum(self.wealth) / 4

    def update(self, missed: bool, stake: float, alpha: float, limit: float) -> bool:
        """Returns whether it was raised or cleared."""
        bets = _bets(alpha)[missed]
        (a, b, c, d), (ga, gb, gc, gd) = self.wealth, bets.gains
        if stake > 1:  # A miss wins no more than a full stake, and a hit can lose no more than all.
            if not missed:
                ga, gb, gc, gd = (max(stake * gain, -1) for gain in bets.gains)
            stake = 1
        a, b = (a + 1) * (1 + stake * ga), (b + 1) * (1 + stake * gb)
        c, d = (c + 1) * (1 + stake * gc), (d + 1) * (1 + stake * gd)
        self.wealth = a, b, c, d
        if a + b + c + d >= 4 * limit:
            was_raised, self.raised = self.raised, True
            self.wealth, self.quiet, self.recovery = (0.0, 0.0, 0.0, 0.0), 0, 0.0
            return not was_raised
        if not self.raised:
            return False
        # Real misses come in runs, so only lasting evidence ends an incident.
        self.quiet += 1
        self.recovery = max(self.recovery + stake * bets.recovery, 0)
        recovered = self.recovery >= _RECOVERY_EVIDENCE and self.quiet * alpha >= _QUIET_MISSES
        self.raised = not recovered or a + b + c + d > _CALM_WEALTH
        return not self.raised


def labels_to_notice(miss_rate: float, alpha: float, limit: float) -> float:
    """About how many labels raise the alarm: the evidence needed, over its best growth per label."""
    hit, miss = (bets.gains for bets in _bets(alpha))
    growth = max(
        miss_rate * math.log1p(on_miss) + (1 - miss_rate) * math.log1p(on_hit)
        for on_hit, on_miss in zip(hit, miss, strict=True)
    )
    # A bet starts again at every label, which gives it a head start of about 1 / growth.
    return math.log(4 * limit * min(growth, 1)) / growth if growth > 0 else math.inf
