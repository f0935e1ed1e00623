"""The other tasks on real model outputs."""

import json
import math

import numpy as np
import pytest

from monitor.runners.offline.calibrate import Calibration
from tests.support.core import config_of, examples_of
from tests.support.data import data_path, data_rows, write_rows
from tests.support.processes import cli, cli_json
from tests.support.splits import half_splits

pytestmark = pytest.mark.slow


def config_file(tmp_path, **model):
    (tmp_path / "monitor.yaml").write_text(json.dumps({"models": {"default": model}}))
    return tmp_path / "monitor.yaml"


@pytest.mark.parametrize(
    ("name", "model", "threshold", "digits"),
    [
        ("claims_rag", {"task": "claims"}, 0.401998, 6),
        ("claims_rag", {"task": "claims", "min_correct": 0.8}, 0.381705, 6),
        ("answers_nq", {"task": "answer"}, -0.9406, 4),
        ("demand_texas", {"task": "interval"}, 2206, 0),
    ],
)
def test_calibrate_gives_the_reference_threshold(name, model, threshold, digits, tmp_path):
    document = cli_json("calibrate", "--config", config_file(tmp_path, **model), data_path(name))
    assert round(document["models"]["default"]["default_threshold"], digits) == threshold


def test_answers_nq_shows_37_percent_of_which_27_are_wrong(tmp_path):
    config = config_file(
        tmp_path, task="answer", adapt="frozen", calibration_file=str(data_path("answers_nq"))
    )
    (stream,) = cli_json("replay", "--config", config, data_path("answers_nq"), "--json")["streams"]
    assert (round(stream["shown_share"], 2), round(stream["error_among_shown"], 2)) == (0.37, 0.27)


def test_half_splits_of_claims_rag():
    full = half_splits({"task": "claims"}, data_rows("claims_rag"))
    full.assert_mean(full.coverage, 0.901, rounding=0.0005)
    full.assert_mean(full.size, 0.47, rounding=0.005)
    full.assert_mean(full.empty, 0.18, rounding=0.005)
    full.assert_mean(full.by_group["hotpotqa"], 0.818, rounding=0.0005)
    partial = half_splits({"task": "claims", "min_correct": 0.8}, data_rows("claims_rag"))
    partial.assert_mean(partial.coverage, 0.926, rounding=0.0005)
    partial.assert_mean(partial.size, 0.55, rounding=0.005)


def test_half_splits_of_demand_texas():
    splits = half_splits({"task": "interval"}, data_rows("demand_texas"), count=20)
    splits.assert_mean(splits.coverage, 0.900, rounding=0.0005)


@pytest.mark.long
def test_thresholds_by_group_rescue_the_group_that_a_pooled_one_fails(tmp_path):
    rows, rng = data_rows("claims_rag"), np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(11)])[:30_000]
    log = write_rows(
        tmp_path / "log.jsonl", [{**rows[at], "id": number} for number, at in enumerate(order)]
    )

    def coverage(groups):
        summary = cli_json(
            "replay", "--config", config_file(tmp_path, task="claims", groups=groups), log, "--json"
        )
        return {stream["group"]: stream["coverage"] for stream in summary["streams"]}

    pooled, grouped = coverage(groups=False), coverage(groups=True)
    print(f"worst group: pooled {min(pooled.values()):.3f}, grouped {min(grouped.values()):.3f}")
    assert pooled["hotpotqa"] < 0.85
    assert min(grouped.values()) >= 0.87


def test_samples_nq_is_unreachable_and_says_what_is_possible():
    done = cli("calibrate", data_path("samples_nq"))
    (entry,) = json.loads(done.stdout)["models"]["default"]["thresholds"]
    assert (entry["status"], round(entry["best_coverage"], 2)) == ("unreachable", 0.62)
    assert f"the best possible is {entry['best_coverage']:.3f}" in done.stderr


@pytest.mark.parametrize(("draws", "share"), [(1, 0.45), (3, 0.54)])
def test_the_share_of_samples_nq_that_is_right_within_a_few_draws(draws, share):
    config = config_of({"task": "generation"})
    rows = [
        {**row, "samples": row["samples"][:draws], "correct": row["correct"][:draws]}
        for row in data_rows("samples_nq")
    ]
    assert (
        round(np.mean([example.score < math.inf for example in examples_of(config, rows)]), 2)
        == share
    )


@pytest.mark.long
def test_learn_then_test_on_samples_nq_keeps_its_promise_with_few_samples():
    config, rng = config_of({"task": "generation", "alpha": 0.48}), np.random.default_rng(0)
    examples, held_out = examples_of(config, data_rows("samples_nq")), []
    for _ in range(100):
        known, new = (
            [examples[at] for at in half]
            for half in np.array_split(rng.permutation(len(examples)), 2)
        )
        measured = Calibration(config.models["quiz"], known).measure(new)
        held_out.append((measured.coverage, measured.size, measured.drawn))
    coverage, kept, drawn = np.mean(held_out, axis=0)
    print(f"{coverage=:.3f} {kept=:.2f} {drawn=:.2f}")
    assert coverage >= 0.52
    assert kept <= 3.5
