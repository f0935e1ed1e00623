"""Promises that the mean coverage of one plain stream does not show."""

import math

import numpy as np
import pytest

from monitor.core.calibration.split import Example, split_conformal
from tests.support.core import Core, judged, model_of


@pytest.mark.parametrize("feedback", ["full", "served"])
def test_one_label_moves_the_level_by_at_most_one_over_the_labels_in_flight(feedback):
    in_flight, settled = 200, 1500
    core = Core({"score": "given", "gamma": 0.05, "feedback": feedback, "initial_threshold": 0.9})
    model, covered, moves = core.models["quiz"], [], []

    def level():
        pooled = model.state.versions[""].pooled
        return (
            pooled.controller.level
            if feedback == "full"
            else pooled.controller.level_in(pooled.window)
        )

    for number, score in enumerate(np.random.default_rng(0).random(2 * settled).tolist()):
        covered.append(score <= model.serving("", "").threshold)
        core.predict(number, scores={"A": score})
        before = level()
        if (late := number - in_flight) >= 0:
            core.label(
                late, **({"label": "A"} if feedback == "full" else {"covered": covered[late]})
            )
        moves.append(abs(level() - before))
    # A miss moves it by about 0.9 of the step. Gamma alone would be ten times the limit.
    assert 0.5 / in_flight < max(moves[settled:]) <= 1 / in_flight


def test_the_long_run_bound_holds_in_a_small_group_that_drifts_behind_a_healthy_average():
    alpha, gamma, rng = 0.1, 0.05, np.random.default_rng(0)
    model = model_of(alpha=alpha, gamma=gamma, groups=True, window=100, min_labels=20)
    own = []
    for number in range(500):
        for score in rng.random(19).tolist():
            model.apply(judged(score, model.serving("", "steady"), group="steady"))
        serving = model.serving("", "rising")
        fact = judged(float(number), serving, group="rising")
        model.apply(fact)
        if serving.status not in ("warming_up", "fallback"):
            own.append(fact.after.covered)
    assert len(own) == 500 - 20
    assert own.count(False) <= alpha * (len(own) + 5 / gamma) + 1


def test_calibrating_on_a_weighted_sample_covers_the_traffic_and_not_the_sample():
    config, rng = model_of().config, np.random.default_rng(0)
    traffic, heaviest, runs, coverage = 1000, 4, 200, []
    for _ in range(runs):
        scores = rng.random(traffic)  # Uniform, so a threshold is its own coverage.
        weights = np.where(scores > 0.8, heaviest, 1)
        labelled = rng.random(traffic) < 1 / weights
        examples = [
            Example("quiz", "", "", None, None, score, weight, 0.5)
            for score, weight in zip(
                scores[labelled].tolist(), weights[labelled].tolist(), strict=True
            )
        ]
        coverage.append(split_conformal(config, examples).threshold)
    error = 4.5 * np.std(coverage) / math.sqrt(runs)
    # It may be over by the next request's weight, and by that of the row at the threshold.
    assert 0.9 - error <= np.mean(coverage) <= 0.9 + 2 * heaviest / traffic + error
