"""Sizes a Protobuf record before the library parses it.

The library sets aside room for every field of every message, so a few megabytes of empty messages of
a wide type would take gigabytes.
"""

from typing import Any

from monitor.adapters.registry.decoding import Cursor

_VARINT, _LENGTH, _START_GROUP, _END_GROUP = 0, 2, 3, 4
_FIXED_BYTES = {1: 8, 5: 4}


def spend_on_fields(cursor: Cursor, message_type: Any, end: int, depth: int = 0) -> None:
    """Spend a byte on each declared field of the message at the cursor, and of all within it."""
    fields = message_type.fields_by_number if message_type else {}
    # A `Struct` takes up to three messages for one level of JSON.
    cursor.spend(len(fields), depth // 3)
    while cursor.at < end:
        number, wire_type = divmod(cursor.varint(), 8)
        inner = fields[number].message_type if number in fields else None
        if wire_type == _VARINT:
            cursor.varint()
        elif wire_type == _LENGTH:
            size = cursor.varint()
            stop = cursor.at + size
            if inner:
                spend_on_fields(cursor, inner, stop, depth + 1)
            cursor.at = max(stop, cursor.at)
        elif wire_type == _START_GROUP:
            spend_on_fields(cursor, inner, end, depth + 1)
        elif wire_type == _END_GROUP:
            return
        elif wire_type in _FIXED_BYTES:
            cursor.at += _FIXED_BYTES[wire_type]
        else:
            raise ValueError(f"it has a field of wire type {wire_type}")
