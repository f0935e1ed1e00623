"""Strict JSON, in which infinite values are spelled as strings."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import accumulate
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.records import schema_id_of

T = TypeVar("T")

Fields = dict[str, Any]
# The bounds also keep NaN out.
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Spelled = Finite | Literal["Infinity", "-Infinity"]

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_decode_batch: Callable[[bytes], Fields | list[Any]] = msgspec.json.Decoder(
    dict[str, Any] | list[Any]
).decode
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_AS_IS = frozenset((str, int, bool, type(None)))


def spell(number: float) -> Spelled:
    """The JSON form of a number. `float` is the inverse."""
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    return number


def plain(value: Any) -> Any:
    """A Python value as JSON would carry it: arrays as lists, keys as text, infinities spelled."""
    if type(value) in _AS_IS:
        return value
    if isinstance(value, float):
        return spell(float(value))
    if isinstance(value, dict | Mapping):
        return {
            key if type(key) is str else as_name(plain(key)): plain(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(
        value, datetime
    ):  # pandas' Timestamp is one, and so is NaT, which equals nothing.
        return value.isoformat().replace("+00:00", "Z") if value == value else None
    if type(value).__name__ == "NAType":
        return None
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return plain(msgspec.to_builtins(value))


def as_name(value: str | float) -> str:
    """One spelling for a name that may come as a number: 1, 1.0 and "1" are all "1"."""
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def dumps(value: Any) -> bytes:
    return msgspec.json.encode(plain(value))


def parse_object(raw: bytes | None) -> Fields:
    return _parse(raw, _decode_object)


def parse_batch(raw: bytes | None) -> Fields | list[Any]:
    return _parse(raw, _decode_batch)


def parse_any(raw: bytes) -> Any:
    return _parse(raw, msgspec.json.decode)


def _parse(raw: bytes | None, decode: Callable[[bytes], T]) -> T:
    if raw is None:
        raise Refusal(Reason.TOMBSTONE, "the record has no value")
    if raw[:1] == b"\0" and (schema_id := schema_id_of(raw)):
        raise Refusal(
            Reason.INVALID_JSON,
            f"the record is not JSON, but seems to be in Schema Registry's format, with schema "
            f"{schema_id}: set `schema_registry.url` in the config",
        )
    if len(raw) > limits.RECORD_BYTES:
        raise Refusal(Reason.TOO_LARGE, f"the record is over {limits.RECORD_BYTES:,} bytes")
    if raw.count(b"{") + raw.count(b"[") > limits.NESTING and _depth(raw) > limits.NESTING:
        raise Refusal(Reason.TOO_LARGE, f"the record nests over {limits.NESTING} levels deep")
    try:
        return decode(raw)
    except UnicodeDecodeError:
        raise Refusal(Reason.INVALID_JSON, "the record is not UTF-8") from None
    except ValueError as error:
        hint = ""
        if re.search(rb"[:,\[]\s*(NaN|-?Infinity)", raw):
            hint = '; JSON has no bare NaN or Infinity: write "Infinity" or "-Infinity" in quotes'
        raise Refusal(Reason.INVALID_JSON, f"{error}{hint}") from None


def validate(fields: Any, shape: type[T], reason: Reason) -> T:
    try:
        return msgspec.convert(fields, shape)
    except (ValueError, OverflowError) as error:
        detail = str(error).replace("`$.", "`")
        detail = re.sub(r"`float` [<>]= -?1\.797\S+", "a finite number", detail)
        raise Refusal(reason, detail) from None


def _depth(raw: bytes) -> int:
    brackets = _STRING.sub(b"", raw).translate(None, _NOT_BRACKETS)
    return max(accumulate(1 if byte in b"[{" else -1 for byte in brackets), default=0)
