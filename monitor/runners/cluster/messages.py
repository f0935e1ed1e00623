"""The messages that the cluster's stages send each other.

Items are batched, since a Kafka record costs far more than an item does.
"""

from collections.abc import Iterator
from typing import Generic, TypeVar
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from monitor.core.entries import Label, Row
from monitor.core.facts import Fact, Predicted
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.unused import Loss
from monitor.core.migrations import FORMAT, upgrade_items
from monitor.core.packing import pack
from monitor.formats.errors import Failure

T = TypeVar("T")

_MESSAGE_BYTES = 256 << 10


class NewPrediction(Struct, tag=10, array_like=True, gc=False):
    """A parsed prediction, for the shard that owns its id."""

    id: str
    row: Row
    fact: Predicted


class NewLabel(Struct, tag=11, array_like=True, gc=False):
    """A parsed label, for the shard that owns its id."""

    id: str
    label: Label


class Unjoined(Struct, tag=12, array_like=True):
    """Counts of refused, skipped and lost records. The first stage has no state to keep them in."""

    totals: IngestTotals


class Progress(Struct, tag=13, array_like=True):
    """A watermark for one shard: everything that the inputs held at `time` precedes this item."""

    shard: int
    time: float


ForShard = NewPrediction | NewLabel | Loss | Unjoined | Progress
ForModel = Fact | Progress


class _Message(Struct, Generic[T], array_like=True):
    """The value of one Kafka record: a format version, and a batch of items."""

    format: int
    items: T


_decode_message = msgspec.msgpack.Decoder(_Message[Raw]).decode
_decode_for_shard = msgspec.msgpack.Decoder(list[ForShard]).decode
_decode_for_model = msgspec.msgpack.Decoder(list[ForModel]).decode


def partition_of(key: str, partitions: int) -> int:
    return crc32(key.encode()) % partitions


def wrap(items: list[ForShard] | list[ForModel]) -> Iterator[bytes]:
    """Encode items, in order, as one or more messages of bounded size."""
    message = pack(_Message(FORMAT, items))
    if len(message) <= _MESSAGE_BYTES or len(items) == 1:
        yield message
        return
    step = max(len(items) * _MESSAGE_BYTES // len(message) // 2, 1)
    for at in range(0, len(items), step):
        yield from wrap(items[at : at + step])


def for_shard(message: bytes) -> list[ForShard]:
    items: list[ForShard] = _decode_for_shard(_items(message))
    return items


def for_model(message: bytes) -> list[ForModel]:
    items: list[ForModel] = _decode_for_model(_items(message))
    return items


def refuse_newer(stored: int) -> None:
    if stored > FORMAT:
        raise Failure(
            f"the cluster's topics hold format {stored}, and this release reads {FORMAT}. "
            "They are untouched: run the newer release"
        )


def _items(message: bytes) -> bytes | Raw:
    opened = _decode_message(message)
    refuse_newer(opened.format)
    return upgrade_items(opened.items, opened.format)
