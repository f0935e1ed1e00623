"""Converts an Arrow batch to rows, with the values that JSON would have carried."""

import math
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa
from pyarrow import types

from monitor.adapters.readers.columns import Columns
from monitor.formats.errors import Refusal
from monitor.formats.wire import Fields, as_name, parse_object, spell

_LISTS = (
    pa.ListArray,
    pa.LargeListArray,
    pa.FixedSizeListArray,
    pa.ListViewArray,
    pa.LargeListViewArray,
)


def batch_rows(batch: pa.RecordBatch, optional: Collection[str]) -> Iterator[Fields | Refusal]:
    """Columns are named as in CSV, and a null or a NaN is an empty cell."""
    names = batch.schema.names
    columns = Columns(names, "the table", optional)
    for cells in zip(*map(_values, batch.columns), strict=True):
        try:
            # A row has the limits that it would have as JSON.
            parse_object(msgspec.json.encode(dict(zip(names, cells, strict=True))))
            yield columns.fields(cells)
        except Refusal as refusal:
            yield refusal


def _values(array: pa.Array) -> list[Any]:
    kind = array.type
    if types.is_dictionary(kind):
        return _values(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return [each and str(each) for each in array.to_pylist()]
        return _values(array.storage)
    if types.is_struct(kind) or isinstance(array, _LISTS):
        nested = _structs(array) if types.is_struct(kind) else _lists(array)
        return [each if valid else None for each, valid in zip(nested, _valid(array), strict=True)]
    if types.is_floating(kind):
        numbers = array.cast(pa.float64()).to_pylist()
        return [None if each is None or math.isnan(each) else spell(each) for each in numbers]
    if types.is_decimal(kind):
        number = float if kind.scale > 0 else int
        return [None if each is None else number(each) for each in array.to_pylist()]
    if types.is_timestamp(kind):  # Arrow holds the instant in UTC, whatever zone it shows.
        array = array.cast(pa.timestamp(kind.unit))
    if types.is_temporal(kind):
        array = array.cast(pa.string())
    # Some writers store text as bytes. Other bytes, such as an image, must not spoil their row.
    return [
        each.decode(errors="backslashreplace") if type(each) is bytes else each
        for each in array.to_pylist()
    ]


def _valid(array: pa.Array) -> list[bool]:
    return list(array.is_valid().to_pylist())


def _structs(array: pa.StructArray) -> list[Fields]:
    """A struct has the keys of all rows, so a null is a key that this row lacks."""
    rows: list[Fields] = [{} for _ in range(len(array))]
    for field, child in zip(array.type, array.flatten(), strict=True):
        name = field.name
        for row, value, valid in zip(rows, _values(child), _valid(child), strict=True):
            if valid:
                row[name] = value
    return rows


def _lists(array: pa.Array) -> list[Any]:
    if not types.is_map(array.type):
        items = iter(_values(array.flatten()))
        return [list(islice(items, size or 0)) for size in array.value_lengths().to_pylist()]
    array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    keys, values = map(_values, array.flatten().flatten())
    pairs = zip(map(as_name, keys), values, strict=True)
    return [dict(islice(pairs, size or 0)) for size in array.value_lengths().to_pylist()]
