"""The alarm on served misses."""

import math
from functools import cache
from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.core.detectors.base import BettingDetector, Observation, Wealth
from monitor.formats.verdicts import Verdict

# The controller itself wobbles about alpha, so the null allows a tenth more.
_TOLERANCE = 1.1
# As multiples of the null's odds. At alpha 0.1 they are coverage 0.85, 0.8, 0.7 and 0.5.
_ALTERNATIVES = (1.43, 2.0, 3.5, 8.0)
_STILL_BAD_ODDS = 1.2
_RECOVERY_EVIDENCE = math.log(1000)
_QUIET_MISSES = 100
_CALM_WEALTH = 4000
_NEAR = 1e4


class _Bets(NamedTuple):
    """What one outcome, a hit or a miss, does to the alarm's statistics."""

    gains: Wealth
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


def _scaled(bets: _Bets, seen: Observation) -> _Bets:
    """For a label that is lighter or heavier than others, or is one of a run."""
    # A miss wins no more than a full bet, and a hit can lose no more than all.
    capped = min(seen.bet_fraction, 1)
    fraction = capped if seen.missed else seen.bet_fraction
    a, b, c, d = bets.gains
    a, b, c, d = fraction * a, fraction * b, fraction * c, fraction * d
    if fraction > 1:
        a, b, c, d = max(a, -1), max(b, -1), max(c, -1), max(d, -1)
    if (discount := seen.discount) <= 1:
        return _Bets((a, b, c, d), capped * bets.recovery)
    # As a power, so that a run of misses bets as one.
    a, b, c, d = ((1 + gain) ** (1 / discount) - 1 for gain in (a, b, c, d))
    return _Bets((a, b, c, d), capped * bets.recovery / discount)


class CoverageAlarm(BettingDetector, tag="coverage"):
    """Raised when misses run above alpha, and cleared by lasting evidence of recovery."""

    recovery: float = 0.0
    """A CUSUM of the evidence that misses are back at alpha."""

    title = "coverage decay"
    reason = ("coverage_alarm", Verdict.BROKEN)

    def on_label(self, seen: Observation, config: ModelConfig) -> bool:
        bets = _bets(seen.alpha)[seen.missed]
        if seen.bet_fraction != 1 or seen.discount > 1:
            bets = _scaled(bets, seen)
        (a, b, c, d), (ga, gb, gc, gd) = self.wealth, bets.gains
        a, b, c, d = (a + 1) * (1 + ga), (b + 1) * (1 + gb), (c + 1) * (1 + gc), (d + 1) * (1 + gd)
        self.wealth = a, b, c, d
        if a + b + c + d >= 4 * config.false_alarm_labels:
            self.recovery = 0.0
            return self.cross()
        if not self.raised:
            return False
        # Real misses come in runs, so only lasting evidence ends an incident.
        self.quiet += 1
        self.recovery = max(self.recovery + bets.recovery, 0)
        recovered = self.recovery >= _RECOVERY_EVIDENCE and self.quiet * seen.alpha >= _QUIET_MISSES
        self.raised = not recovered or a + b + c + d > _CALM_WEALTH
        return not self.raised

    @property
    def is_near(self) -> bool:
        return self.statistic > _NEAR

    def explain(self) -> str:
        return "Misses ran far above alpha, and no lasting recovery has been seen."


def labels_to_notice(miss_rate: float, alpha: float, limit: float) -> float:
    """About how many labels raise the alarm: the evidence needed, over its best growth per label."""
    hit, miss = (bets.gains for bets in _bets(alpha))
    growth = max(
        miss_rate * math.log1p(on_miss) + (1 - miss_rate) * math.log1p(on_hit)
        for on_hit, on_miss in zip(hit, miss, strict=True)
    )
    # A bet starts again at every label, which gives it a head start of about 1 / growth.
    return math.log(4 * limit * min(growth, 1)) / growth if growth > 0 else math.inf
