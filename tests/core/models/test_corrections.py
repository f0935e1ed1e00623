"""Labels that are corrected later, beside a run in which the right ones came first."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.core import Core
from tests.support.timed import HOUR, START


def corrected(model, wrong_label, labels_between, seed):
    """The threshold after 200 labels are corrected. Scores are uniform, so it is also the coverage."""
    core, scores = (
        Core({"score": "given", "min_labels": 100, **model}),
        np.random.default_rng(seed).random(2200 + labels_between),
    )
    for number, score in enumerate(scores.tolist()):
        core.predict(number, scores={"A": score, "worst": 2, "best": -1})
        core.label(number, label=wrong_label if 2000 <= number < 2200 else "A")
    for number in range(2000, 2200):
        core.label(number, label="A", priority=1)
    return core.models["quiz"].serving("", "").threshold


@pytest.mark.slow
@pytest.mark.parametrize("wrong_label", ["worst", "best", "unlisted"])
@pytest.mark.parametrize("labels_between", [0, 300, 1500])
def test_corrections_leave_the_threshold_where_the_right_labels_would_have(
    wrong_label, labels_between
):
    wrong, right = (corrected({}, label, labels_between, 0) for label in (wrong_label, "A"))
    # Outputs served meanwhile were really different, so allow the level's own wander, twice over.
    wander = 2 * math.sqrt(0.005 * 0.09 / 2)
    # False hits let the level rise by alpha, so up to 2 alpha of them really missed. That debt is
    # repaid over 1,000 labels, and the level's own error is then not known either.
    debt = 200 * 0.2 / 1000 + wander if wrong_label == "best" else 0
    assert right - wander <= wrong <= right + wander + debt


def test_corrections_do_not_throw_a_served_feedback_controller_to_the_other_extreme():
    core = Core(
        {"score": "given", "feedback": "served", "initial_threshold": 0.9, "min_labels": 100}
    )
    for number, score in enumerate(np.random.default_rng(0).random(2200).tolist()):
        core.predict(number, scores={"A": score, "worst": 1} if number >= 2000 else {"A": score})
        core.label(number, **({"covered": False} if number >= 2000 else {"label": "A"}))
    for number in range(2000, 2200):
        core.label(number, label="A", priority=1)
    # It may overshoot by two of the level's standard deviations, from a start that is as uncertain.
    assert core.stream()["threshold"] >= 0.9 - 6.5 * math.sqrt(0.005 * 0.09 / 2)


STEPS = st.one_of(
    st.tuples(
        st.just("predict"),
        st.integers(0, 7),
        st.sampled_from("uvw"),
        st.sampled_from(["", "a", "b"]),
    ),
    st.tuples(st.just("label"), st.integers(0, 7), st.booleans(), st.integers(0, 3)),
    st.tuples(st.just("wait"), st.sampled_from([1, 700, 2 * HOUR])),
    st.tuples(
        st.just("restart"),
        st.integers(1, 3),
        st.sampled_from([None, "10m"]),
        st.sampled_from([None, "5m"]),
        st.sampled_from([0, "20m"]),
    ),
)


@pytest.mark.slow
@settings(max_examples=250)
@given(st.lists(STEPS, min_size=25, max_size=60))
def test_misses_stay_between_zero_and_the_labels_whatever_the_revisions_silence_and_restarts(steps):
    def opened(store, cap, silence, batch, wait):
        model = {
            "feedback": "served",
            "initial_threshold": 0.5,
            "max_versions": cap,
            "max_groups": cap,
        }
        return Core(
            model | {"assume_correct_after": silence, "label_batch": batch, "label_wait": wait},
            store,
        )

    core, now, missed = opened(None, 1, "10m", None, 0), START, {}
    for kind, *about in [*steps, ("wait", 30 * HOUR)]:
        now += 1
        if kind == "predict" and about[0] not in missed:
            missed[about[0]] = False
            core.predict(about[0], now, probs=[1], model_version=about[1], group=about[2])
        elif kind == "label":
            core.label(about[0], now, covered=about[1], priority=about[2])
        elif kind == "wait":
            now += about[0]
            core.engine.advance(now)
        elif kind == "restart":
            core.commit()
            core = opened(core.store, *about)
        summary = core.summary()
        for totals in summary["streams"] + summary["retired"]:
            assert 0 <= totals["misses"] <= totals["labels"]
    assert summary["held_labels"] == 0


@pytest.mark.parametrize("later_caps", [1, 5])
def test_a_revision_goes_to_the_totals_that_counted_its_label(later_caps):
    core, served = (
        Core({"max_versions": 1, "max_groups": 1}),
        {"probs": [0.9, 0.1], "served": {"threshold": 0.5}},
    )
    for number, (version, group) in enumerate([("old", "a"), ("old", "b"), ("crowded out", "a")]):
        core.predict(number, START, model_version=version, group=group, **served)
        core.label(number, START, label=1)
    core.commit()
    core = Core({"max_versions": later_caps, "max_groups": later_caps}, core.store)
    core.predict("new", START + 2 * HOUR, model_version="crowded out", group="b", **served)
    for number in range(3):
        core.label(number, START + 3 * HOUR, label=0, priority=1)
    summary = core.summary()
    everything = summary["streams"] + summary["retired"]
    assert [totals["misses"] for totals in everything] == [0] * len(everything)
    assert summary["revised_labels"] == 3
