"""Avro is checked against fastavro's writer, and Protobuf against Google's."""

import io
import json
import math
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from uuid import UUID

import fastavro
import pytest
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.adapters.registry.client import Schema
from monitor.adapters.registry.descriptors import message_types
from monitor.adapters.registry.to_json import to_json
from monitor.formats.errors import Refusal
from monitor.formats.wire import parse_object
from tests.support.serializers import record

PREFIX = b"\0\0\0\0\x07"


def avro(schema, **references):
    texts = {name: json.dumps(each) for name, each in references.items()}
    return to_json(7, Schema("AVRO", json.dumps(schema), texts))


def written(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return PREFIX + out.getvalue()


def array(items):
    return {"type": "array", "items": items}


def logical(name, kind, /, **more):
    return {"type": kind, "logicalType": name, **more}


AVRO_CASES = [
    ("float", 0.9, 0.9),
    ("long", -(2**63), -(2**63)),
    ("bytes", b"\xff", "/w=="),
    ("boolean", True, True),
    (array("double"), [0.5, math.inf, math.nan], [0.5, "Infinity", "NaN"]),
    (["null", "string", record("a.In", n="int")], {"n": 1}, {"n": 1}),
    (["null", "a.In"], None, None),
    ({"type": "enum", "name": "E", "symbols": ["x", "y"]}, "y", "y"),
    ({"type": "map", "values": array("int")}, {"é": [1]}, {"é": [1]}),
    (logical("timestamp-millis", "long"), datetime(2026, 1, 1, tzinfo=UTC), 1767225600000),
    (logical("date", "int"), date(2026, 1, 1), "2026-01-01"),
    (logical("date", "int"), 2**31 - 1, 2**31 - 1),
    (logical("decimal", "bytes", precision=5, scale=2), Decimal("-1.25"), -1.25),
    (logical("decimal", "fixed", name="D", size=9, precision=20), Decimal(2**60 + 1), 2**60 + 1),
    (logical("uuid", "fixed", name="U", size=16), UUID(int=1).bytes, str(UUID(int=1))),
    (array("All"), [], []),
]
AVRO = record("All", **{f"f{n}": case[0] for n, case in enumerate(AVRO_CASES)})
AVRO_RECORD = written(AVRO, {f"f{n}": case[1] for n, case in enumerate(AVRO_CASES)})
WIDE = " ".join(f"string f{n} = {n};" for n in range(1, 1001))
PROTO = Schema(
    "PROTOBUF",
    """syntax = "proto3"; package p;
    import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
    import "google/protobuf/struct.proto"; import "google/protobuf/duration.proto";
    import "google/type/date.proto"; import "confluent/type/decimal.proto"; import "a/other.proto";
    message All {
      enum E { X = 0; Y = 1; }
      int64 request_id = 1; float small = 2; E e = 3; repeated double list = 4;
      map<int32, Other> by_number = 5; oneof either { string a = 6; int32 b = 7; }
      optional bool maybe = 8; google.protobuf.Timestamp at = 9; google.protobuf.Int32Value n = 10;
      google.protobuf.Struct free = 11; google.protobuf.Duration took = 12;
      google.type.Date day = 13; confluent.type.Decimal price = 14; All next = 15;
      message Inner { bool inner = 1; }
    }
    message Java {
      repeated MEntry m = 1;
      message MEntry { option map_entry = true; string key = 1; int32 value = 2; }
    }
    message Many { repeated Wide wide = 1; }
    message Wide { """
    + WIDE
    + " }",
    {"a/other.proto": 'syntax = "proto2"; message Other { optional int32 v = 1 [default = 3]; }'},
)
SAME = {
    "request_id": 2**60 + 1,
    "small": 0.9,
    "e": "Y",
    "list": [0.5, "-Infinity"],
    "b": 0,
    "at": "2026-01-01T00:00:00.250000Z",
    "n": 0,
    "free": {"a": [1, None, {"b": "c"}]},
}
DEFAULTS = {"request_id": 0, "small": 0, "e": "X", "list": [], "by_number": {}}


@cache
def protobuf():
    """The reader, the first message's descriptor, and a record of it."""
    descriptor = message_types(PROTO)[0]
    others = {
        "by_number": {"1": {}},
        "took": "1.5s",
        "day": {"year": 2026, "month": 1, "day": 2},
        "price": {"value": "gw==", "scale": 2},
        "next": {},
    }
    message = ParseDict(SAME | others, GetMessageClass(descriptor)())
    return to_json(7, PROTO), descriptor, PREFIX + b"\0" + message.SerializeToString()


def refusal_of(read, payload):
    with pytest.raises(Refusal) as caught:
        parse_object(read(PREFIX + payload))
    return f"{caught.value.reason}: {caught.value}"


def test_avro_types_become_json():
    assert list(json.loads(avro(AVRO)(AVRO_RECORD)).values()) == [case[2] for case in AVRO_CASES]


def test_avro_references_and_blocks_with_sizes_are_read():
    read = avro(record("b.Out", inner="a.In"), inner=record("a.In", list=array("int")))
    assert read(PREFIX + b"\x03\x04\x02\x04\x02\x06\0") == b'{"inner":{"list":[1,2,3]}}'


def test_a_union_of_referred_records_is_read():
    read = avro(["A", "B"], a=record("A", a="int"), b=record("B", b="int"))
    assert read(PREFIX + b"\x02\x02") == b'{"b":1}'


def test_protobuf_types_become_json():
    read, _, raw = protobuf()
    assert json.loads(read(raw)) == SAME | {
        "by_number": {"1": {"v": 3}},
        "took": 1.5,
        "day": "2026-01-02",
        "price": -1.25,
        "next": DEFAULTS,
    }


def test_message_indexes_pick_the_type():
    read = protobuf()[0]
    assert read(PREFIX + b"\x02\x02" + b"\n\x05\n\x01k\x10\x01") == b'{"m":{"k":1}}'
    for with_or_without_the_maps_entry in (b"\x04\0\x02", b"\x04\0\0"):
        assert read(PREFIX + with_or_without_the_maps_entry) == b'{"inner":false}'
    assert "no message at the indexes [9]" in refusal_of(read, b"\x02\x12")


def test_a_descriptor_is_read_as_its_text_is():
    read, descriptor, raw = protobuf()
    own, other = descriptor.file, descriptor.file.dependencies[-1]
    texts = [b64encode(file.serialized_pb).decode() for file in (own, other)]
    assert to_json(7, Schema("PROTOBUF", texts[0], {other.name: texts[1]}))(raw) == read(raw)


def test_a_small_record_cannot_become_a_huge_or_a_deep_one():
    nulls = avro(record("R", list=array("null")))
    assert "decode to over" in refusal_of(nulls, written("long", 2**60)[5:] + b"\0")
    doubling = record("R0")
    for level in range(1, 40):
        doubling = record(f"R{level}", a=doubling, b=f"R{level - 1}")
    assert "decode to over" in refusal_of(avro(doubling), b"")
    chain = avro(record("R", next=["null", "R"]))
    assert parse_object(chain(PREFIX + b"\x02" * 63 + b"\0"))
    for levels in (64, 1_000_000):
        assert "nests over 64" in refusal_of(chain, b"\x02" * levels + b"\0")
    assert "decode to over" in refusal_of(protobuf()[0], b"\x02\x04" + b"\n\0" * 100)


def test_a_protobuf_record_is_sized_before_it_is_parsed():
    # The parser would have refused the last byte as undecodable.
    assert refusal_of(protobuf()[0], b"\x02\x04" + b"\n\0" * 10_000 + b"\x07").startswith(
        "too_large"
    )
    read, _, raw = protobuf()
    unknown_field = b"\xa2\x06\x80\x80\x01" + b"x" * 2**14
    assert read(raw + unknown_field) == read(raw)


def test_the_limit_on_size_is_that_of_the_json():
    schema = record("R", text="string")
    assert refusal_of(avro(schema), written(schema, {"text": "\x01" * 2**20})[5:]).startswith(
        "too_large"
    )


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "ends too soon"),
        (b"\x01", "number -1 of 2"),
        (b"\x02\x10a", "runs past its end"),
        (b"\x02\x02\xff", "utf-8"),
        (b"\0\0", "left over"),
        (b"\xff" * 20, "over ten bytes"),
    ],
)
def test_bad_avro_names_its_cause(payload, cause):
    refusal = refusal_of(avro(record("R", text=["null", "string"])), payload)
    assert refusal.startswith("undecodable: the bytes do not fit the Avro schema 7")
    assert cause in refusal


EDGES = st.sampled_from(
    [b"\xff" * 9 + b"\x01", b"\xfe\xff\xff\xff\x0f", b"\x0b" * 300, b"\xff\x7f"]
)
EDIT = st.tuples(st.integers(0, 250), st.integers(0, 4), st.binary(max_size=4) | EDGES)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["avro", "protobuf", "sized protobuf"])
def test_whatever_the_bytes_only_a_refusal_comes_out(encoding):
    read, raw = (avro(AVRO), AVRO_RECORD) if encoding == "avro" else protobuf()[::2]
    if encoding == "sized protobuf":
        raw += b"\xa2\x06\x80\x80\x01" + b"x" * 2**14

    @settings(max_examples=400)
    @given(st.lists(EDIT, min_size=1, max_size=3))
    def fuzz(edits):
        payload = bytearray(raw[5:])
        for at, cut, put in edits:
            at %= len(payload) + 1
            payload[at : at + cut] = put
        with suppress(Refusal):
            json.loads(read(PREFIX + payload), parse_constant=pytest.fail)

    fuzz()
