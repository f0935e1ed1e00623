"""What pandas and numpy write gives the examples of the clean rows."""

import json

import numpy as np
import pandas as pd
import pytest

from monitor.adapters.readers.python_cells import read_structure
from monitor.adapters.readers.rows import read_rows
from monitor.formats.errors import Refusal
from monitor.runners.offline.examples import read_examples
from tests.support.core import config_of, examples_of

CONFIG = config_of({})
CHANCES = [0.75, 0.125, 0.5]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "csv, bare CR": lambda frame, path: frame.to_csv(path, index=False, lineterminator="\r"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "lines": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "indented": lambda frame, path: frame.to_json(path, indent=2),
    **{
        orient: lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
}
COLUMNS = {
    "arrays": lambda p: {"probs": np.array([1 - p, p], np.float32)},
    "lists of scalars": lambda p: {"probs": list(np.array([1 - p, p], np.float32))},
    "dicts of scalars": lambda p: {"probs": {"0": np.float64(1 - p), "1": np.float64(p)}},
    "tuples": lambda p: {"probs": (1 - p, p)},
    "dotted": lambda p: {"probs.0": 1 - p, "probs.1": p},
    "one number": lambda p: {"probs": p},
    "pipeline": lambda p: {"probs": [{"label": "1", "score": p}, {"label": "0", "score": 1 - p}]},
}


def scores(frame, writer, path):
    WRITERS[writer](frame, path)
    examples, _ = read_examples(CONFIG, [read_rows(path)], None, lambda *why: pytest.fail(str(why)))
    return [each.score for each in examples]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("columns", COLUMNS)
def test_each_way_to_hold_probabilities(tmp_path, columns, writer):
    frame = pd.DataFrame(
        [{"id": at, **COLUMNS[columns](p), "label": 1} for at, p in enumerate(CHANCES)]
    )
    clean = [{"id": at, "probs": [1 - p, p], "label": 1} for at, p in enumerate(CHANCES)]
    expected = [each.score for each in examples_of(CONFIG, clean)]
    assert scores(frame, writer, tmp_path / "rows") == expected == [0.25, 0.875, 0.5]


@pytest.mark.parametrize("writer", ["csv", "parquet", "lines"])
@pytest.mark.parametrize("columns", ["one number", "arrays", "dotted"])
@pytest.mark.parametrize("labels", [[1, 0, None], [True, False, None]], ids=str)
def test_labels_with_gaps(tmp_path, labels, columns, writer):
    frame = pd.DataFrame([{"id": at, **COLUMNS[columns](p)} for at, p in enumerate(CHANCES)])
    assert scores(frame.assign(label=labels), writer, tmp_path / "rows") == [0.25, 0.125]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([-0.5, -2, -np.inf]), [-0.5, -2, "-Infinity"]),
        (np.array([1e-9, np.nan]), [1e-9, None]),
        (np.arange(200) / 4, [at / 4 for at in range(200)]),
        (np.eye(2), [[1, 0], [0, 1]]),
        ([np.eye(2, dtype=np.float32)[0]], [[1, 0]]),
        (np.array([True, False]), [True, False]),
        (list(np.array([True, False])), [True, False]),
        (np.array(["a b", "...", "it's"]), ["a b", "...", "it's"]),
        (list(np.array(["nan", "b"])), ["nan", "b"]),
        (np.array([{"score": 1}, {"score": 0}]), [{"score": 1}, {"score": 0}]),
    ],
    ids=lambda each: str(each)[:12],
)
def test_what_numpy_prints(value, expected):
    assert read_structure(str(value), "probs") == expected


@pytest.mark.parametrize(
    ("cell", "said"),
    [(str(np.zeros(2000)), "numpy cut short"), ("[0,95 0,5]", "not JSON"), ("(0.5)", "not JSON")],
)
def test_a_cell_that_cannot_be_trusted_is_refused(cell, said):
    with pytest.raises(Refusal, match=said):
        read_structure(cell, "probs")


@pytest.mark.parametrize(("form", "lines"), [("{0}\r\r{1}\r", [1, 3]), ("[\r{0},\r{1}\r]", [2, 3])])
def test_json_with_bare_carriage_returns(tmp_path, form, lines):
    rows = [{"id": "é", "model.name": "x"}, {"id": "b", "served.by": "y"}]
    (tmp_path / "rows").write_text(
        form.format(*(json.dumps(row, ensure_ascii=False) for row in rows))
    )
    assert [(row.line, row.fields) for row in read_rows(tmp_path / "rows")] == list(
        zip(lines, rows, strict=True)
    )
