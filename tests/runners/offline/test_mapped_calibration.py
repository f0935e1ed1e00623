"""`calibrate` and `calibration_file` take the logs that `replay` takes."""

import json

import pandas as pd
import pytest

from monitor.adapters.readers.rows import read_rows
from monitor.formats.errors import ConfigError
from monitor.runners.offline.calibration_file import fresh_models
from monitor.runners.offline.examples import Skipped, read_examples
from monitor.runners.offline.sample import WEIGHTED_BY_FIELD
from tests.support.core import config_of, examples_of
from tests.support.data import write_rows
from tests.support.processes import cli

INPUTS = [
    {
        "topic": "log",
        "kind": "prediction",
        "where": "value.ids",
        "each": "zip(value.ids, chunks(value.data, `2`))",
        "fields": {"id": "item[0]", "probs": "item[1]"},
    },
    {
        "topic": "log",
        "kind": "label",
        "where": "value.is",
        "fields": {
            "id": "value.of",
            "label": "value.is",
            "priority": "value.level",
            "ts": "value.at",
        },
    },
]
OURS = [{"id": at, "probs": [at / 32, 1 - at / 32], "label": "0"} for at in range(20)]
BATCHES = [
    {"ids": [row["id"] for row in rows], "data": [p for row in rows for p in row["probs"]]}
    for rows in (OURS[:7], OURS[7:])
]
REVIEWS = [{"of": row["id"], "is": "0", "level": 1, "at": "03/04/2026"} for row in OURS]


def calibrated(tmp_path, config, *logs):
    files = [read_rows(write_rows(tmp_path / str(at), log)) for at, log in enumerate(logs)]
    return read_examples(config, files, "dmy", lambda *_: None)


@pytest.mark.parametrize(
    "logs",
    [[REVIEWS + BATCHES], [BATCHES, REVIEWS[:5], REVIEWS[5:]], [OURS]],
    ids=["mixed", "apart", "our own shape, despite the inputs"],
)
def test_a_log_gives_the_examples_of_our_own_shape(tmp_path, logs):
    config = config_of({}, inputs=INPUTS)
    assert calibrated(tmp_path, config, *logs) == (examples_of(config, OURS), Skipped())


def test_the_last_label_of_the_highest_priority_wins_and_the_rest_is_counted(tmp_path):
    config = config_of({}, inputs=INPUTS)
    labels = [
        {"of": 0, "is": each, "level": level} for each, level in [("1", 0), ("1", 2), ("0", 2)]
    ]
    log = [BATCHES[0], *labels, {"of": 99, "is": "0"}, {"is": "0"}, {"ping": 1}]
    examples, skipped = calibrated(tmp_path, config, log)
    assert examples == examples_of(config, OURS[:1])
    assert skipped == Skipped(
        {"invalid_label": 1}, unlabelled=6, corrected=2, not_taken=1, unmatched=1
    )


def test_the_mapped_label_outranks_a_column_called_label(tmp_path):
    inputs = [
        {"topic": "log", "kind": "prediction"},
        {"topic": "log", "kind": "label", "fields": {"id": "value.id", "label": "value.truth"}},
    ]
    log = [{**OURS[0], "truth": "1"}, OURS[1]]
    examples, skipped = calibrated(tmp_path, config_of({}, inputs=inputs), log)
    assert ([each.truth for each in examples], skipped) == (["1"], Skipped(unlabelled=1))


def test_a_judgement_must_say_which_version_it_is_of(tmp_path):
    predictions = [{"id": 1, "model_version": version, "confidence": 0.5} for version in "ab"]
    labels = [{"id": 1, "correct": True}, {"id": 1, "model_version": "b", "correct": False}]
    examples, skipped = calibrated(tmp_path, config_of({"task": "answer"}), predictions, labels)
    assert [(each.version, each.truth) for each in examples] == [("b", False)]
    assert skipped.rejected == {"ambiguous": 1}


def test_an_id_that_only_a_key_holds_is_named_unless_the_file_is_in_our_shape(tmp_path):
    config = config_of({}, inputs=[{**INPUTS[0], "fields": {"id": "key"}}, INPUTS[1]])
    assert len(calibrated(tmp_path, config, OURS)[0]) == len(OURS)
    with pytest.raises(ConfigError, match="finds nothing in a file"):
        calibrated(tmp_path, config, BATCHES + REVIEWS)


def test_a_calibration_file_may_be_a_log_in_parquet(tmp_path):
    pd.DataFrame(BATCHES + REVIEWS).to_parquet(tmp_path / "log")
    config = config_of({"calibration_file": str(tmp_path / "log")}, inputs=INPUTS)
    assert fresh_models(config)["quiz"].serving("", "").threshold == 31 / 32


@pytest.mark.slow
@pytest.mark.parametrize("command", ["calibrate", "replay"])
def test_the_commands_ask_for_the_date_order_and_explain_ids_with_a_point(tmp_path, command):
    predictions, labels = tmp_path / "predictions.parquet", tmp_path / "labels.csv"
    frame = pd.DataFrame(OURS).assign(ts="03/04/2026")
    frame.drop(columns="label").to_parquet(predictions)
    frame[["id", "label", "ts"]].to_csv(labels)
    assert "--date-order" in cli(command, predictions, labels, status=1).stderr
    arguments = command, predictions, labels, "--date-order", "mdy", "--json"
    printed = json.loads(cli(*arguments).stdout)
    entries = (
        printed["streams"] if command == "replay" else printed["models"]["default"]["thresholds"]
    )
    assert entries[0]["labels"] == len(OURS)
    frame[["id", "label", "ts"]].reindex(range(21)).to_csv(labels, index=False)
    said = cli(*arguments, status=int(command == "calibrate")).stderr
    assert "labels.csv line 2 has the id '0.0', which does not match '0'" in said


def test_a_file_in_our_own_shape_keeps_the_fields_that_matching_inputs_leave_out(tmp_path):
    inputs = [
        {"topic": "p", "kind": "prediction", "fields": {"id": "value.id", "probs": "value.probs"}},
        {"topic": "l", "kind": "label", "fields": {"id": "value.id", "label": "value.label"}},
    ]
    rows = [{**row, "group": f"g{row['id'] % 2}", "weight": 1 + row["id"]} for row in OURS]
    config = config_of({"groups": True}, inputs=inputs)
    skipped = Skipped(inferred=[f"quiz: {WEIGHTED_BY_FIELD}"])
    assert calibrated(tmp_path, config, rows) == (examples_of(config, rows), skipped)
