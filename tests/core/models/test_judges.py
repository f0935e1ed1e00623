"""A judge and a few reviews, held to the truth that the simulation knows."""

import math

import numpy as np
import pytest

from monitor.core.calibration.judge_scores import JudgeScores
from monitor.core.calibration.window import Window
from monitor.core.packing import pack
from tests.support.core import DAY, NOW, Core
from tests.support.judges import JudgedLoop, Requests, ReviewedStream, estimate_from
from tests.support.traffic import MODELS

REQUESTS = Requests.made_up()


def loop_of(seed=0, **model):
    return JudgedLoop(REQUESTS, seed, per_day=1500, reviews=300, **{"window": 1000, **model})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("judge", "model"),
    [
        ("half lenient", {}),
        ("lenient", {"task": "answer"}),
        ("all random", {}),
        ("15% random", {"adapt": "rolling"}),
        ("half lenient", {"review": {"per_day": 300}}),
    ],
)
def test_true_coverage_holds_whatever_the_judge_says(judge, model):
    loop = loop_of(**model).run(16, judge).finish()
    stream, truth = loop.stream(), np.array(loop.truth)
    settled = truth[3 * loop.per_day :]
    # Two errors of about one size add up: the reviews' sampling, and the debt left at the end.
    error = 4 * math.sqrt(2 * 0.09 / settled[:, 2].sum())
    assert settled[:, 0].mean() == pytest.approx(0.9, abs=error)
    assert stream["misses"] == np.sum(truth[:, 2] & ~truth[:, 0])
    assert stream["judge"]["coverage"] == pytest.approx(truth[:, 1].mean())
    assert abs(stream["judge"]["coverage"] - 0.9) > error
    assert stream["judge"]["steering"]
    assert not loop.alarms() & {"judge_drift", "label_bias"}


@pytest.mark.long
def test_a_fair_judge_moves_the_threshold_before_any_review_can():
    def first_hard_day(judge):
        loops = (loop_of(seed, window=300).run(5, judge).run(1, judge, True) for seed in range(3))
        return np.mean([loop.days.coverage[-1] for loop in loops])

    assert first_hard_day("fair") > first_hard_day(None) + 0.04


@pytest.mark.slow
def test_a_judge_that_stops_leaves_the_reviews_in_charge_until_it_is_back():
    loop = loop_of().run(4)
    assert loop.stream()["judge"]["steering"]
    loop.run(1, None, is_hard=True)
    model = loop.core.models["quiz"]
    stream = model.state.versions[""].pooled
    assert not loop.stream()["judge"]["steering"]
    assert loop.stream()["threshold"] == stream.controller.offer(stream.window, model.config)[0]
    assert loop.run(1).stream()["judge"]["steering"]


@pytest.mark.slow
def test_a_restart_changes_nothing():
    steady, restarted = loop_of(review={"per_day": 300}), loop_of(review={"per_day": 300})
    for _ in range(4):
        steady.run(1)
        restarted.run(1).core.restart()
    assert restarted.core.summary(steady.now) == steady.core.summary(steady.now)


def test_a_judge_alone_is_doubtful_and_gives_no_threshold():
    core = Core({"trust_priority": 1, "score": "given"})
    for n in range(500):
        core.score(n, n / 500)
    assert core.totals("verdict", "threshold", "labels") == ("doubtful", math.inf, 0)
    assert "judge_only" in core.stream()["reasons"]


def events_of(task, rng):
    confidences = rng.random(3).tolist()
    correct = (rng.random(3) < np.sqrt(confidences)).tolist()
    samples = [{"score": each} for each in confidences]
    return {
        "classification": ({"probs": rng.dirichlet([1] * 3).tolist()}, {"label": 0}),
        "answer": ({"confidence": confidences[0]}, {"correct": correct[0]}),
        "claims": ({"claims": confidences}, {"correct": correct}),
        "generation": ({"samples": samples, "audit": True}, {"correct": correct}),
        "interval": ({"point": 0}, {"value": rng.normal()}),
        "items": ({"items": confidences}, {"relevant": np.flatnonzero(correct).tolist()}),
    }[task]


