"""Whatever a reader is given, only its own kind of error comes out."""

import gzip
import io
import json
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.adapters.readers.dates import with_dates_read
from monitor.adapters.readers.python_cells import is_structure, read_structure
from monitor.adapters.readers.rows import FileRow, read_rows
from monitor.client.table import Table, read_bundle
from monitor.core.ingest.ingest import Refused
from monitor.formats.errors import Failure, Refusal
from monitor.formats.events import Kind
from monitor.formats.wire import dumps, parse_object
from tests.support.core import NOW, Core
from tests.support.documents import bundle, document

HUGE = sys.float_info.max
EDGES = [0, -0.0, 1, -1, 0.5, 5e-324, 1e100, -1e100, 1e-100, HUGE, -HUGE, 2**63, 10**400]
WORDS = ["", "*", "A", "Infinity", "-Infinity", "__overflow__", "\0", "\ud800", "²", "a.1.1"]
WORDS += ["9" * 5000]
NUMBERS = st.sampled_from(EDGES)
VALUES = NUMBERS | st.recursive(
    st.none() | st.booleans() | NUMBERS | st.sampled_from(WORDS) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2)
    ),
    max_leaves=4,
)
SAMPLES = {
    "samples": [{"score": 0.5, "cluster": "a"}, {"score": 0.2}],
    "similarity": [[1, 0], [0, 1]],
    "audit": True,
}
CASES = {
    "lac": ({}, {"probs": {"A": 0.5, "B": 0.25}}, {"label": "A"}),
    "raps": ({"score": "raps"}, {"logprobs": [-1, -2]}, {"label": 0}),
    "given": ({"score": "given"}, {"scores": {"A": 1, "B": 2}}, {"label": "A"}),
    "answer": ({"task": "answer"}, {"confidence": 0.5}, {"correct": False}),
    "claims": ({"task": "claims"}, {"claims": [0.5, 0.7]}, {"correct": [True, False]}),
    "generation": ({"task": "generation", "set_confidence": "sum"}, SAMPLES, {"correct": [False, True]}),
    "scaled": ({"task": "interval"}, {"point": 1, "scale": 2}, {"value": 3}),
    "quantile": ({"task": "interval"}, {"lower": 1, "upper": 2}, {"value": 3}),
    "items": ({"task": "items", "min_recall": "mean"}, {"items": {"A": 0.5, "B": 2}}, {"relevant": ["A", 1]}),
}  # fmt: skip


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def altered(valid):
    """A few changes to what is valid reach far deeper than arbitrary JSON does."""

    def alter(changes):
        copy = json.loads(json.dumps(valid))
        for (*path, last), value in changes:
            with suppress(LookupError, TypeError):  # An earlier change replaced its parent.
                parent = copy
                for key in path:
                    parent = parent[key]
                parent[last] = json.loads(json.dumps(value))
        return json.dumps(copy).encode()

    return st.lists(st.tuples(st.sampled_from(list(places(valid))), VALUES), max_size=2).map(alter)


def spliced(*originals):
    pieces = [bytes([byte]) for byte in b'"\\,;.\t\r\n\0\xff[]{}%-e9'] + [b"", b"1,234", b"[" * 99]

    def splice(original, edits):
        for at, dropped, piece in edits:
            at %= len(original) + 1
            original = original[:at] + piece + original[at + dropped :]
        return original

    edit = st.tuples(st.integers(0, 500), st.integers(0, 3), st.sampled_from(pieces))
    return st.builds(splice, st.sampled_from(originals), st.lists(edit, max_size=5))


def strict(raw):
    return json.loads(raw, parse_constant=pytest.fail)


@pytest.mark.slow
@pytest.mark.parametrize("feedback", ["full", "served"])
@pytest.mark.parametrize("case", CASES)
def test_events(case, feedback):
    options, features, answer = CASES[case]
    options = {
        **options,
        "feedback": feedback,
        "initial_threshold": 0.5,
        "groups": True,
        "alpha": 0.5,
    }

    def events(number):
        shared = {"id": number, "model": "quiz", "model_version": "v", "ts": NOW}
        served = {"served": {"threshold": 0.6, "token": "a.1.1"}} if number % 2 else {}
        prediction = {**shared, **served, "group": "g", **features}
        return [
            st.tuples(st.just(Kind.PREDICTION), altered(prediction)),
            st.tuples(st.just(Kind.LABEL), altered({**shared, "weight": 1, **answer})),
        ]

    @settings(max_examples=30)
    @given(st.tuples(*events(0), *events(1), *reversed(events(2)), *events(3)))
    def run(records):
        core = Core(options)
        for kind, raw in records:
            try:
                core.engine.ingest.join(core.engine.ingest.check(kind, parse_object(raw), NOW))
            except Refusal as refusal:
                core.engine.ingest.refuse(Refused(refusal, "fuzz", raw))
        core.commit()
        before = strict(dumps(core.summary()))
        core.restart()
        assert strict(dumps(core.summary())) == before

    run()


@settings(max_examples=300)
@given(st.binary() | spliced(b'{"id":"a\\u00e9","probs":{"A":[0.5,1e3]}}'))
def test_bytes_as_a_record(raw):
    with suppress(Refusal):
        assert strict(dumps(parse_object(raw))) == json.loads(raw)


