"""What `calibrate`, a `calibration_file` and `plan` give and say under `promise: shown`."""

import logging
import math

import pytest

from monitor.runners.offline.calibrate import Calibration
from tests.support.core import Core, config_of, examples_of
from tests.support.data import write_rows
from tests.support.processes import cli, cli_json

MODEL = {"task": "answer", "promise": "shown"}


def rows_of(count, right, group=""):
    """The surest `right` are right, and the rest wrong."""
    return [
        {"id": f"{group}{n}", "group": group, "confidence": -n, "correct": n < right}
        for n in range(count)
    ]


def calibration(rows, **settings):
    config = config_of(MODEL | settings)
    return Calibration(config.models["quiz"], examples_of(config, rows))


def test_it_states_its_guarantee_and_a_smaller_delta_shows_less():
    loose, strict = (calibration(rows_of(1000, 500), delta=delta) for delta in (0.2, 0.001))
    assert -500 / 0.9 < loose.streams[0].fit.threshold < strict.streams[0].fit.threshold < -500
    assert strict.guarantee() == (
        "With 99.9% confidence, at most 10% of the answers shown are wrong, "
        "on traffic like these rows."
    )
    assert not strict.warnings()
    assert calibration(rows_of(1000, 500), promise="all").guarantee() is None
    assert calibration(rows_of(1000, 500), max_threshold=-900).guarantee() is None


def test_a_group_that_its_labels_do_not_bear_out_is_hidden():
    sizes = {"good": (5000, 4000), "unproven": (150, 15), "bad": (150, 0), "small": (8, 8)}
    result = calibration([row for g, n in sizes.items() for row in rows_of(*n, g)], groups=True)
    entries = result.document("quiz", 0).thresholds
    assert {e.group: (e.status, float(e.threshold) < math.inf) for e in entries} == {
        "*": ("ok", True),
        "good": ("ok", True),
        "unproven": ("saturated", False),
        "bad": ("unreachable", False),
        "small": ("fallback", True),
    }
    bad, unproven = result.warnings()
    assert "not good enough" in bad
    assert "it needs about" in unproven
    assert "each threshold by itself" in result.guarantee()
    assert "no threshold of its own" in result.guarantee()


def test_labels_of_no_class_are_named_as_the_cause():
    result = calibration([{"id": n, "probs": [0.9, 0.1], "label": "cat"} for n in range(100)])
    assert "100 labels match no class, such as the label 'cat'" in result.warnings()[0]
    assert result.guarantee() is None


@pytest.mark.parametrize("count", [20, 1000])
def test_a_calibration_file_gives_the_same_threshold_or_logs_why_not(count, tmp_path, caplog):
    rows = rows_of(count, count // 2)
    path = str(write_rows(tmp_path / "rows.jsonl", rows))
    with caplog.at_level(logging.WARNING):
        core = Core(config=config_of(MODEL | {"adapt": "frozen", "calibration_file": path}))
    threshold = core.models["quiz"].serving("", "").threshold
    assert threshold == calibration(rows).streams[0].fit.threshold
    assert (threshold == math.inf) == ("it needs 29" in caplog.text) == (count == 20)


@pytest.mark.slow
def test_plan_gives_the_rows_and_refuses_an_error_that_could_never_pass():
    asked = ("plan", "--promise", "shown", "--alpha", 0.05, "--error")
    planned = cli_json(*asked, 0, "--shown", 1, "--json")
    assert planned["labels"] == planned["fewest_labels"] == math.ceil(math.log(0.05, 0.95))
    assert "under --alpha" in cli(*asked, 0.05, status=2).stderr
