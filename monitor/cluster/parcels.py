"""What the stages send each other. A Kafka record carries many items, since each costs far more."""

from collections.abc import Iterator
from typing import Generic, TypeVar
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from monitor.entries import Label, Row
from monitor.errors import Failure
from monitor.facts import Fact, Predicted
from monitor.packing import pack
from monitor.view import IntakeTotals

T = TypeVar("T")

FORMAT = 1
"""Of parcels, and of the state behind each partition."""

_PARCEL_BYTES = 256 << 10


class NewPrediction(Struct, tag=10, array_like=True, gc=False):
    id: str
    row: Row
    fact: Predicted


class NewLabel(Struct, tag=11, array_like=True, gc=False):
    id: str
    label: Label


class Unjoined(Struct, tag=12, array_like=True):
    """What was refused, skipped or lost. The first stage has no state in which to count it."""

    totals: IntakeTotals


class Progress(Struct, tag=13, array_like=True):
    """All that the inputs held at this time comes before it, on its way through this shard."""

    shard: int
    time: float


ForShard = NewPrediction | NewLabel | Unjoined | Progress
ForModel = Fact | Progress


class _Parcel(Struct, Generic[T], array_like=True):
    format: int
    items: T


_decode_parcel = msgspec.msgpack.Decoder(_Parcel[Raw]).decode
_decode_for_shard = msgspec.msgpack.Decoder(list[ForShard]).decode
_decode_for_model = msgspec.msgpack.Decoder(list[ForModel]).decode


def partition_of(key: str, partitions: int) -> int:
    return crc32(key.encode()) % partitions


def wrap(items: list[ForShard] | list[ForModel]) -> Iterator[bytes]:
    parcel = pack(_Parcel(FORMAT, items))
    if len(parcel) <= _PARCEL_BYTES or len(items) == 1:
        yield parcel
        return
    step = max(len(items) * _PARCEL_BYTES // len(parcel) // 2, 1)
    for at in range(0, len(items), step):
        yield from wrap(items[at : at + step])


def for_shard(parcel: bytes) -> list[ForShard]:
    items: list[ForShard] = _decode_for_shard(_items(parcel))
    return items


def for_model(parcel: bytes) -> list[ForModel]:
    items: list[ForModel] = _decode_for_model(_items(parcel))
    return items


def refuse_newer(stored: int) -> None:
    if stored > FORMAT:
        raise Failure(
            f"the cluster's topics hold format {stored}, and this release reads {FORMAT}. "
            "They are untouched: run the newer release"
        )


def _items(parcel: bytes) -> Raw:
    opened = _decode_parcel(parcel)
    refuse_newer(opened.format)
    return opened.items
