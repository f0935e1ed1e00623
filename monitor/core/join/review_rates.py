"""The chance that a prediction is picked for review, so that `review.per_day` is spent.

A rate follows from the predictions so far and from nothing else, so a pick is independent of its
outcome, and 1 / rate is its exact weight. Traffic is a count that fades over a day. A rate in inverse
proportion to such a count spends the budget exactly over any span that ends as busy as it began.
"""

import math

from msgspec import Struct, field

from monitor.formats.events import OVERFLOW

_DAY = 86_400.0
_LEAST_SPAN = 600.0
"""The first traffic is taken as spread over at least this long, which bounds the first picks."""
_REFRESH_GROWTH = 0.01
_FORGOTTEN = 0.01
# In days of budget. As the credit falls below the reserve, so do the rates, to a quarter.
_RESERVE, _LEAST_THROTTLE = 0.25, 0.25


class ReviewRates(Struct):
    """One model's traffic by group, and the rates that follow from it."""

    first: float
    refreshed_at: float
    traffic: dict[str, float] = field(default_factory=dict)
    due_in: float = 0.0
    """Predictions until `scale` is worked out again."""
    scale: float = 0.0
    """A group's rate is this over the root of its traffic."""
    credit: float = 0.5
    """Days of budget not yet spent, from 0 to 1. It limits what a surge of traffic costs."""

    def next_rate(self, group: str, time: float, per_day: float, max_groups: int) -> float:
        """Count one more prediction, and give its chance."""
        if time - self.refreshed_at > _LEAST_SPAN:
            self._fade(time)
        traffic = self.traffic
        if group not in traffic:
            group = group if len(traffic) < max_groups else OVERFLOW
        traffic[group] = seen = traffic.get(group, 0.0) + 1
        self.due_in -= 1
        if self.due_in <= 0:
            self._fade(time)
            span = max(self.refreshed_at - self.first, _LEAST_SPAN)
            counts = sorted(self.traffic.values())
            self.scale = _scale(counts, per_day * -math.expm1(-span / _DAY))
            self.due_in = _REFRESH_GROWTH * sum(counts)
        throttle = min(max(self.credit / _RESERVE, _LEAST_THROTTLE), 1)
        rate = min(throttle * self.scale / math.sqrt(seen), 1.0)
        self.credit = max(self.credit - rate / per_day, 0.0)
        return rate

    def _fade(self, time: float) -> None:
        days = max(time - self.refreshed_at, 0) / _DAY
        kept = math.exp(-days)
        self.traffic = {
            group: count * kept
            for group, count in self.traffic.items()
            if count * kept > _FORGOTTEN
        }
        if not self.traffic:  # After a long pause, as at the start, a day's traffic is unknown.
            self.first = time
        self.refreshed_at, self.due_in = max(time, self.refreshed_at), 0.0
        self.credit = min(self.credit + days, 1.0)


def _scale(counts: list[float], budget: float) -> float:
    """Share a budget by the roots of these rising counts. What a group cannot use goes to the rest."""
    roots = sum(map(math.sqrt, counts))
    for count in counts:
        root = math.sqrt(count)
        if budget < root * roots:
            return budget / roots
        budget, roots = budget - count, roots - root
    return math.inf
