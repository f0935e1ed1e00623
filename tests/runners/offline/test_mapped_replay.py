"""`replay` on logs in a team's own shape, and with untidy labels."""

import json

import pytest

from tests.support.data import write_rows
from tests.support.processes import cli, cli_json

pytestmark = pytest.mark.slow

START = 1_700_000_000
PREDICTIONS = {
    "topic": "events",
    "kind": "prediction",
    "where": "value.type == 'completion'",
    "fields": {"id": "value.request.id", "ts": "value.at", "probs": "value.result"},
}
LABELS = {
    "topic": "events",
    "kind": "label",
    "where": "value.type == 'review'",
    "fields": {"id": "value.of", "ts": "value.at", "label": "value.is", "priority": "value.level"},
}


def completion(number):
    result = {"A": 0.8, "B": 0.2}
    return {"type": "completion", "at": START + number, "request": {"id": number}, "result": result}


def review(number, answer, level=0):
    return {"type": "review", "at": START + 1000, "of": number, "is": answer, "level": level}


def replay(tmp_path, *logs, inputs=(PREDICTIONS, LABELS), **model):
    """The command's arguments."""
    quiz = {"task": "classification", "adapt": "frozen", "initial_threshold": 0.5, **model}
    config = tmp_path / "monitor.yaml"
    config.write_text(json.dumps({"inputs": inputs, "models": {"quiz": quiz}}))
    files = [write_rows(tmp_path / f"{at}.jsonl", log) for at, log in enumerate(logs)]
    return "replay", "--config", config, *files, "--json"


def test_one_mixed_file_and_two_files_give_the_summary_of_our_own_shape(tmp_path):
    completions = [completion(number) for number in range(20)]
    reviews = [review(number, "A" if number % 5 else "B") for number in range(15)]
    ours = (
        [{"id": c["request"]["id"], "ts": c["at"], "probs": c["result"]} for c in completions],
        [{"id": r["of"], "ts": r["at"], "label": r["is"]} for r in reviews],
    )
    expected = cli_json(*replay(tmp_path, *ours, inputs=None))
    assert (expected["streams"][0]["misses"], expected["unlabelled"]) == (3, 5)
    assert cli_json(*replay(tmp_path, completions, reviews)) == expected
    mixed = [*completions, {"type": "heartbeat"}, *reviews]
    assert cli_json(*replay(tmp_path, mixed)) == expected | {"skipped": 1}


@pytest.mark.parametrize(
    ("columns", "cells"), [("result.A;result.B", "0,8;20%"), ("result;", "{'A': 0.8, 'B': 0.2};")]
)
def test_the_text_of_a_csv_is_read_as_the_field_that_it_is_mapped_to(tmp_path, columns, cells):
    arguments = replay(tmp_path, [])
    (tmp_path / "0.jsonl").write_text(
        f"type;request.id;of;is;level;{columns}\ncompletion;7;;;;{cells}\n"
        "review;;7;A;0;;\nreview;;7;B;1;;\n"
    )
    summary = cli_json(*arguments)
    (stream,) = summary["streams"]
    assert (stream["mean_size"], stream["misses"], summary["revised_labels"]) == (1, 1, 1)


def test_a_revision_is_a_marked_line_of_the_trace(tmp_path):
    log = [completion(1), review(1, "A"), review(1, "B", level=2), review(1, "A", level=1)]
    trace, report = tmp_path / "trace.jsonl", tmp_path / "report.html"
    summary = cli_json(*replay(tmp_path, log), "--trace", trace, "--report", report)
    lines = map(json.loads, trace.read_text().splitlines())
    assert [(line["covered"], line.get("revised")) for line in lines] == [
        (True, None),
        (False, True),
    ]
    assert (summary["streams"][0]["misses"], summary["revised_labels"]) == (1, 1)


def test_silence_counts_for_the_rows_that_are_old_enough_when_the_log_ends(tmp_path):
    log = [*map(completion, range(100)), review(0, "B") | {"at": START + 100}]
    summary = cli_json(*replay(tmp_path, log, assume_correct_after="60s"))
    (stream,) = summary["streams"]
    assert (stream["labels"], stream["misses"], summary["unlabelled"]) == (40, 1, 60)


def test_sorted_labels_draw_a_warning_that_label_batch_ends(tmp_path):
    log = [*map(completion, range(600)), *(review(n, "B") for n in range(0, 600, 10))]
    log += [review(number, "A") for number in range(600) if number % 10]
    assert "labels look sorted" in cli(*replay(tmp_path, log, label_batch=None)).stderr
    held = cli(*replay(tmp_path, log, label_batch="10m"))
    assert (held.stderr, json.loads(held.stdout)["streams"][0]["labels"]) == ("", 600)


def test_a_file_that_no_input_takes_fails_and_says_why(tmp_path):
    failed = cli(*replay(tmp_path, [{"type": "other"}]), status=1)
    assert "no `where` of `inputs` takes 1 of them" in failed.stderr


def test_a_bad_expression_is_bad_usage(tmp_path):
    inputs = [PREDICTIONS, LABELS | {"where": "value.type = 'review'"}]
    failed = cli(*replay(tmp_path, [completion(1)], inputs=inputs), status=2)
    assert "monitor.yaml: inputs.1.where: " in failed.stderr


def test_an_id_from_a_header_is_refused_since_a_file_has_none(tmp_path):
    def with_id(expression):
        inputs = [PREDICTIONS, LABELS | {"fields": {"id": expression, "label": "value.is"}}]
        return replay(tmp_path, [completion(1), review(1, "A")], inputs=inputs)

    failed = cli(*with_id("headers.id"), status=2)
    assert "inputs.1.fields.id: 'headers.id'" in failed.stderr
    assert cli_json(*with_id("headers.id || value.of"))["streams"][0]["labels"] == 1
