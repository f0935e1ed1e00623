"""`plan`, and what `calibrate` says of its own result."""

import json
import math

import numpy as np
import pytest
from scipy.stats import beta

from monitor.core.calibration.ranking import Ranking, conformal_rank
from monitor.core.calibration.split import Example
from monitor.core.detectors.coverage import CoverageAlarm
from monitor.runners.offline.calibrate import Calibration
from monitor.tasks.classification import Classes
from tests.support.core import config_of
from tests.support.data import write_rows
from tests.support.detectors import seen, settings
from tests.support.processes import cli, cli_json


def chance_within(count, tolerance):
    rank = conformal_rank(count, 0.1)
    law = beta(rank, count + 1 - rank)
    return law.cdf(0.9 + tolerance) - law.cdf(0.9 - tolerance)


@pytest.mark.slow
def test_plan_gives_the_least_count_from_which_the_beta_law_holds():
    labels = cli_json("plan", "--tolerance", 0.05, "--confidence", 0.9, "--json")["labels"]
    assert (
        chance_within(labels - 1, 0.05)
        < 0.9
        <= min(chance_within(n, 0.05) for n in range(labels, 3 * labels))
    )
    rng, runs = np.random.default_rng(0), 5000
    within = np.mean(
        [abs(Ranking(rng.random(labels)).threshold(0.1) - 0.9) <= 0.05 for _ in range(runs)]
    )
    assert within == pytest.approx(chance_within(labels, 0.05), abs=4.5 * math.sqrt(0.09 / runs))


@pytest.mark.slow
def test_plan_holds_for_all_groups_at_once_and_counts_for_the_smallest():
    planned = cli_json("plan", "--groups", 10, "--smallest-share", 0.02, "--json")
    assert chance_within(planned["labels_per_group"], 0.02) ** 10 >= 0.95
    assert planned["labels"] == 50 * planned["labels_per_group"]
    assert "labels in each group" in cli("plan", "--groups", 10).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [("--alpha", 10), ("--tolerance", 1e-7), ("--confidence", "nan")]
)
def test_plan_refuses_what_it_cannot_answer(arguments):
    assert arguments[0] in cli("plan", *arguments, status=2).stderr


@pytest.mark.slow
def test_calibrate_reports_the_beta_interval_and_warns_of_useless_sets(tmp_path):
    rows = [
        {"id": n, "probs": [0.25 + n / 1e5, 0.25, 0.25, 0.25 - n / 1e5], "label": 3}
        for n in range(99)
    ]
    done = cli("calibrate", write_rows(tmp_path / "rows.jsonl", rows))
    (entry,) = json.loads(done.stdout)["models"]["default"]["thresholds"]
    assert entry["coverage_interval"] == pytest.approx(beta(90, 10).interval(0.95))
    assert "nearly useless" in done.stderr


@pytest.mark.slow
def test_compare_prefers_the_score_that_knows_the_noise(tmp_path):
    rng = np.random.default_rng(0)
    scales = rng.choice([0.1, 10], 2000).tolist()
    rows = [
        {"id": n, "point": 50 * n, "scale": s, "value": 50 * n + s * rng.normal()}
        for n, s in enumerate(scales)
    ]
    told = cli("calibrate", "--compare", write_rows(tmp_path / "rows.jsonl", rows)).stderr
    assert [line.split()[0] for line in told.splitlines()[-2:]] == ["scaled", "absolute"]
    assert "useless" not in told


def test_the_interval_allows_for_tied_scores():
    config, rng, runs = config_of({"score": "given"}), np.random.default_rng(0), 200
    held = 0
    for _ in range(runs):
        # Only 0.96 and 1 can be covered: 60% of scores are 0, 36% are 1, and 4% are 2.
        scores = rng.choice(3, 300, p=[0.6, 0.36, 0.04]).tolist()
        examples = [Example("quiz", "", "", Classes(None, [s]), "0", s, 1, 0.5) for s in scores]
        result = Calibration(config.models["quiz"], examples)
        low, high = result.interval(result.streams[0])
        held += low <= {1: 0.96, 2: 1}[result.streams[0].fit.threshold] <= high
    assert held / runs >= 0.95 - 4.5 * math.sqrt(0.95 * 0.05 / runs)


@pytest.mark.slow
def test_plan_says_what_a_review_budget_buys():
    options = ("plan", "--reviews-per-day", 300, "--groups", 2, "--smallest-share", 0.2)
    budget = cli_json(*options, "--json")["reviews"]
    assert budget["per_day"] == pytest.approx(100)  # Traffic of 1 to 4 is picked 1 to 2.
    assert (budget["days_to_threshold"], budget["days_to_verdict"]) == pytest.approx((1, 2))
    rng, delays = np.random.default_rng(0), []
    for _ in range(200):
        alarm, misses = CoverageAlarm(), rng.random(5000) < 1 - budget["fall_to"]
        delays.append(
            next(n for n, m in enumerate(misses.tolist()) if alarm.on_label(seen(m), settings()))
        )
    assert 100 * budget["days_to_alarm"] == pytest.approx(np.mean(delays), rel=0.15)
    assert "too few" not in cli(*options).stdout
    assert "too few for the verdict" in cli("plan", "--reviews-per-day", 10).stdout
