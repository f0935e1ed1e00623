"""`calibrate`, `replay` and `run` read one log alike."""

import logging
import random
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.adapters.readers.rows import FileRow
from monitor.formats.errors import Failure
from monitor.runners.offline import examples
from monitor.runners.offline.calibration_file import fresh_models
from monitor.runners.offline.commands import ReplayCommand, calibration_warnings, calibrations
from monitor.runners.service.state import ServiceState
from tests.fixtures.opened import Opened
from tests.support.core import MemoryStore, config_of, summary_of
from tests.support.data import write_rows
from tests.support.processes import cli_json

START = 1_700_000_000
REVIEWED = {"score": "given", "review": {"per_day": 100}, "adapt": "rolling", "min_labels": 10}
MIXED = [
    {"topic": "predictions", "kind": "prediction", "where": "value.kind == 'prediction'"},
    {"topic": "labels", "kind": "label", "where": "value.kind == 'label'"},
]


def numbered(rows):
    return [FileRow(Path("log"), number, dict(row)) for number, row in enumerate(rows)]


def calibrated(config, *files):
    results, skipped = calibrations(config, list(map(numbered, files)), None, "log", lambda *_: 0)
    return results["quiz"], skipped


def replayed(config, rows, *labels):
    with ExitStack() as stack:
        command = ReplayCommand(config, list(map(numbered, labels)), 0, None, lambda *_: 0, stack)
        return msgspec.to_builtins(command.run(numbered(rows), "log")[1])


def served(config, events, restarts):
    store, state = MemoryStore(), None
    for at, event in enumerate(events):
        if state is None or at in restarts:
            state = Opened(ServiceState(config, store, event["ts"], "test", lambda *_: None))
        state.commit(event["ts"], **{f"{event['kind']}s": [event]})
    return summary_of(state.service.view(), events[-1]["ts"])


@pytest.mark.slow
def test_a_correction_in_one_file_counts_in_both_commands(tmp_path):
    rows = [{"id": n, "probs": {"A": 0.9, "B": 0.1}, "label": "A"} for n in range(300)]
    rows += [{**row, "label": "B", "priority": 1} for row in rows]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    (entry,) = cli_json("calibrate", path)["models"]["default"]["thresholds"]
    # Under `aci`, 300 corrections into misses are a debt that takes the threshold to Infinity.
    config = tmp_path / "monitor.yaml"
    config.write_text("models: {quiz: {task: classification, adapt: rolling}}")
    (stream,) = cli_json("replay", "-c", config, path, "--json")["streams"]
    assert [(each["threshold"], each["labels"]) for each in (entry, stream)] == [(0.9, 300)] * 2


def fully_labelled(has_times):
    return [
        {"id": n, "scores": {"A": n}, "label": "A", "ts": START + 30 * n if has_times else None}
        for n in range(1, 3000)
    ]


def test_under_review_both_commands_trust_the_picks_alone():
    config, rows = config_of(REVIEWED), fully_labelled(has_times=True)
    result, skipped = calibrated(config, rows)
    (stream,) = replayed(config, rows)["streams"]
    assert 70 < result.labels == stream["labels"] < 140
    assert result.labels + skipped.not_picked == len(rows)
    (warning,) = calibration_warnings({}, skipped)
    assert f"{skipped.not_picked:,} labels are of predictions that `review` did not pick" in warning
    assert [each.weight > 1 for each in result.streams[0].examples] == [True] * result.labels


