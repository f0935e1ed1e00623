"""Counts of the records that never reached the join. They are stored."""

from collections import Counter

from msgspec import Struct, field

from monitor.formats.errors import Refusal
from monitor.formats.events import rfc3339
from monitor.formats.summary import RecentRefusal

_REFUSALS_KEPT = 20
_KEPT_FOR_EACH_REASON = 3


class IngestTotals(Struct):
    """Records refused by reason, skipped by every input, or deleted before they were read."""

    rejected: dict[str, int] = field(default_factory=dict)
    recent: list[RecentRefusal] = field(default_factory=list)
    lost_offsets: int = 0
    skipped: int = 0

    def count_refusal(self, refusal: Refusal, origin: str, now: float) -> None:
        reason = refusal.reason.value
        self.rejected[reason] = self.rejected.get(reason, 0) + 1
        self.recent.append(RecentRefusal(rfc3339(now), reason, origin, str(refusal)))
        self._trim()

    def add(self, other: "IngestTotals", sign: int = 1) -> None:
        for reason, count in other.rejected.items():
            self.rejected[reason] = self.rejected.get(reason, 0) + sign * count
        self.recent = sorted(self.recent + other.recent, key=lambda each: each.at)
        self._trim()
        self.lost_offsets += sign * other.lost_offsets
        self.skipped += sign * other.skipped

    def _trim(self) -> None:
        """Keep the latest examples, and a few of each reason, however noisy another one is."""
        older = self.recent[:-_REFUSALS_KEPT]
        counts = Counter(each.reason for each in self.recent)
        kept = []
        for each in older:
            if counts[each.reason] <= _KEPT_FOR_EACH_REASON:
                kept.append(each)
            counts[each.reason] -= 1
        self.recent[: len(older)] = kept
