import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.client.table import Table
from monitor.core.calibration.ranking import Ranking
from monitor.core.calibration.weighted import WeightedRanking
from monitor.core.calibration.window import Window
from monitor.core.models.document import build_document
from monitor.formats.wire import dumps
from tests.support.core import NOW, Core

GIVEN = {"score": "given", "adapt": "rolling"}


def test_a_small_group_falls_back_and_a_large_one_has_its_own_threshold():
    core = Core({**GIVEN, "groups": True, "min_labels": 100})
    for number in range(1008):
        group, score = ("small", 3) if number < 8 else ("easy", 1) if number % 2 else ("hard", 2)
        core.score(number, score, group=group)
    served = {
        stream["group"]: (stream["threshold"], stream["status"])
        for stream in core.summary()["streams"]
    }
    assert served == {
        "*": (2, "ok"),
        "easy": (1, "ok"),
        "hard": (2, "ok"),
        "small": (2, "fallback"),
    }
    table = Table(dumps(build_document(core.models["quiz"], 1, "test", NOW)))
    assert [table.lookup("", group)[0] for group in ("easy", "small", "unseen")] == [1, 2, 2]


def test_the_unnamed_group_is_listed_with_its_past_once_there_is_another():
    core = Core(GIVEN)
    core.score(1, 0.5)
    assert [stream["group"] for stream in core.summary()["streams"]] == ["*"]
    core.score(2, 0.5, group="law")
    assert [(s["group"], s["labels"]) for s in core.summary()["streams"]] == [
        ("*", 2),
        ("", 1),
        ("law", 1),
    ]


def test_groups_past_the_cap_share_one_series_and_the_pooled_threshold():
    core = Core({**GIVEN, "groups": True, "max_groups": 5})
    for number in range(300):
        core.score(number, number, group=f"g{number}")
    overflow = core.stream("__overflow__")
    assert len(core.summary()["streams"]) == 7
    assert (overflow["labels"], overflow["status"], overflow["threshold"]) == (
        295,
        "fallback",
        core.stream()["threshold"],
    )


@given(
    st.lists(st.integers(0, 20), max_size=120),
    st.sampled_from([0.05, 0.1, 0.45]),
    st.sampled_from([0.5, 1, 7]),
)
def test_equal_weights_give_the_exact_rank(scores, alpha, weight):
    weighted, plain = WeightedRanking((score, weight) for score in scores), Ranking(scores)
    assert weighted.threshold(alpha) == plain.threshold(alpha)
    assert weighted.percentile(10, 0.3) == pytest.approx(plain.percentile(10, 0.3))


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from([1, 1, 1, 2, 10])), max_size=60))
def test_a_sliding_window_gives_the_weighted_quantile_of_what_it_holds(rows):
    window = Window()
    for at, (score, weight) in enumerate(rows):
        window.add(score, weight, 0, 0, capacity=6)
        held = rows[max(at - 5, 0) : at + 1]
        total = sum(w for _, w in held)
        needed = 0.5 * (total + sum(w * w for _, w in held) / total)
        enough = [s for s, _ in held if sum(w for other, w in held if other <= s) >= needed]
        assert window.ranking.threshold(0.5) == min(enough, default=math.inf)
        assert Window.restore(window.snapshot()).ranking.threshold(0.5) == window.ranking.threshold(
            0.5
        )


def test_weights_give_weighted_coverage_and_are_bounded():
    core = Core(GIVEN)
    for number, (score, weight) in enumerate([(0, 9), (1, 1), (1, 101)]):
        core.predict(number, scores=[score], served={"threshold": 0.5})
        core.label(number, label=0, weight=weight)
    assert core.totals("coverage", "weighted_coverage", "recent_coverage", "pending") == (
        0.5,
        0.9,
        0.9,
        1,
    )
    assert "max_weight" in core.last_refusal()