def test_rows_without_times_seed_a_model_that_has_review(tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", fully_labelled(has_times=False))
    config = config_of({**REVIEWED, "window": 3000, "calibration_file": str(path)})
    assert fresh_models(config)["quiz"].serving("", "").threshold == 2700


def test_a_calibration_file_says_what_review_left_out(tmp_path, caplog):
    path = write_rows(tmp_path / "rows.jsonl", fully_labelled(has_times=True))
    with caplog.at_level(logging.WARNING):
        fresh_models(config_of({**REVIEWED, "calibration_file": str(path)}))
    assert "labels are of predictions that `review` did not pick" in caplog.text


@pytest.mark.parametrize("label_time", [None, START + 10**7])
def test_nothing_expires_or_is_evicted_in_calibrate(label_time):
    config = config_of({"score": "given"}, label_horizon="1m", max_pending=5)
    predictions = [{"id": n, "scores": {"A": n}, "ts": START + n} for n in range(1, 100)]
    labels = [{"id": n, "label": "A", "ts": label_time} for n in range(1, 100)]
    result, _ = calibrated(config, predictions, labels)
    assert (result.labels, result.streams[0].fit.threshold) == (99, 90)


def test_calibrate_keeps_within_the_bounds_as_replay_does():
    config = config_of({"score": "given", "adapt": "rolling", "max_threshold": 50})
    rows = fully_labelled(has_times=False)[:199]
    (entry,) = calibrated(config, rows)[0].document("quiz", START).thresholds
    (stream,) = replayed(config, rows)["streams"]
    assert (entry.threshold, entry.status) == (stream["threshold"], stream["status"])
    assert (entry.threshold, entry.status) == (50, "bounded")


def test_what_was_served_hides_no_label_from_calibrate():
    config = config_of({"task": "answer", "promise": "shown", "alpha": 0.2})
    rows = [{"id": n, "confidence": n, "correct": n > 20} for n in range(100)]
    hidden = [{**row, "served": {"threshold": 90}} for row in rows]
    fits = [calibrated(config, each)[0].streams[0] for each in (rows, hidden)]
    assert [len(each.examples) for each in fits] == [100, 100]
    assert fits[0].fit.threshold == fits[1].fit.threshold < 20


def _numbers(rng, count=3):
    return [rng.randint(1, 30) / 100 for _ in range(count)]


def _flags(rng):
    return [rng.random() < 0.7 for _ in range(3)]


# `generation` has no row, as `calibrate` uses Learn-then-Test for it.
TASKS = {
    "lac": ({}, lambda r: {"probs": _numbers(r)}, lambda r: {"label": r.choice([0, 1, 2, 9])}),
    "aps": (
        {"score": "aps"},
        lambda r: {"probs": _numbers(r)},
        lambda r: {"label": r.randrange(3)},
    ),
    "answer": (
        {"task": "answer"},
        lambda r: {"confidence": r.random()},
        lambda r: {"correct": r.random() < 0.4},
    ),
    "claims": (
        {"task": "claims"},
        lambda r: {"claims": _numbers(r)},
        lambda r: {"correct": _flags(r)},
    ),
    "interval": ({"task": "interval"}, lambda r: {"point": 0}, lambda r: {"value": r.random()}),
    "items": (
        {"task": "items"},
        lambda r: {"items": _numbers(r)},
        lambda r: {"relevant": [at for at, flag in enumerate(_flags(r)) if flag]},
    ),
}
TASKS["mean recall"] = ({"task": "items", "min_recall": "mean"}, *TASKS["items"][1:])


def random_log(rng, task, layout, weights):
    """Events in the order of their times. In the layout `rows`, each label repeats its prediction."""
    _, predict, answer = TASKS[task]
    events = []
    for number in range(rng.randint(5, 40)):
        prediction = {"id": number, "group": rng.choice("gh"), **predict(rng)}
        labels = [
            {"id": number, "priority": rng.randrange(3), "weight": rng.choice(weights)}
            | answer(rng)
            for _ in range(rng.choice([0, 1, 1, 1, 2, 3]))
        ]
        labels += labels[:1] * (rng.random() < 0.2)
        if layout == "rows":
            events += [prediction | each for each in labels] or [prediction]
        else:
            events += [{**prediction, "kind": "prediction"}] * rng.choice([0, *[1] * 8, 2])
            events += [{**each, "kind": "label"} for each in labels]
    rng.shuffle(events)
    return [{**event, "ts": START + at} for at, event in enumerate(events)]


def as_records(rows):
    """A row is a prediction, and then its label if it has one."""
    return [
        {**row, "kind": kind}
        for row in rows
        for kind in ("prediction", "label")[: 1 + ("priority" in row)]
    ]


COUNTS = ("unlabelled", "orphan_labels", "rejected", "conflicting_labels")


def figures(summary):
    streams = {
        each["group"]: (each["threshold"], each["predictions"], each["labels"], each["misses"])
        for each in summary["streams"]
    }
    return streams, [summary[name] for name in COUNTS]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["rows", "mixed", "two files"])
@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    weights=st.sampled_from([[1], [1, 2, 4], [1, 1, 1, 500]]),
    groups=st.booleans(),
    restarts=st.sets(st.integers(1, 60), max_size=3),
)
def test_calibrate_replay_and_run_agree_on_any_log(task, layout, seed, weights, groups, restarts):
    log = random_log(random.Random(seed), task, layout, weights)
    model = {**TASKS[task][0], "alpha": 0.3, "adapt": "rolling", "min_labels": 1, "groups": groups}
    config = config_of({**model, "label_wait": 0}, inputs=MIXED if layout == "mixed" else None)
    files = [log]
    if layout == "two files":
        files = [[each for each in log if each["kind"] == kind] for kind in ("prediction", "label")]
    summary = replayed(config, *files)
    records = as_records(log) if layout == "rows" else log
    assert figures(served(config, records, restarts)) == figures(summary)
    streams = {each["group"]: each for each in summary["streams"] if each["labels"]}
    if not streams:
        with pytest.raises(Failure, match="no usable row"):
            calibrated(config, *files)
        return
    result, skipped = calibrated(config, *files)
    fitted = {each.name.value: (each.fit.threshold, len(each.examples)) for each in result.streams}
    assert fitted == {
        group: (each["threshold"], each["window_labels"])
        for group, each in streams.items()
        if each["window_labels"]
    }
    assert (skipped.unmatched, skipped.rejected, skipped.conflicting) == tuple(
        summary[name] for name in COUNTS[1:]
    )


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), is_censored=st.booleans())
def test_a_row_that_is_alone_gives_what_the_join_would(task, seed, is_censored):
    rng = random.Random(seed)
    oddities = [
        {"served": {"threshold": 0.5}},
        {"model_version": "b"},
        {"priority": "x"},
        *[{}] * 5,
    ]
    rows = [row | rng.choice(oddities) for row in random_log(rng, task, "rows", [1, 2, 500])]
    feedback = {"feedback": "served", "initial_threshold": 0.5} if is_censored else {}
    config = config_of(TASKS[task][0] | feedback)
    fast = examples.read_examples(config, [numbered(rows)], None, lambda *_: 0)
    with mock.patch.object(examples._Collector, "_example_alone", return_value=None):
        assert fast == examples.read_examples(config, [numbered(rows)], None, lambda *_: 0)
