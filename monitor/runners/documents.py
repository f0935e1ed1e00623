"""Fits each thresholds document to Kafka's limit on a record, for `run` and `cluster` alike."""

import logging

import lz4.frame

from monitor.adapters.logs import ProblemLog
from monitor.formats import limits, pieces

log = logging.getLogger(__name__)

RECORD_BYTES = 1_000_000
"""A little under a broker's default limit, which is on compressed bytes."""
MOST_COMPRESSED_BYTES = 4 << 20
"""A document up to this size goes whole if compression makes it fit."""


class DocumentRecords:
    """A document goes whole where it can, which is the least work for a client, and else in pieces."""

    def __init__(self, record_bytes: int | None) -> None:
        """`record_bytes` is a limit that the user has raised."""
        self._limit = max(record_bytes or 0, RECORD_BYTES)
        self._problems = ProblemLog(log)
        self.failures = 0

    def is_too_large(self, model: str, document: bytes) -> bool:
        """No client would take it. That model alone is then not published."""
        if len(document) > limits.THRESHOLDS_BYTES:
            self.failures += 1
            self._problems.report(
                f"the thresholds of {model!r} are over {limits.THRESHOLDS_BYTES:,} bytes, and are not "
                "published; lower its `max_groups` or `max_versions`"
            )
        return len(document) > limits.THRESHOLDS_BYTES

    def of(self, model: str, document: bytes) -> list[tuple[bytes, bytes]]:
        """Keys and values, for a producer that compresses with LZ4."""
        size = len(document)
        if size <= self._limit or (
            size <= MOST_COMPRESSED_BYTES and len(lz4.frame.compress(document)) <= 0.9 * self._limit
        ):
            return [(model.encode(), document)]
        return [] if self.is_too_large(model, document) else pieces.split(model, document)
