"""The order in which pages list things: worst first."""

from collections import Counter

from monitor.core.ingest.totals import IngestTotals, RecentRefusal
from monitor.formats.wire import Fields
from monitor.reporting.verdict import Verdict, severity

_EXAMPLES_FOR_EACH_REASON = 3


def urgency(stream: Fields) -> tuple[int, float]:
    """A sort key: the verdict, and then how far recent coverage is under the target.

    Unless the stream is broken, that is the top of the interval, so that a few unlucky labels do
    not put it first.
    """
    rank = severity(stream["verdict"])
    if stream["recent_interval"] is None:
        return rank, 1.0
    is_broken = stream["verdict"] == Verdict.BROKEN
    coverage = stream["recent_coverage"] if is_broken else stream["recent_interval"][1]
    return rank, coverage - stream["target_coverage"]


def refusals_by_reason(totals: IngestTotals) -> list[tuple[str, int, list[RecentRefusal]]]:
    """Each reason with its count and its latest examples, the commonest first."""
    newest_first = totals.recent[::-1]
    return [
        (reason, count, [e for e in newest_first if e.reason == reason][:_EXAMPLES_FOR_EACH_REASON])
        for reason, count in Counter(totals.rejected).most_common()
        if count
    ]
