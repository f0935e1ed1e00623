"""Learn-then-Test's promise, summed over every outcome, so that it needs no seed or tolerance."""

import math

import pytest
from scipy.stats import binom

from monitor.core.calibration.learn_then_test import learn_then_test
from monitor.core.calibration.split import Example
from monitor.tasks.generation import Draws, Generation

ORDERING, TESTING = 0.0, 0.99  # Draws that put a row in either part.


def rows(count, draw, correct, scores=(0.5, 0.5), weight=1):
    features = Draws(list(scores), [None] * len(scores), None, True)
    return [Example("", "", "", features, correct, 0, weight, draw)] * count


@pytest.mark.slow
@pytest.mark.parametrize("ordering_misses", [0, 8, 30])
@pytest.mark.parametrize(
    ("alpha", "delta", "count", "weight"),
    [(0.2, 0.1, 160, 1), (0.1, 0.05, 200, 1), (0.3, 0.2, 90, 7)],
)
def test_a_risk_just_over_alpha_is_chosen_with_a_chance_of_at_most_delta_and_nearly_that(
    alpha, delta, count, weight, ordering_misses
):
    """The worst case: a second sample is always right, and the first is wrong a little too often.

    So stopping at one breaks the promise. The misses among the testing rows are binomial, and the
    promise must hold whatever the ordering rows were.
    """

    def part(size, misses, draw):
        wrong = rows(misses, draw, [False, True], weight=weight)
        return wrong + rows(size - misses, draw, [True, True], weight=weight)

    def stops_at_one(misses):
        examples = part(40, ordering_misses, ORDERING) + part(count, misses, TESTING)
        _, fit = learn_then_test(Generation(delta=delta), alpha, examples)
        return fit.threshold < 1

    law = binom(count, alpha + 1e-9)
    passing = [misses for misses in range(count + 1) if stops_at_one(misses)]
    chance = law.pmf(passing).sum()
    assert chance <= delta
    assert chance + law.pmf(len(passing)) > delta, "one more miss could have been allowed"


def test_testing_stops_at_the_first_failure_in_the_order_of_the_other_rows():
    """Going on, or ordering by the testing rows, would give chance one try for each candidate."""
    scores = (0.1, 0.9, 0.9)
    # From safest to cheapest: keep the last two samples, only the second, or only the first.
    ordering = [
        *rows(90, ORDERING, [True, True, True], scores),
        *rows(5, ORDERING, [False, True, True], scores),
        *rows(5, ORDERING, [False, False, True], scores),
    ]
    testing = rows(200, TESTING, [True, False, True], scores)
    task, fit = learn_then_test(Generation(), 0.2, ordering + testing)
    assert task.output(testing[0].features, fit.threshold) == [1, 2]


def test_faultless_rows_prove_nothing_until_there_are_enough():
    alpha, delta = 0.1, 0.05
    enough = math.ceil(math.log(delta) / math.log(1 - alpha))

    def fit(count):
        examples = rows(40, ORDERING, [True, True]) + rows(count, TESTING, [True, True])
        found = learn_then_test(Generation(delta=delta), alpha, examples)[1]
        return found.threshold, found.status

    assert fit(enough - 1) == (math.inf, "warming_up")
    assert fit(enough) == (-math.inf, "ok")


@pytest.mark.parametrize(("heavy", "status"), [(1, "ok"), (20, "warming_up")])
def test_unequal_weights_count_as_their_effective_number(heavy, status):
    """It takes 29 faultless rows. With one of weight 20, these 40 are worth 59² / 439, under 8."""
    right = [True, True]
    testing = rows(39, TESTING, right) + rows(1, TESTING, right, weight=heavy)
    _, fit = learn_then_test(Generation(delta=0.05), 0.1, rows(40, ORDERING, right) + testing)
    assert fit.status == status
