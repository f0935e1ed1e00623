"""Reads the records of a Kafka batch, as kafka.apache.org/documentation/#recordbatch lays them out.

kafka-python's own reader takes five times as long, stops for good at a header whose name is not
UTF-8, and decompresses without a bound.
"""

import gzip
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint
from msgspec import Struct

from monitor.formats import limits

_DECOMPRESSORS: dict[int, Callable[[BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    # Snappy expands little, so it needs no stream.
    DefaultRecordBatch.CODEC_SNAPPY: lambda raw: BytesIO(snappy_decode(raw.read())),
    DefaultRecordBatch.CODEC_ZSTD: lambda raw: zstandard.ZstdDecompressor().stream_reader(
        raw, read_across_frames=True
    ),
}


class FetchedRecord(Struct, gc=False):
    """A record, with its decompressed size in bytes."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    size: int


def records_of(batch: Any, body: bytes, topic: str, partition: int) -> Iterator[FetchedRecord]:
    """`batch` gives the fields of the batch's header, and `body` is all that follows it."""
    if batch.compression_type:
        with _DECOMPRESSORS[batch.compression_type](BytesIO(body)) as stream:
            plain = BytesIO()
            while plain.tell() <= limits.BATCH_BYTES and (chunk := stream.read(1 << 20)):
                plain.write(chunk)
        if plain.tell() > limits.BATCH_BYTES:
            return _too_large(batch, topic, partition)
        body = plain.getvalue()
    return _decoded(batch, body, topic, partition)


def _decoded(batch: Any, body: bytes, topic: str, partition: int) -> Iterator[FetchedRecord]:
    has_own_times = batch.timestamp_type == batch.CREATE_TIME
    first_time = batch.first_timestamp if has_own_times else batch.max_timestamp
    first_offset, at = batch.base_offset, 0
    for _ in range(batch.records_count):
        size, at = decode_varint(body, at)
        end = at + size
        delay, at = decode_varint(body, at + 1)  # After a byte of attributes, which is unused.
        number, at = decode_varint(body, at)
        key, at = _bytes_at(body, at)
        value, at = _bytes_at(body, at)
        count, at = decode_varint(body, at)
        headers: list[tuple[str, bytes | None]] = []
        while len(headers) < count:
            name, at = _bytes_at(body, at)
            content, at = _bytes_at(body, at)
            headers.append(((name or b"").decode(errors="backslashreplace"), content))
        if at != end:
            raise CorruptRecordError(
                f"the record at offset {first_offset + number} has a wrong size"
            )
        time = first_time + delay * has_own_times
        yield FetchedRecord(
            topic, partition, first_offset + number, time, key, value, headers, size
        )


def _bytes_at(body: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = decode_varint(body, at)
    return (None, at) if length < 0 else (body[at : at + length], at + length)


def _too_large(batch: Any, topic: str, partition: int) -> Iterator[FetchedRecord]:
    """Stand-ins for its records, with a value that is refused for its size."""
    value = b"a batch too large to decompress".ljust(limits.RECORD_BYTES + 1)
    for offset in range(batch.next_offset - batch.records_count, batch.next_offset):
        yield FetchedRecord(topic, partition, offset, batch.max_timestamp, None, value, [], 0)
