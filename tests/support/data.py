"""Real model scores, which live outside the repository."""

import gzip
import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"


def data_path(name):
    path = FOLDER / (name if "." in name else f"{name}.jsonl.gz")
    if not path.exists():
        pytest.skip(f"the real data set {name} is not in ../shared/data")
    return path


def data_rows(name):
    with gzip.open(data_path(name)) as file:
        return [json.loads(line) for line in file]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}
