"""`calibrate` and `replay`, as typed."""

import json
import os
import pty
import subprocess

import pytest

from monitor import Client
from tests.support.data import write_rows
from tests.support.processes import COMMAND, cli, cli_json

ROWS = [{"id": number, "scores": {"A": number}, "label": "A"} for number in range(1, 20)]


@pytest.fixture
def rows(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", ROWS)


def config_file(tmp_path, **model):
    path = tmp_path / "monitor.yaml"
    path.write_text(
        json.dumps({"models": {"quiz": {"task": "classification", "score": "given", **model}}})
    )
    return path


def test_calibrate_writes_a_file_that_a_client_serves_and_a_table_beside_it(rows, tmp_path):
    done = cli("calibrate", "--config", config_file(tmp_path, window=10), rows)
    assert {"threshold", "18"} <= set(done.stderr.split())
    (tmp_path / "thresholds.json").write_text(done.stdout)
    client = Client(tmp_path / "thresholds.json")
    assert client.wait_ready(30)
    assert client.decide(
        {"id": 1, "model_version": "new", "scores": {"A": 18, "B": 19}}
    ).output == ["A"]
    client.close()


def test_a_bad_row_is_skipped_counted_and_reported_with_its_line(rows):
    rows.write_text('not json\n\n{"id":"x","scores":{"A":null}}\n' + rows.read_text())
    done = cli("replay", rows, "--json")
    assert "rows.jsonl line 1 (invalid_json)" in done.stderr
    assert "rows.jsonl line 3 (invalid_prediction)" in done.stderr
    summary = json.loads(done.stdout)
    assert summary["rejected"] == {"invalid_json": 1, "invalid_prediction": 1}
    assert summary["streams"][0]["labels"] == 19


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 3])
def test_a_threshold_is_in_force_from_the_prediction_after_its_label(rows, tmp_path, delay):
    config, trace = config_file(tmp_path, adapt="rolling", min_labels=1), tmp_path / "trace.jsonl"
    cli("replay", "--config", config, rows, "--label-delay", delay, "--trace", trace)
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    assert [line["threshold"] for line in lines] == ["Infinity"] * (9 + delay) + list(
        range(9, 19 - delay)
    )
    assert {"id": "19", "model": "quiz", "group": "", "covered": False, "size": 0}.items() <= lines[
        -1
    ].items()


@pytest.mark.slow
def test_a_null_or_absent_label_leaves_a_row_unlabelled(tmp_path):
    rows = write_rows(
        tmp_path / "rows.jsonl", [{**ROWS[0], "label": None}, {"id": 2, "scores": [1]}, ROWS[2]]
    )
    summary = cli_json("replay", rows, "--json")
    assert (summary["unlabelled"], summary["rejected"]) == (2, {})


@pytest.mark.slow
def test_two_files_are_merged_by_time_and_expire_by_it(tmp_path):
    day = 86_400
    predictions = [
        {"id": 1, "ts": day, "scores": [1]},
        {"id": 2, "ts": 4e9, "scores": [1]},
        {"id": 3, "ts": 8 * day, "scores": [1]},
    ]
    labels = [
        {"id": 2, "ts": 2 * day, "label": 0},
        {"id": 3, "ts": 9 * day, "label": 0},
        {"id": 1, "ts": 10 * day, "label": 0},
    ]
    summary = cli_json(
        "replay",
        write_rows(tmp_path / "p", predictions),
        write_rows(tmp_path / "l", labels),
        "--json",
    )
    assert (summary["streams"][0]["labels"], summary["unlabelled"], summary["orphan_labels"]) == (
        2,
        1,
        1,
    )


@pytest.mark.slow
@pytest.mark.parametrize(("predicted", "labelled"), [(None, None), (1e9, None), (None, 1e9)])
def test_a_file_without_times_expires_nothing(tmp_path, predicted, labelled):
    predictions = write_rows(tmp_path / "p", [{**row, "ts": predicted} for row in ROWS])
    labels = write_rows(
        tmp_path / "l", [{"id": row["id"], "label": "A", "ts": labelled} for row in ROWS]
    )
    assert cli_json("replay", predictions, labels, "--json")["streams"][0]["labels"] == 19


@pytest.mark.slow
@pytest.mark.parametrize("adapt", ["frozen", "rolling", "aci"])
def test_a_calibration_file_fills_the_window_of_the_first_version_alone(rows, tmp_path, adapt):
    config = config_file(tmp_path, calibration_file="rows.jsonl", min_labels=10, adapt=adapt)
    log = write_rows(
        tmp_path / "log.jsonl", [{"id": v, "scores": [1], "model_version": v} for v in "ab"]
    )
    streams = cli_json("replay", "--config", config, log, "--json")["streams"]
    assert [(s["model_version"], s["labels"], s["window_labels"], s["threshold"]) for s in streams] == [
        ("a", 0, 19, 18), ("b", 0, 0, "Infinity"),
    ]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("command", ["calibrate", "replay"])
def test_exit_statuses(command, rows, tmp_path):
    (tmp_path / "bad").write_text("nonsense\n")
    assert "no usable row" in cli(command, tmp_path / "bad", status=1).stderr
    assert (
        "no usable row"
        in cli(command, "--config", config_file(tmp_path), tmp_path / "bad", status=1).stderr
    )
    assert "No such file" in cli(command, tmp_path / "absent", status=1).stderr
    assert (
        "unknown key"
        in cli(command, "--config", config_file(tmp_path, colour=1), rows, status=2).stderr
    )
    cli(command, status=2)


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar_and_a_table_with_names_as_text(tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [{**row, "group": "[red]\x1b[2J"} for row in ROWS])
    ours, theirs = pty.openpty()
    terminal = {**os.environ, "TERM": "xterm", "COLUMNS": "160"}
    subprocess.run(
        [*COMMAND, "replay", rows], stdout=theirs, stderr=theirs, env=terminal, check=True
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "100%" in shown
    assert "coverage" in shown
    assert r"[red]\x1b[2J" in shown