@pytest.mark.slow
@pytest.mark.parametrize("task", MODELS)
def test_a_judge_steers_each_group_of_every_task(task):
    settings = {**MODELS[task], "trust_priority": 1, "groups": True, "min_labels": 30}
    core, rng = Core(settings), np.random.default_rng(0)
    for n in range(1200):
        prediction, label = events_of(task, rng)
        core.predict(n, group="ab"[n % 2], **prediction)
        core.label(n, **label)
        if n % 6 < 2:
            core.label(n, **label, priority=1, weight=1 + n % 4)
    for group in "ab":
        judge = core.stream(group)["judge"]
        assert (judge["labels"], judge["agreement"], judge["steering"]) == (600, 1, True)


def test_where_labels_give_no_scores_the_judge_moves_nothing():
    settings = {"task": "answer", "feedback": "served", "initial_threshold": 0.5}
    alone, judged = Core(settings), Core({**settings, "trust_priority": 1})
    for n, confidence in enumerate(np.random.default_rng(0).random(600).tolist()):
        for core in (alone, judged):
            core.predict(n, confidence=confidence)
            if not n % 3:
                core.label(n, correct=confidence > 0.6, priority=1)
        judged.label(n, correct=True)
    assert judged.totals("threshold", "misses") == alone.totals("threshold", "misses")


def test_past_distributions_are_bounded_for_any_horizon():
    scores, trusted, rng = JudgeScores(), Window(), np.random.default_rng(0)
    trusted.add(0.5, 1, 0, 0, 10)
    for n, score in enumerate(rng.random(30_000).tolist()):
        if scores.add(score, 100):
            scores.make((n, n), trusted, 100, 1, horizon=math.inf)
    assert len(pack(scores)) < 100_000
    assert scores.at((60, 60)) is not None


def sample(rng, count, flipped):
    truth = rng.random(count) < 0.9
    return truth, truth ^ (rng.random(count) < flipped)


@pytest.mark.slow
@pytest.mark.parametrize("flipped", [0.01, 0.05, 0.5])
def test_the_estimate_agrees_with_ppi_python(flipped):
    from ppi_py import ppi_mean_ci

    truth, opinions = sample(np.random.default_rng(0), 50_000, flipped)
    found = estimate_from(truth, opinions, np.arange(50_000) < 2000)
    theirs = ppi_mean_ci(1.0 * truth[:2000], 1.0 * opinions[:2000], 1.0 * opinions[2000:], 0.05)
    # Ours adds two unseen errors to the variance, which widens it by under a tenth of its reach.
    assert found.interval == pytest.approx(np.ravel(theirs), abs=0.0005)


@pytest.mark.parametrize("flipped", [0.0, 0.03, 0.5])
def test_the_interval_holds_the_truth_in_95_of_100_runs(flipped):
    rng, runs = np.random.default_rng(0), 500
    found = [estimate_from(*sample(rng, 2000, flipped), np.arange(2000) < 200) for _ in range(runs)]
    held = np.mean([each.interval[0] <= 0.9 <= each.interval[1] for each in found])
    assert held >= 0.95 - 4 * math.sqrt(0.95 * 0.05 / runs)


def test_a_judge_that_turns_lenient_raises_judge_drift():
    stream = ReviewedStream(0).run(3000)
    assert stream.raised == []
    assert stream.run(1000, passes=1.0).first("judge_drift")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("others", "is_weighted", "is_raised"),
    [(0, False, True), (0.1, False, True), (0.1, True, False)],
)
def test_labels_of_the_confident_raise_label_bias_unless_weighted(others, is_weighted, is_raised):
    stream = ReviewedStream(0).run(6000, lambda sure: 1 if sure > 0.3 else others, is_weighted)
    assert bool(stream.first("label_bias")) == is_raised


def test_drifting_inputs_are_no_label_bias():
    stream = ReviewedStream(0).run(6000, lambda sure: 0.5, drift=5)
    assert {kind for kind, _ in stream.raised} == {"input_drift"}


def test_reviewing_only_the_confident_is_never_green():
    core, rng = Core({"task": "answer", "trust_priority": 1}), np.random.default_rng(0)
    for n, (confidence, chance) in enumerate(rng.random((2000, 2)).tolist()):
        core.predict(n, NOW - DAY + n, confidence=confidence, served={"threshold": 0.0})
        if confidence > 0.3:
            core.label(n, NOW - DAY + n, correct=chance < 0.92, priority=1)
    summary = core.summary(NOW - DAY + 2000)
    assert (summary["verdict"], summary["reasons"]) == ("doubtful", ["label_bias"])
