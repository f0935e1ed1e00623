"""Split conformal prediction against its theory, against crepes, and on real scores."""

import math

import numpy as np
import pytest
from crepes import ConformalClassifier

from monitor.core.calibration.ranking import Ranking
from monitor.tasks import build_task
from tests.support.data import data_path, data_rows
from tests.support.processes import cli_json
from tests.support.splits import half_splits


@pytest.mark.slow
@pytest.mark.parametrize(("count", "alpha"), [(9, 0.1), (25, 0.1), (99, 0.45), (200, 0.05)])
def test_mean_coverage_is_within_one_rank_above_the_promise(count, alpha):
    rng, splits = np.random.default_rng(0), 20_000
    # With uniform scores a threshold is its own coverage, which follows Beta(k, n + 1 - k).
    coverage = np.mean([Ranking(rng.random(count)).threshold(alpha) for _ in range(splits)])
    tolerance = 4.5 * math.sqrt(alpha * (1 - alpha) / (count + 2) / splits)
    assert 1 - alpha - tolerance <= coverage <= 1 - alpha + 1 / (count + 1) + tolerance


@pytest.mark.slow
def test_calibrate_gives_the_reference_threshold_of_mmlu():
    (entry,) = cli_json("calibrate", data_path("mmlu"))["models"]["default"]["thresholds"]
    assert (entry["threshold"], entry["labels"]) == (pytest.approx(0.829707, abs=5e-7), 2886)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("score", "coverage", "size"), [("lac", 0.901, 3.14), ("aps", 0.900, 3.30)]
)
def test_half_splits_of_mmlu_give_the_reference_figures(score, coverage, size):
    splits = half_splits({"task": "classification", "score": score}, data_rows("mmlu"))
    splits.assert_mean(splits.coverage, coverage, rounding=0.0005)
    splits.assert_mean(splits.size, size, rounding=0.005)
    tolerance = 4.5 * splits.coverage.std() / math.sqrt(len(splits.coverage))
    assert 0.9 - tolerance <= splits.coverage.mean() <= 0.9 + 1 / 1444 + tolerance
    if score == "lac":
        by_subject = sorted(splits.by_group.values(), key=np.mean)
        splits.assert_mean(by_subject[0], 0.826, rounding=0.0005)
        splits.assert_mean(by_subject[-1], 0.945, rounding=0.0005)


def test_aps_without_randomising_always_gives_all_four_options_of_mmlu():
    splits = half_splits(
        {"task": "classification", "score": "aps", "randomize": False}, data_rows("mmlu"), 20
    )
    assert splits.size.mean() == pytest.approx(4, abs=0.005)


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.45])
@pytest.mark.parametrize("count", [99, 1000])
def test_sets_agree_with_crepes(alpha, count):
    rows, task = data_rows("mmlu"), build_task({"task": "classification"})
    np.random.default_rng(0).shuffle(rows)
    known, new = rows[:count], rows[count:]
    oracle = ConformalClassifier().fit(np.array([1 - row["probs"][row["label"]] for row in known]))
    matrix = np.array([[1 - row["probs"][option] for option in "ABCD"] for row in new])
    expected = oracle.predict_set(matrix, confidence=1 - alpha - 1e-12, smoothing=False)
    scores = (task.judge(task.read(row, row["id"]), 0, row["label"]).score for row in known)
    threshold = Ranking(scores).threshold(alpha)
    sets = [task.output(task.read(row, row["id"]), threshold) for row in new]
    assert [[option in chosen for option in "ABCD"] for chosen in sets] == expected.astype(
        bool
    ).tolist()