ENTRY = {"model_version": "", "group": "*", "threshold": 0.5, "token": "t", "labels": 1}
TASKS = [
    {
        "task": "classification",
        "score": "raps",
        "penalty": 0.1,
        "free_classes": 1,
        "classes": ["A"],
    },
    {"task": "generation", "max_samples": 2, "min_quality": 0.1},
    {"task": "claims", "min_correct": 0.5},
]
DOCUMENTS = [document(task=task, entries=[ENTRY]) for task in TASKS]
DOCUMENTS.append(
    document(
        task={"task": "items", "min_recall": 0.5},
        entries=[{**ENTRY, "classes": {"A": 0.5}, "other_classes": 0.5}],
        segments=[{"model_version": "", "segment": "s", "value": "v", "threshold": 0.5}],
        segment_names=["s"],
    )
)


@settings(max_examples=400)
@given(st.one_of(map(altered, DOCUMENTS)) | spliced(json.dumps(DOCUMENTS[0]).encode()))
def test_documents(raw):
    with suppress(ValueError):
        assert isinstance(Table(raw).lookup("", "g", {"s": "v"})[0], float)


@settings(max_examples=200)
@given(altered(json.loads(bundle(DOCUMENTS[0]))) | spliced(bundle(DOCUMENTS[1]).encode()))
def test_bundles(raw):
    with suppress(ValueError):
        assert all(isinstance(table, Table) for table in read_bundle(raw))


ROW = {"id": 1, "probs": {"A": 0.5}, "served": {"threshold": 1}, "correct": [True], **SAMPLES}
FILES = spliced(
    b"Title\nid,probs.A,probs.B,served.threshold,label,label.x,priority\na,0.5,0.5,1,A,1,2\nb,1,0,,B,,\n",
    b'id;claims;correct;served\na;"[0.5, 1]";[True, False];"{""threshold"":1}"\nb;[];[];\n',
    b"id\tsamples.0.score\tsamples.1.score\tcorrect.0\tcorrect.1\tx.y\tx\na\t0,5\t1\t1\t0\t1\t2\n",
    b'id,items.a,items.b.c,relevant.0,relevant,segments.x,segments\na,1,0.5,a,"[1]",de,{}\n',
    b'{"id":1,"point":"0,5"}\n{"ID":2,"correct":[1]}\n',
    json.dumps([ROW, ROW], indent=1).encode(),
    b'{"id":{"0":1,"1":2},"probs.A":{"0":0.5,"1":null},"claims.0":{"0":[1],"1":{}}}',
    b'{"columns":["id","correct.1"],"data":[[1,true],[2,0]]}\r{"id":3,"items.a":1}',
)


@pytest.mark.slow
@settings(max_examples=800)
@given(
    FILES
    | FILES.map(gzip.compress)
    | spliced(gzip.compress(b"id,point\na,1", mtime=0))
    | altered(ROW)
    | st.binary()
)
def test_files(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    with suppress(Failure):
        rows = list(read_rows(path))
        assert all(isinstance(row.fields, dict | Refusal) for row in rows)
        assert [row.line for row in rows] == sorted(row.line for row in rows)


def parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out, compression="none", store_schema=False)
    return out.getvalue()


@st.composite
def damaged_parquet(draw):
    row = {"id": "a", "probs": {"A": 0.5}, "claims": [0.5], "ts": pa.scalar(1, pa.timestamp("ms"))}
    content = bytearray(parquet([row, row]))
    for at in draw(st.lists(st.integers(5, len(content) - 1), min_size=1, max_size=3)):
        content[at] = draw(st.integers(0, 255))
    return bytes(content)


@st.composite
def odd_parquet(draw):
    names = ["id", "probs", "probs.A", "claims.0", "correct", "served", "relevant.0", "x", "x.y"]
    row = draw(st.dictionaries(st.sampled_from(names), VALUES, max_size=4))
    try:
        return parquet([row])
    except (pa.ArrowException, OverflowError, ValueError):  # Not every value has a type.
        return parquet([ROW])


@pytest.mark.slow
@settings(max_examples=400)
@given(damaged_parquet() | odd_parquet())
def test_parquet(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.parquet"
    path.write_bytes(content)
    with suppress(Failure):
        for row in read_rows(path):
            assert isinstance(row.fields, Refusal) or strict(dumps(row.fields)) == row.fields


@settings(max_examples=200)
@given(spliced(b"[[0.9 -inf]\n [1. nan]]", b"{'a': array([np.float32(1), 2], dtype=int8)}"))
def test_python_cells(raw):
    if is_structure(cell := raw.decode("latin-1")):
        with suppress(Refusal):
            assert isinstance(read_structure(cell, "probs"), list | dict)


@settings(max_examples=200)
@given(spliced(b"25.12.2026 10:00:01,5 +01:00", b"Fri, Dec 25th, 2026 at 9 PM", b"3/4/26"))
def test_dates(raw):
    row = FileRow(Path("rows"), 1, {"id": 1, "ts": raw.decode("latin-1")})
    ((_, read),) = with_dates_read([(Kind.LABEL, row)], "dmy")
    assert isinstance(read.fields, Refusal) or isinstance(read.fields["ts"], str)
