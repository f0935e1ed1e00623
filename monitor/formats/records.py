"""What the core needs of a record, whichever library or file it comes from."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

PREFIX_BYTES = 5
"""Schema Registry's wire format starts with a zero byte, and a schema's id in four more."""

ToJson = Callable[[bytes], bytes]
"""Turns a key or a value in that format into JSON, with no I/O. Raises `Refusal`."""


class Content(Protocol):
    """A record's topic and payload, which is all that a mapping reads."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Record(Content, Protocol):
    """A record with its position, and its timestamp in milliseconds."""

    partition: int
    offset: int
    timestamp: int


class Encoded(Struct, gc=False):
    """A record in Schema Registry's wire format, as it came, with the means to read it."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    key_to_json: ToJson | None
    value_to_json: ToJson | None


def schema_id_of(raw: bytes | None) -> int | None:
    """None unless the bytes are in the wire format, whose ids are positive 32-bit integers."""
    if raw and raw[0] == 0 and len(raw) >= PREFIX_BYTES and raw[1] < 0x80:
        return int.from_bytes(raw[1:PREFIX_BYTES]) or None
    return None


def json_value(record: Content) -> bytes | None:
    """Raises `Refusal`."""
    if isinstance(record, Encoded) and record.value_to_json and record.value:
        return record.value_to_json(record.value)
    return record.value


def json_key(record: Content) -> bytes | None:
    """None unless the key has a schema. Raises `Refusal`."""
    if isinstance(record, Encoded) and record.key_to_json and record.key:
        return record.key_to_json(record.key)
    return None
