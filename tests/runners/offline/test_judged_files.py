"""`calibrate`, `calibration_file` and `replay`, where only some labels are trusted."""

import json

import pytest

from tests.support.core import Core
from tests.support.data import write_rows
from tests.support.pages import words
from tests.support.processes import cli, cli_json

ROWS = [{"id": n, "scores": {"A": n, "B": -1}, "label": "B"} for n in range(99)]
ROWS += [{**row, "label": "A", "priority": 1} for row in ROWS]


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "monitor.yaml"
    path.write_text("models: {quiz: {task: classification, score: given, trust_priority: 1}}")
    return path


def test_a_calibration_file_gives_the_threshold_of_its_reviews(tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", ROWS)
    core = Core({"score": "given", "trust_priority": 1, "calibration_file": path})
    assert core.totals("threshold", "window_labels") == (89, 99)


@pytest.mark.slow
def test_calibrate_takes_reviews_alone_and_says_so_if_there_are_none(tmp_path, config):
    found = cli_json("calibrate", "-c", config, write_rows(tmp_path / "rows.jsonl", ROWS))
    assert found["models"]["quiz"]["thresholds"][0]["threshold"] == 89
    judged = write_rows(tmp_path / "judged.jsonl", ROWS[:99])
    assert "below `trust_priority`" in cli("calibrate", "-c", config, judged, status=1).stderr


@pytest.mark.slow
def test_the_trace_and_the_report_tell_the_judge_from_the_review(tmp_path, config):
    row = {"id": 1, "scores": {"A": 1, "B": 0}, "served": {"threshold": 0.5}}
    files = [[row], [{"id": 1, "label": "B"}], [{"id": 1, "label": "A", "priority": 1}]]
    paths = [write_rows(tmp_path / f"{at}.jsonl", rows) for at, rows in enumerate(files)]
    trace, report = tmp_path / "trace.jsonl", tmp_path / "report.html"
    cli("replay", "-c", config, *paths, "--trace", trace, "--report", report)
    lines = map(json.loads, trace.read_text().splitlines())
    assert [(line["covered"], line.get("judge")) for line in lines] == [(True, True), (False, None)]
    assert "Coverage, if the judge were right1.000" in words(report.read_text())
