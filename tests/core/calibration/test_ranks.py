import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.calibration import ranking
from monitor.core.calibration.ranking import Ranking, conformal_rank
from tests.support.core import DAY, NOW, Core

ROLLING = {"score": "given", "adapt": "rolling"}


@pytest.mark.parametrize(
    ("count", "alpha", "threshold"),
    [(19, 0.1, 18), (10, 0.1, 10), (9, 0.1, 9), (8, 0.1, math.inf), (99, 0.45, 55)],
)
def test_the_threshold_of_the_scores_one_to_n(count, alpha, threshold):
    core = Core({**ROLLING, "alpha": alpha})
    for score in range(count, 0, -1):
        core.score(score, score)
    assert core.stream()["threshold"] == threshold


def test_the_rank_equals_rational_arithmetic_at_every_whole_percent():
    for percent in range(1, 100):
        for count in range(400):
            assert conformal_rank(count, percent / 100) == math.ceil(
                (count + 1) * Fraction(100 - percent, 100)
            )


def test_tied_scores_are_all_covered():
    core = Core({"score": "given"})
    for number in range(5000):
        core.score(number, 0.25)
    assert core.totals("coverage", "threshold", "alarms") == (1, 0.25, [])


@given(
    st.lists(st.sampled_from([-math.inf, 0.0, 1.0, 2.0, math.inf]) | st.floats(0, 3), max_size=120),
    st.integers(1, 40),
)
def test_a_ranking_agrees_with_a_sorted_list_as_a_window_slides(scores, capacity):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_RUN", 2)
        ranked, held = Ranking(scores[:capacity]), scores[:capacity]
        for score in scores[capacity:]:
            below, ties = sum(each < score for each in held), held.count(score)
            assert ranked.percentile(score, 0.5) == (below + 0.5 * (ties + 1)) / (len(held) + 1)
            ranked.add(score)
            held.append(score)
            ranked.remove(held.pop(0))
            padded = [-math.inf, *sorted(held), math.inf]
            for level in (0.01, 0.3, 0.9, 1.0):
                assert ranked.threshold(level) == padded[conformal_rank(len(held), level)]


def test_a_window_forgets_by_count():
    core = Core({**ROLLING, "window": 19})
    for score in range(1, 101):
        core.score(score, score)
    assert core.totals("window_labels", "threshold") == (19, 99)


def test_a_window_forgets_by_age_even_while_idle():
    core = Core({**ROLLING, "max_age": "1d"})
    for number in range(40):
        core.score(number, 9 if number < 20 else 1, time=NOW - (3 if number < 20 else 1.5) * DAY)
    assert core.totals("window_labels", "threshold") == (20, 1)
    core.engine.advance(NOW)
    assert core.totals("window_labels", "threshold", "status") == (0, math.inf, "warming_up")


def test_each_version_has_its_own_window():
    core = Core(ROLLING)
    for number in range(40):
        core.score(number, number % 2 + 1, model_version=f"v{number % 2 + 1}")
    assert [core.stream(model_version=version)["threshold"] for version in ("v1", "v2")] == [1, 2]
