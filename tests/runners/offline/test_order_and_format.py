"""Neither the order of a log's rows nor its file's format changes what `calibrate` gives."""

import csv
import json
import random

import pyarrow as pa
import pytest
from pyarrow import parquet

from monitor.adapters.readers.rows import read_rows
from monitor.runners.offline.commands import calibrations
from tests.support.core import config_of
from tests.support.data import write_rows

TASKS = {
    "classification": lambda r: (
        {"probs": {"A": (p := r.random()), "B": 1 - p}},
        {"label": r.choice(["A", "b", "NA"])},
    ),
    "answer": lambda r: ({"confidence": r.random()}, {"correct": r.random() < 0.5}),
    "interval": lambda r: (
        {"point": r.random(), "scale": r.choice([None, *[2.5] * 6])},
        {"value": r.random()},
    ),
    "claims": lambda r: (
        {"claims": [r.random(), r.random()]},
        {"correct": [r.random() < 0.5, True]},
    ),
    "items": lambda r: (
        {"items": {"a": r.random(), "b": r.random()}},
        {"relevant": [r.choice("ab")]},
    ),
}


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
            )


def write_parquet(path, rows):
    parquet.write_table(pa.Table.from_pylist(rows), path)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(3))
def test_every_order_and_format_gives_one_result(task, seed, tmp_path):
    rng, config = random.Random(seed), config_of({"task": task})
    predictions, labels = [], []
    for number in range(80):
        prediction, label = TASKS[task](rng)
        own = {"id": f"r{number}", "ts": 1_700_000_000 + 1000 * number}
        predictions += [own | prediction] * rng.choice([0, 2, *[1] * 8])
        labels += [own | label] * rng.choice([0, 2, *[1] * 8])
        if rng.random() < 0.2:
            labels.append(own | TASKS[task](rng)[1] | {"ts": own["ts"] + 500})

    def result(write):
        for name, rows in (("predictions", predictions), ("labels", labels)):
            write(tmp_path / name, rows)
        files = [read_rows(tmp_path / name) for name in ("predictions", "labels")]
        results, skipped = calibrations(config, files, None, "log", lambda *_: None)
        (stream,) = results["quiz"].streams
        return stream.fit, len(stream.examples), skipped.by_cause(), skipped.rejected

    expected = result(write_rows)
    assert expected[1] > 20
    for write in (write_rows, write_csv, write_parquet):
        rng.shuffle(predictions)
        rng.shuffle(labels)
        assert result(write) == expected
