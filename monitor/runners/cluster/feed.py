"""Reads a worker's partitions of the inputs, with the reader of `run`.

Quix's consumer would decompress a whole fetch at once, so nothing would bound its memory.
"""

import logging
import queue
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from monitor.adapters.batch import Batch, Offsets, TopicOffsets
from monitor.adapters.kafka.broker import Broker, Partition
from monitor.adapters.kafka.reader import MADE_AGAIN, UNKNOWN, Reader
from monitor.formats.records import Record

log = logging.getLogger(__name__)

Attach = Callable[[Record], Record | None]
"""Gives None for a record that must wait for its schema."""

_RETRY_SECONDS = 1.0
_PAUSE_SECONDS = 0.05


class Fed(NamedTuple):
    """Records, and what must be committed with them."""

    records: list[Record]
    moved: dict[Partition, int]
    """The next offset of each partition that has records, or for which it changed."""
    lost: int


class Feed:
    """Its thread reads at most two batches ahead. It lasts for one assignment of partitions."""

    def __init__(
        self,
        connect: Callable[[], Broker],
        committed: Mapping[Partition, int],
        topic_ids: Mapping[str, str],
        attach: Attach | None,
        clock: Callable[[], float],
    ) -> None:
        """A `committed` offset is negative if the group has none."""
        self._read = {place: max(offset, UNKNOWN) for place, offset in committed.items()}
        self._fed = dict(self._read)
        offsets = _by_topic(self._read, topic_ids)
        self._reader = Reader(connect, list(offsets), clock, offsets, only=frozenset(committed))
        self._attach = attach
        self._held: list[Record] = []
        self._batches: queue.Queue[Batch | Exception] = queue.Queue(1)
        self._closed = threading.Event()
        threading.Thread(target=self._keep_reading, daemon=True).start()

    def take(self, seconds: float) -> Fed:
        """Waits this long at most for a batch."""
        try:
            batch = self._batches.get(timeout=seconds)
        except queue.Empty:
            batch = Batch()
        if isinstance(batch, Exception):
            raise batch
        for topic, offsets in (batch.offsets or {}).items():
            # One worker reports a topic that was made again, from the ids in its store.
            batch.gaps = [gap for gap in batch.gaps if gap != MADE_AGAIN % topic]
            for number, offset in enumerate(offsets.next):
                if (topic, number) in self._read:
                    self._read[topic, number] = offset
        for gap in batch.gaps:
            log.error("%s", gap)
        records = batch.records
        held_at: dict[Partition, int] = {}
        if self._attach:
            records, held_at = self._with_schemas(self._held + records, self._attach)
        # A topic that was made again may be read anew up to the same offset. Quix aborts a
        # transaction that has no offset, and those records would be lost with it.
        has_records = {(record.topic, record.partition) for record in records}
        moved = {
            place: at
            for place, at in (self._read | held_at).items()
            if place in has_records or at not in (self._fed[place], UNKNOWN)
        }
        self._fed |= moved
        return Fed(records, moved, batch.lost)

    def close(self) -> None:
        self._closed.set()

    def _with_schemas(
        self, records: list[Record], attach: Attach
    ) -> tuple[list[Record], dict[Partition, int]]:
        """Those that are ready, and the offsets at which partitions wait. The others read on."""
        ready, self._held = [], []
        held_at: dict[Partition, int] = {}
        for record in records:
            place = record.topic, record.partition
            if place not in held_at and (attached := attach(record)):
                ready.append(attached)
            else:
                held_at.setdefault(place, record.offset)
                self._held.append(record)
        self._reader.held = frozenset(held_at)
        return ready, held_at

    def _keep_reading(self) -> None:
        try:
            with closing(self._reader) as reader:
                while not self._closed.is_set():
                    if (batch := reader.read()) is None:
                        self._closed.wait(_RETRY_SECONDS)
                        continue
                    self._hand_over(batch)
                    if reader.held and not batch.records:  # With all paused, a read does not wait.
                        self._closed.wait(_PAUSE_SECONDS)
        except Exception as error:
            self._hand_over(error)

    def _hand_over(self, batch: Batch | Exception) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._batches.put(batch, timeout=_RETRY_SECONDS)
                return


def _by_topic(positions: Mapping[Partition, int], topic_ids: Mapping[str, str]) -> Offsets:
    counts = {topic: number + 1 for topic, number in sorted(positions)}
    return {
        topic: TopicOffsets(
            topic_ids.get(topic, ""), [positions.get((topic, n), UNKNOWN) for n in range(count)]
        )
        for topic, count in counts.items()
    }
