"""Parquet, as pyarrow and pandas write it."""

import gzip
import math
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.adapters.readers import parquet_rows
from monitor.adapters.readers.arrow_rows import batch_rows
from monitor.adapters.readers.rows import read_rows
from monitor.formats import limits
from monitor.formats.errors import Failure, Reason
from monitor.formats.events import read_time

MOMENT = datetime(2026, 12, 25, 10, tzinfo=UTC)
ID = uuid.UUID(int=7)
SCORED = [{"label": "007", "score": 0.75}, {"label": "NA", "score": 0.25}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows"


def read(path, columns=None, **options):
    if columns:
        pq.write_table(pa.table(columns), path, **options)
    return [row.fields for row in read_rows(path)]


@pytest.mark.parametrize(
    ("name", "values", "kind", "expected"),
    [
        ("probs", [[("A", 0.5)], None, [("B", 1)]], pa.map_(pa.string(), pa.float32()),
         [{"A": 0.5}, None, {"B": 1}]),
        ("probs", [[(0, 0.5)], []], pa.map_(pa.int8(), pa.float64()), [{"0": 0.5}, {}]),
        ("probs", [{"A": 1.0}, None, {"B": 1.0}], None, [{"A": 1}, None, {"B": 1}]),
        ("probs", [{"A": math.nan, "B": 1.0}], None, [{"A": None, "B": 1}]),
        ("probs", [[0.5, 0.25], [1, 0]], pa.list_(pa.float32(), 2), [[0.5, 0.25], [1, 0]]),
        ("probs", [SCORED, None, SCORED[:1]], None, [SCORED, None, SCORED[:1]]),
        ("probs", [0.83, math.nan, 0.0, None], None, [0.83, None, 0, None]),
        ("probs", ['{"A": 0.5}'], pa.large_string(), [{"A": 0.5}]),
        ("logprobs", [[0, -math.inf], None, []], pa.large_list(pa.float64()), [[0, "-Infinity"], None, []]),
        ("similarity", [[[1.0, 0.5], [0.5, 1.0]]], None, [[[1, 0.5], [0.5, 1]]]),
        ("label", ["B", None, "A", "B"], pa.dictionary(pa.int8(), pa.string()), ["B", None, "A", "B"]),
        ("label", [False, True], None, [False, True]),
        ("correct", [0.0, 1.0, math.nan], None, [False, True, None]),
        ("value", [Decimal("0.25"), None], pa.decimal128(9, 2), [0.25, None]),
        ("id", [Decimal(10**30 + 1)], pa.decimal128(38, 0), [10**30 + 1]),
        ("id", [ID.bytes], pa.uuid(), [str(ID)]),
        ("other", [b"a", b"\xff"], None, ["a", "\\xff"]),
        ("other", [60], pa.duration("s"), ["60"]),
        ("ts", [date(2026, 12, 25)], None, ["2026-12-25"]),
    ],
)  # fmt: skip
def test_each_type_gives_what_json_would(path, monkeypatch, name, values, kind, expected):
    monkeypatch.setattr(parquet_rows, "_BATCH_ROWS", 2)
    array = pa.array(values, kind)
    assert [row.get(name) for row in read(path, {name: array})] == expected
    sliced = pa.record_batch({name: array}).slice(1)
    assert [row.get(name) for row in batch_rows(sliced, ())] == expected[1:]


@pytest.mark.parametrize("is_int96", [False, True])
@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Kolkata", "-08:00"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_timestamp_is_one_instant(path, unit, zone, is_int96):
    times = pa.array([MOMENT], pa.timestamp(unit, zone))
    columns = {"ts": times, "meta": pa.StructArray.from_arrays([times], ["at"])}
    (row,) = read(path, columns, use_deprecated_int96_timestamps=is_int96)
    for ts in (row["ts"], row["meta"]["at"]):
        assert read_time(ts, Reason.INVALID_LABEL) == MOMENT.timestamp()


@pytest.mark.parametrize("ids", [pd.RangeIndex(10, 16, 2), pd.Index(["c", "a", "b"])])
def test_pandas_index_and_dotted_columns(path, ids):
    frame = pd.DataFrame(
        {"probs.A": [0.25, 0, 1], "claims.1": 0.5, "request.at": 1}, ids.rename("id")
    )
    frame.to_parquet(path, row_group_size=2)
    assert read(path) == [
        {"id": each, "probs": {"A": a}, "claims": [0.5], "request": {"at": 1}}
        for each, a in zip(ids, [0.25, 0, 1], strict=True)
    ]


def test_a_row_past_a_limit_is_refused_alone_and_named_by_its_number(path):
    pq.write_table(pa.table({"id": ["a", "x" * limits.RECORD_BYTES, "b"]}), path)
    first, large, last = read_rows(path)
    assert (first.fields, last.fields) == ({"id": "a"}, {"id": "b"})
    assert (large.origin, large.fields.reason) == ("rows row 2", Reason.TOO_LARGE)


def test_rows_too_large_to_decode_stop_the_file(path, monkeypatch):
    monkeypatch.setattr(parquet_rows, "PARQUET_ROW_BYTES", 10_000)
    with pytest.raises(Failure, match="take over 10,000 bytes"):
        read(path, {"probs": [[0.0] * 2000]})


@pytest.mark.parametrize(
    ("change", "said"),
    [(gzip.compress, "not piped or gzipped"), (lambda raw: raw[:-9], "cut short")],
)
def test_a_file_that_cannot_be_read_says_why(path, change, said):
    read(path, {"id": [1]})
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(Failure, match=said):
        read(path)


def test_a_missing_extra_is_named(path, monkeypatch):
    read(path, {"id": [1]})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(Failure, match=r'pip install "conformal-monitor\[parquet\]"'):
        read(path)
