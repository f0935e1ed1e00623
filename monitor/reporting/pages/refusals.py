"""The refused records that a page shows."""

from collections import Counter

from monitor.core.ingest.totals import IngestTotals
from monitor.formats.summary import RecentRefusal

_EXAMPLES_FOR_EACH_REASON = 3


def refusals_by_reason(totals: IngestTotals) -> list[tuple[str, int, list[RecentRefusal]]]:
    """Each reason with its count and its latest examples, the commonest first."""
    newest_first = totals.recent[::-1]
    return [
        (reason, count, [e for e in newest_first if e.reason == reason][:_EXAMPLES_FOR_EACH_REASON])
        for reason, count in Counter(totals.rejected).most_common()
        if count
    ]
