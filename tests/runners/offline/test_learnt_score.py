"""`calibrate` and the report, with `learn_score` and without."""

import math

import numpy as np
import pandas as pd
import pytest

import monitor
from tests.support.learning import signalled_rows, tilted_rows
from tests.support.logs import Replayed
from tests.support.pages import table_in, words


def numbered(rows):
    return [row | {"id": at} for at, row in enumerate(rows)]


def served(fit, rows, **named):
    return [fit.decide(row | named).output for row in numbered(rows)]


@pytest.mark.slow
@pytest.mark.parametrize("named", [{}, {"model_version": "unseen"}], ids=str)
def test_calibrate_learns_on_one_part_and_keeps_its_promise_on_new_rows(named):
    known, new = numbered(tilted_rows(3000)), tilted_rows(2000, seed=1)
    plain, fit = monitor.calibrate(known), monitor.calibrate(known, learn_score=True)
    (entry,) = next(iter(fit.thresholds["models"].values()))["thresholds"]
    assert entry["labels"] == 1500
    sets = served(fit, new, **named)
    covered = np.mean([row["label"] in each for row, each in zip(new, sets, strict=True)])
    assert abs(covered - 0.9) < 4 * math.sqrt(0.09 / 1500 + 0.09 / 2000)
    gain = 1 - np.mean(list(map(len, sets))) / np.mean(list(map(len, served(plain, new))))
    promised = float(repr(plain).split("would make sets about ")[1].split("%")[0]) / 100
    assert gain > 0.1
    assert abs(promised - gain) < 0.15


def test_signals_may_be_columns_of_a_file(tmp_path):
    rows = numbered(signalled_rows(2000))
    pd.json_normalize(rows).to_csv(tmp_path / "rows.csv", index=False)
    settings = {"task": "answer", "promise": "shown", "alpha": 0.15}
    from_file, from_rows = (
        monitor.calibrate(each, learn_score=True, **settings)
        for each in (tmp_path / "rows.csv", rows)
    )
    assert from_file.threshold == from_rows.threshold < math.inf
    assert "would show about" in repr(monitor.calibrate(tmp_path / "rows.csv", **settings))
    new = signalled_rows(2000, seed=1)
    wrong = [
        not row["correct"] for row, shown in zip(new, served(from_file, new), strict=True) if shown
    ]
    assert np.mean(wrong) < 0.15 + 4 * math.sqrt(0.13 / len(wrong))


def test_calibrate_promises_no_gain_where_there_is_none():
    assert "learnt" not in repr(monitor.calibrate(numbered(tilted_rows(2000, tilt=0, sharpness=1))))


@pytest.mark.slow
def test_the_report_says_what_it_would_gain_and_then_shows_the_weights(tmp_path):
    rows = numbered(signalled_rows(1500))
    page = Replayed(tmp_path, rows, model={"task": "answer", "score": None}).path.read_text()
    assert "Learn the score. On these labels, a learnt score would show about" in words(page)
    model = {"task": "answer", "score": None, "learn_score": True}
    page = Replayed(tmp_path, rows, model=model).path.read_text()
    assert "The learnt score shows about" in words(page)
    assert {row["Signal"] for row in table_in(page, "Signals")} > {"agreement", "noise"}
