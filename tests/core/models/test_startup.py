"""What a start does with a changed config and a calibration file; frozen thresholds."""

import math
from collections import deque

import numpy as np
import pytest

from monitor.core.models.document import build_document
from monitor.formats.errors import ConfigError
from tests.support.core import NOW, Core
from tests.support.data import write_rows
from tests.support.timed import HOUR, START

GIVEN = {"score": "given", "min_labels": 100}


def fold_journals(core):
    core.commit()
    for changes in core.stored.snapshots():
        core.store.write(changes)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [fold_journals, Core.commit], ids=["clean stop", "kill -9"])
@pytest.mark.parametrize("how", ["token", "no token", "assumed"])
def test_labels_in_flight_are_held_to_the_alpha_that_they_were_served_under(stop, how):
    core, rng, waiting, thresholds = Core(GIVEN), np.random.default_rng(0), deque(), []
    for number, score in enumerate(rng.random(11_000).tolist()):
        if number == 6000:
            stop(core)
            core = Core({**GIVEN, "alpha": 0.01}, core.store)
        time = NOW - 1 if number < 6000 else NOW
        (entry,) = build_document(core.models["quiz"], 1, "", NOW).thresholds or [None]
        served = entry and {
            "threshold": entry.threshold,
            "token": entry.token if how == "token" else None,
        }
        thresholds.append(core.models["quiz"].serving("", "").threshold)
        core.predict(number, time, scores=[score], served=None if how == "assumed" else served)
        waiting.append(number)
        if len(waiting) > 2000:
            core.label(waiting.popleft(), time, label=0)
    assert [alarm for alarm in core.summary()["alarms"] if alarm["kind"] == "coverage"] == []
    assert max(thresholds[6000:]) < math.inf
    assert np.mean(thresholds[6000:]) == pytest.approx(0.99, abs=4.5 * math.sqrt(0.0099 / 2000))
    assert "under_target" not in core.stream()["reasons"]


def rows_file(tmp_path, scores, name="rows.jsonl", **fields):
    rows = [{"id": f"row {score}", "scores": [score], "label": 0, **fields} for score in scores]
    return write_rows(tmp_path / name, rows)


def test_the_order_of_a_calibration_files_rows_makes_no_difference(tmp_path):
    scores = (np.arange(5000) / 5000).tolist()
    first = {
        Core({**GIVEN, "window": 1000, "calibration_file": rows_file(tmp_path, order)}).stream()[
            "threshold"
        ]
        for order in (scores, scores[::-1])
    }
    (threshold,) = first
    assert threshold == pytest.approx(0.9, abs=4.5 * math.sqrt(0.09 / 1000))


@pytest.mark.parametrize("adapt", ["aci", "frozen"])
def test_a_version_with_no_labels_is_filled_at_any_start_and_only_once(tmp_path, adapt):
    path = rows_file(tmp_path, range(199), model_version="v1")
    model = {**GIVEN, "adapt": adapt, "calibration_file": path}
    core = Core(model)
    core.score("live", 5, model_version="v1")
    core.predict("unlabelled", scores=[1], model_version="v2")
    core.commit()
    more = rows_file(tmp_path, range(1000, 1199), "more.jsonl", model_version="v2")
    path.write_text(path.read_text() + more.read_text())
    for _ in range(2):
        core.restart()
        old, new = (core.stream(model_version=version) for version in ("v1", "v2"))
        assert (old["window_labels"], new["window_labels"], new["threshold"]) == (200, 199, 1179)


def test_a_calibration_file_is_needed_at_the_first_start_alone(tmp_path):
    model = {**GIVEN, "calibration_file": rows_file(tmp_path, range(199))}
    core = Core(model)
    model["calibration_file"].unlink()
    core.restart()
    assert core.stream()["threshold"] == 179
    with pytest.raises(ConfigError, match="calibration_file"):
        Core(model)


@pytest.mark.parametrize("has_file", [False, True])
def test_a_frozen_group_that_comes_later_falls_back_until_it_has_calibrated_itself(
    tmp_path, has_file
):
    file = rows_file(tmp_path, range(199), group="early") if has_file else None
    core = Core(
        {**GIVEN, "adapt": "frozen", "groups": True, "window": 199, "calibration_file": file}
    )
    for score in range(0 if has_file else 199):
        core.score(score, score, group="early")
    for score in range(1000, 1199):
        core.score(score, score, group="late")
        if score == 1197:
            assert (core.stream("late")["status"], core.stream("late")["threshold"]) == (
                "fallback",
                179,
            )
    core.score("after", 5000, group="late")
    assert (core.stream("late")["status"], core.stream("late")["threshold"]) == ("ok", 1179)
    assert core.stream()["threshold"] == 179


@pytest.mark.parametrize(("labels_an_hour", "calibrated_on"), [(150, 151), (20, 100)])
def test_frozen_calibrates_although_max_age_would_never_let_its_window_fill(
    labels_an_hour, calibrated_on
):
    core = Core({**GIVEN, "adapt": "frozen", "max_age": "1h"})
    for number in range(400):
        core.score(number, number, START + number * HOUR / labels_an_hour)
    assert core.totals("status", "threshold") == ("ok", math.ceil(0.9 * (calibrated_on + 1)) - 1)
