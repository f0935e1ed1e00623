"""The test behind `under_target`: a small, lasting shortfall, which the coverage alarm lets by.

It is a CUSUM (Page, 1954) of the log-likelihood ratio, for two small rises in the odds of a miss.
Each sum is the best evidence of any run of labels that ends now, so it may be read at every label,
and old labels drop out of it. While the chance of a miss is at most alpha, the mean run before a sum
reaches a limit L is at least exp(L) labels (Lorden, 1971).
"""

import math
from functools import cache

from monitor.config import ModelConfig
from monitor.core.detectors.base import Detector, Observation
from monitor.core.facts import Labelled
from monitor.formats.verdicts import Verdict

LIMIT = math.log(1e6)

# At alpha 0.1 they are coverage 0.878 and 0.891.
_ODDS = (1.25, 1.1)
_QUICK, _SLOW = (math.log(odds) for odds in _ODDS)
_RECOVERY = 7.0
"""How far a sum must fall from the limit to clear. Within this of the limit, it is a hint."""
_LEANING = LIMIT - _RECOVERY
_SURPLUS_MISSES = 2000


@cache
def _costs(alpha: float) -> tuple[float, float, float, float]:
    """What each label takes from the two sums, and how fast that grows with the allowed share."""
    quick, slow = (1 + alpha * (odds - 1) for odds in _ODDS)
    return math.log(quick), math.log(slow), (_ODDS[0] - 1) / quick, (_ODDS[1] - 1) / slow


class Shortfall(Detector, tag="under_target"):
    """Evidence that a stream misses more often than alpha."""

    quick: float = 0.0
    slow: float = 0.0
    quick_surplus: float = 0.0
    slow_surplus: float = 0.0
    """Recent evidence of health that the sums dropped at zero. A late miss is set against it."""
    raised_by: str | None = None
    """The sum that reached the limit, while it stays near it."""
    leans: bool = False

    title = "lasting shortfall"
    reason = ("under_target", Verdict.BROKEN)
    is_alarm = False

    def on_label(self, seen: Observation, config: ModelConfig) -> bool:
        missed, alpha, allowance = seen.missed, seen.alpha, seen.allowance
        fraction = 1.0 if missed and seen.bet_fraction > 1 else seen.bet_fraction
        fraction = fraction * _share_counted(seen.fact, config) / seen.discount
        quick_cost, slow_cost, quick_slope, slow_slope = _costs(alpha)
        quick = self.quick + fraction * (missed * _QUICK - quick_cost - quick_slope * allowance)
        slow = self.slow + fraction * (missed * _SLOW - slow_cost - slow_slope * allowance)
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
        is_low = quick <= _LEANING and slow <= _LEANING
        return (self.leans or not is_low) and self._decide(seen.siblings)

    def on_change(self, fact: Labelled, excess: float, siblings: int, config: ModelConfig) -> bool:
        """Unlike a bet, a sum can take a change in the misses that it has seen, up or down."""
        if not excess:
            return False
        more_misses = excess * _share_counted(fact, config)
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
        return self._decide(siblings)

    @property
    def is_near(self) -> bool:
        return self.leans

    def explain(self) -> str:
        return "Misses have stayed above alpha by more than chance explains."

    def _decide(self, siblings: int) -> bool:
        limit, was_raised = LIMIT + math.log(siblings), self.raised
        # Capped, so that a mended model clears as soon after a long shortfall as after a short one.
        self.quick, self.slow = min(self.quick, limit), min(self.slow, limit)
        if self.raised_by is None:
            if limit in (self.quick, self.slow):
                self.raised_by = "quick" if self.quick == limit else "slow"
        elif getattr(self, self.raised_by) <= limit - _RECOVERY:
            self.raised_by, self.quick, self.slow = None, 0.0, 0.0
        self.leans = max(self.quick, self.slow) > limit - _RECOVERY
        self.raised = self.raised_by is not None
        return self.raised != was_raised


def _share_counted(fact: Labelled, config: ModelConfig) -> float:
    """A threshold that follows late labels up to doubles the variance of misses, so they count half."""
    return 0.5 if fact.served.controller and config.adapt != "frozen" else 1.0
