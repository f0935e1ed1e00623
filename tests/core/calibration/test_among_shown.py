"""The promise of `calibrate` under `promise: shown`, and what it says when it cannot keep it."""

import math
import re

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.answer_calibration import ALPHA, DELTA, METHODS, on_splits
from monitor.core.calibration.among_shown import among_shown, why_all_hidden
from monitor.core.calibration.sequence import chance_to_show, rows_needed, steps
from monitor.core.calibration.split import Example
from monitor.tasks.answer import Answer
from tests.support.answers import Answers
from tests.support.data import data_rows

TASK = Answer(promise="shown")
RARELY = 1e-5  # How often a sound rule may fail a test here, over all seeds.


def examples(confidences, wrong, weights=1.0, draws=0.0):
    columns = (each.tolist() for each in np.broadcast_arrays(confidences, wrong, weights, draws))
    return [
        Example("", "", "", confidence, not is_wrong, confidence if is_wrong else -math.inf, *rest)
        for confidence, is_wrong, *rest in zip(*columns, strict=True)
    ]


def ranked(count, wrong_at=()):
    """The surest comes first, and the confidence at rank k is -k."""
    return examples(-np.arange(float(count)), np.isin(np.arange(count), wrong_at))


@pytest.mark.parametrize(("alpha", "delta"), [(0.05, 0.05), (0.01, 0.001), (0.3, 0.5), (0.9, 0.1)])
@pytest.mark.parametrize("rows", [1, 59, 400, 5000, 200_000])
def test_the_steps_share_out_delta_and_end_with_every_row(rows, alpha, delta):
    shown, added = zip(*steps(rows, alpha, delta), strict=True)
    assert sum(added) == pytest.approx(delta)
    assert list(shown) == sorted(set(shown))
    assert shown[-1] == rows


@pytest.mark.slow
@pytest.mark.parametrize("levels", [None, 4])
def test_where_every_threshold_is_just_over_alpha_one_passes_in_at_most_delta(levels):
    rng, runs, task = np.random.default_rng(0), 800, Answer(promise="shown", delta=0.2)
    passed = 0
    for _ in range(runs):
        confidences = rng.integers(levels, size=200) * 1.0 if levels else rng.random(200)
        rows = examples(confidences, rng.random(200) < 0.3 + 1e-9)
        passed += among_shown(task, 0.3, rows).threshold < math.inf
    assert 0 < passed <= binom.isf(RARELY, runs, task.delta)


def test_weights_undo_a_sample_that_favours_right_answers():
    """A third of the wrong answers are labelled, so the sample looks twice as good as alpha."""
    rng, runs, passed, unweighted = np.random.default_rng(0), 150, 0, 0
    for _ in range(runs):
        wrong = rng.random(500) < 0.2 + 1e-9
        wrong = wrong[~wrong | (rng.random(500) < 1 / 3)]
        confidences, draws = rng.random((2, len(wrong)))
        weighted = examples(confidences, wrong, 1.0 + 2 * wrong, draws)
        passed += among_shown(TASK, 0.2, weighted).threshold < math.inf
        unweighted += among_shown(TASK, 0.2, examples(confidences, wrong)).threshold < math.inf
    assert passed <= binom.isf(RARELY, runs, TASK.delta) < unweighted


def test_one_weight_for_all_changes_nothing():
    rng = np.random.default_rng(0)
    confidences, draws = rng.random((2, 2000))
    wrong = rng.random(2000) < 0.2 * (1 - confidences) ** 2
    fits = {among_shown(TASK, 0.05, examples(confidences, wrong, w, draws)) for w in (0.1, 1, 7)}
    assert [fit.status for fit in fits] == ["ok"]


def test_faultless_rows_prove_nothing_until_there_are_enough():
    enough = math.ceil(math.log(0.05) / math.log(0.95))
    assert among_shown(TASK, 0.05, ranked(enough)).threshold == -math.inf
    assert among_shown(TASK, 0.05, ranked(enough - 1)).status == "warming_up"
    assert f"it needs {enough} with none wrong" in why_all_hidden(TASK, 0.05, ranked(enough - 1))


def test_a_later_start_gets_past_wrong_answers_among_the_surest():
    rows = ranked(4000, [*range(30), *range(3000, 4000)])
    assert 3000 <= -among_shown(TASK, 0.05, rows).threshold <= 3000 + 0.05 * 3200 - 30


def test_a_tie_is_shown_whole_or_not_at_all():
    """The surest tenth is faultless. In the tie below, the wrong answers come last in the file."""
    rows = examples(np.repeat([3.0, 2, 1], [100, 500, 400]), np.arange(1000) >= 500)
    assert among_shown(TASK, 0.05, rows).threshold == 2
    assert among_shown(TASK, 0.05, rows[::-1]).threshold == 2


def test_a_model_that_is_never_good_enough_is_not_sent_for_more_rows():
    rows = ranked(3000, range(0, 3000, 10))
    fit = among_shown(TASK, 0.05, rows)
    assert (fit.threshold, fit.status) == (math.inf, "unreachable")
    assert fit.best_coverage == pytest.approx(0.9)
    assert "not good enough at any threshold: at best 10.0%" in why_all_hidden(TASK, 0.05, rows)


def test_the_rows_that_it_asks_for_are_enough():
    def rows(count):
        return ranked(count, [*range(20, count // 2, 33), *range(count // 2, count)])

    assert among_shown(TASK, 0.05, rows(400)).status == "warming_up"
    asked = re.search(r"needs about ([\d,]+)", why_all_hidden(TASK, 0.05, rows(400)))[1]
    assert among_shown(TASK, 0.05, rows(int(asked.replace(",", "")))).status == "ok"


def test_the_planned_chance_is_that_of_calibrating():
    rng, runs, alpha, error, share = np.random.default_rng(0), 400, 0.2, 0.1, 0.5
    count = rows_needed(alpha, 0.05, error, share, 0.7)
    chance = chance_to_show(count, alpha, 0.05, error, share)
    last = max(step.shown for step in steps(count, alpha, 0.05) if step.shown <= share * count)
    reached = 0
    for _ in range(runs):
        wrong = [*np.flatnonzero(rng.random(last) < error), *range(last, count)]
        reached += -among_shown(TASK, alpha, ranked(count, wrong)).threshold >= last
    assert 0.7 <= chance < 0.9
    assert binom.ppf(RARELY, runs, chance) <= reached <= binom.isf(RARELY, runs, chance)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tickets", "answers_images"])
def test_on_real_answers_it_keeps_alpha_and_shows_no_less_than_mapies_defaults(name):
    pool, splits = Answers.of_rows(data_rows(name)[:50_000]), 40
    methods = dict(list(METHODS.items())[:2])
    (over, share), (_, its_share) = on_splits(pool, 2000, splits, methods).values()
    assert over <= binom.isf(RARELY, splits, DELTA)
    assert its_share <= share <= pool.best(ALPHA)[1]
    assert share > 0
