"""Ids that do not name one prediction."""

import pytest

from monitor.formats.errors import Failure
from tests.support.core import config_of
from tests.support.offline import Calibrate, Replay

CONFIG = config_of({"task": "interval"})
ROWS = [{"id": f"r{n}", "point": 0, "value": n} for n in range(1, 20)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Total", "sums up"), ("AVERAGE:", "sums up"), ("1.47740E+18", "rounded"), ("1,5E+17", "rounded")],
)  # fmt: skip
def test_what_a_spreadsheet_made_is_no_event(name, cause):
    rows = [*ROWS, {"id": name, "point": 0, "value": 190}]
    run = Calibrate(CONFIG, rows)
    assert run.thresholds == [18]
    assert cause in run.refusals[0]
    assert Replay(CONFIG, rows).refusals == run.refusals


@pytest.mark.parametrize("name", ["total-7", "1e18", "summer"])
def test_an_id_that_only_resembles_those_is_read(name):
    assert Calibrate(CONFIG, [*ROWS, {"id": name, "point": 0, "value": 1}]).labels == 20


def test_different_rows_under_one_id_are_refused():
    rows = [{"id": n % 10, "point": n, "value": 2 * n} for n in range(1, 20)]
    with pytest.raises(Failure, match="line 11: an earlier row has the id '1' and another"):
        Calibrate(CONFIG, rows)


def test_a_retry_that_differs_is_warned_of_and_a_plain_repeat_is_not():
    predictions = [{**row, "value": None} for row in ROWS]
    repeats = [predictions[0], {**predictions[1], "point": 5}]
    run = Calibrate(CONFIG, predictions + repeats, ROWS)
    assert (run.thresholds, run.skipped.repeated_predictions) == ([18], 2)
    assert "1 predictions differ" in run.warnings
