"""Our reader of record batches gives what kafka-python's gives, from batches that it builds."""

import struct

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import IsolationLevel, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from monitor.adapters.kafka.private import _PartitionRecords

FIELDS = ("topic", "partition", "offset", "timestamp", "key", "value", "headers")
BYTES = st.none() | st.binary(max_size=5) | st.just(b"x" * 9000)
HEADERS = st.lists(st.tuples(st.text(max_size=3), BYTES), max_size=2)
RECORDS = st.lists(st.tuples(st.integers(0, 2**45), BYTES, BYTES, HEADERS), min_size=1, max_size=4)


def log_of(batches, codec=0, magic=2):
    raw, offset = b"", 0
    for records in batches:
        builder = MemoryRecordsBuilder(magic, codec, 1 << 20)
        for record in records:
            builder.append(*record)
        builder.close()
        raw += offset.to_bytes(8) + builder.buffer()[8:]
        offset += len(records)
    return raw


def read(reader, raw, start=0, **options):
    """Each record, with where a fetch would resume after it."""
    part, found = reader(start, TopicPartition("t", 3), MemoryRecords(raw), **options), []
    while part:
        for record in part.take(1):
            found.append([*(getattr(record, name) for name in FIELDS), part.next_fetch_offset])
    return found, part.next_fetch_offset


@pytest.mark.slow
@given(st.lists(RECORDS, min_size=1, max_size=3), st.integers(0, 4), st.integers(0, 5))
def test_every_codec_from_any_offset(batches, codec, start):
    raw = log_of(batches, codec)
    assert read(_PartitionRecords, raw, start) == read(Fetcher.PartitionRecords, raw, start)


def test_a_topic_with_the_brokers_times():
    raw = bytearray(log_of([[(5, None, b"a", []), (9, None, b"b", [])]]))
    raw[22] |= 0x08
    found, _ = read(_PartitionRecords, bytes(raw), check_crcs=False)
    assert [record[3] for record in found] == [9, 9]


def test_the_format_before_kafka_0_11():
    raw = log_of([[(5, b"k", b"a", []), (9, None, b"b", [])]], magic=1)
    assert read(_PartitionRecords, raw) == read(Fetcher.PartitionRecords, raw)


def test_a_damaged_batch_is_an_error():
    raw = log_of([[(5, None, b"value", [])]]).replace(b"value", b"valve")
    with pytest.raises(CorruptRecordError):
        read(_PartitionRecords, raw)


@pytest.mark.parametrize("codec", [0, 1])
def test_the_oldest_format_has_kafkas_mark_for_no_timestamp(codec):
    found, _ = read(_PartitionRecords, log_of([[(None, None, b"a", [])]], codec, magic=0))
    assert [(record[3], record[5]) for record in found] == [(-1, b"a")]


def emptied(offset, attributes):
    """The header that compaction keeps of a producer's last batch."""
    rest = struct.pack(">hiqqqhii", attributes, 0, -1, 5, 7, 0, -1, 0)
    return struct.pack(">qiibI", offset, 9 + len(rest), 0, 2, crc32c(rest)) + rest


@pytest.mark.parametrize("attributes", [0x30, 0x10], ids=["a marker", "a transaction's records"])
def test_a_batch_that_compaction_has_emptied_is_passed(attributes):
    committed = {"isolation_level": IsolationLevel.READ_COMMITTED}
    after = (1).to_bytes(8) + log_of([[(5, None, b"a", [])]])[8:]
    found, resume_at = read(_PartitionRecords, emptied(0, attributes) + after, **committed)
    assert ([record[5] for record in found], resume_at) == ([b"a"], 2)
    assert read(_PartitionRecords, emptied(0, attributes), **committed) == ([], 1)
