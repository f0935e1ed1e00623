"""What is particular to answers, claims, generations and intervals."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.formats.errors import ConfigError
from monitor.tasks import build_task
from tests.support.core import Core, config_of


def score(options, fields, truth):
    task = build_task(options)
    return task.judge(task.read(fields, "1"), 0, truth).score


def output(options, fields, threshold):
    task = build_task(options)
    return task.output(task.read(fields, "1"), threshold)


@pytest.mark.parametrize(
    ("claims", "correct", "min_correct", "expected"),
    [
        ([0.9, 0.8, 0.7, 0.6], [True, False, True, True], 0.7, 0.8),
        ([0.8, 0.8], [True, False], 0.5, -math.inf),
        ([0.8, 0.8], [False, True], 0.5, -math.inf),
        ([0.8, 0.8], [True, False], 1, 0.8),
        ([0.8, 0.8], [False, True], 1, 0.8),
        ([], [], 1, -math.inf),
    ],
)
def test_the_score_of_claims_is_their_highest_failure(claims, correct, min_correct, expected):
    assert (
        score({"task": "claims", "min_correct": min_correct}, {"claims": claims}, correct)
        == expected
    )


def test_answers_and_claims_are_kept_only_strictly_above_the_threshold():
    assert output({"task": "claims"}, {"claims": [0.5, 0.6]}, 0.5) == [1]
    assert output({"task": "answer"}, {"confidence": 0.5}, 0.5) is False


@pytest.mark.parametrize("early", [False, True])
def test_a_label_of_the_wrong_length_is_refused_naming_both(early):
    core = Core({"task": "claims"})
    steps = [
        lambda: core.predict(1, claims=[0.1, 0.2, 0.3]),
        lambda: core.label(1, correct=[True, True]),
    ]
    for step in steps[:: -1 if early else 1]:
        step()
    assert core.last_refusal() == "`correct` has 2 entries, but `claims` has 3"
    core.label(1, correct=[True] * 3)
    assert core.totals("labels", "orphan_labels") == (1, 0)


@pytest.mark.parametrize(("promise", "labels", "coverage"), [("all", 4, 0.75), ("shown", 2, 0.5)])
def test_both_promises_report_the_share_shown_and_the_error_among_those(promise, labels, coverage):
    core = Core({"task": "answer", "promise": promise})
    for number, (confidence, correct) in enumerate([(1, True), (1, False), (0, False), (0, True)]):
        core.predict(number, confidence=confidence, served={"threshold": 0.5})
        core.label(number, correct=correct)
    assert core.totals("labels", "coverage", "shown_share", "error_among_shown", "pending") == (
        labels,
        coverage,
        0.5,
        0.5,
        0,
    )


def test_a_judgement_that_names_no_model_is_ambiguous_and_one_that_does_joins():
    core = Core(models={"old": {"task": "answer"}, "new": {"task": "answer"}})
    for model in ("old", "new"):
        core.predict(1, model=model, confidence=1)
    core.label(1, correct=True)
    core.label(1, model="new", correct=True)
    assert core.totals("rejected", "pending") == ({"ambiguous": 1}, 1)


@pytest.mark.parametrize("task", ["answer", "claims"])
def test_a_live_monitor_will_not_start_by_hiding_everything(task):
    with pytest.raises(ConfigError, match="`calibration_file` or `initial_threshold`"):
        config_of({"task": task}).refuse_blind_start()
    config_of({"task": task, "initial_threshold": "Infinity"}).refuse_blind_start()


def test_the_error_among_shown_needs_no_start_unless_it_is_frozen():
    config_of({"task": "answer", "promise": "shown"}).refuse_blind_start()
    with pytest.raises(ConfigError, match="`calibration_file` or `initial_threshold`"):
        config_of({"task": "answer", "promise": "shown", "adapt": "frozen"}).refuse_blind_start()


def test_hidden_claims_may_be_null_only_with_served_feedback():
    for feedback, labels in (("served", 2), ("full", 0)):
        core = Core({"task": "claims", "feedback": feedback, "initial_threshold": 0.5})
        for number, label in enumerate(
            [{"correct": [False, None]}, {"covered": True}, {"correct": [None, True]}]
        ):
            core.predict(number, claims=[0.9, 0.1], served={"threshold": 0.5})
            core.label(number, **label)
        assert core.totals("labels", "misses") == (labels, labels // 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"feedback": "served"}, "finite `initial_threshold`"),
        ({"task": "answer", "promise": "shown", "adapt": "rolling"}, "fill no window"),
        (
            {"task": "answer", "promise": "all", "feedback": "served", "initial_threshold": 0},
            "promise: shown",
        ),
    ],
)
def test_settings_that_served_feedback_cannot_honour(model, message):
    with pytest.raises(ConfigError, match=message):
        config_of(model)


SAMPLES = {
    "samples": [
        {"score": 0.5, "cluster": 0},
        {"score": 0.9, "cluster": 0},
        {"score": 0.125},
        {"score": 0.25},
        {"score": 0.75},
    ],
    "similarity": [[1 if {a, b} == {0, 3} or a == b else 0 for a in range(5)] for b in range(5)],
}


@pytest.mark.parametrize(
    ("options", "kept", "expected"),
    [
        ({}, [0, 2, 3, 4], 3),
        ({"set_confidence": "max"}, [0, 2, 3, 4], 0.5),
        ({"set_confidence": "sum"}, [0, 2, 3, 4], 0.875),
        ({"min_quality": 0.2}, [0, 3, 4], 2),
        ({"max_similarity": 0.8}, [0, 2, 4], 2),
        ({"min_quality": 0.8}, [1], math.inf),
    ],
)
def test_a_generations_score_is_the_confidence_before_its_first_right_sample(
    options, kept, expected
):
    options = {"task": "generation", **options}
    assert output(options, SAMPLES, math.inf) == kept
    assert score(options, SAMPLES, [False] * 4 + [True]) == expected


def test_only_audited_generations_enter_the_window_but_all_count():
    core = Core({"task": "generation"})
    for number, audit in enumerate([True, False]):
        core.predict(number, **SAMPLES, audit=audit, served={"threshold": 1})
        core.label(number, correct=[False] * 4 + [True])
    assert core.totals("labels", "misses", "window_labels", "mean_size", "mean_drawn") == (
        2,
        2,
        1,
        2,
        3,
    )


def test_an_unreachable_target_is_named_and_runs_up_no_debt():
    core = Core({"task": "generation", "window": 200, "min_labels": 100})
    for number in range(3400):
        if number == 3000:
            assert core.totals("status", "best_coverage", "threshold") == (
                "unreachable",
                0.5,
                math.inf,
            )
        core.predict(number, **SAMPLES)
        core.label(number, correct=[number >= 3000 or number % 2 == 0] * 5)
    assert core.totals("status", "threshold") == ("ok", -math.inf)


@settings(max_examples=1000)
@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e6), st.floats(-1e6, 1e6))
def test_a_value_whose_score_is_the_threshold_is_inside_whatever_the_rounding(point, scale, value):
    fields = {"point": point, "scale": scale}
    low, high = output({"task": "interval"}, fields, score({"task": "interval"}, fields, value))
    assert low <= value <= high


def test_the_three_forms_of_interval():
    fields = {"point": 10, "scale": 2, "lower": 7, "upper": 11}
    ends = [
        output({"task": "interval", "score": form}, fields, 1)
        for form in ("absolute", "scaled", "quantile")
    ]
    assert ends == [pytest.approx(each) for each in ([9, 11], [8, 12], [6, 12])]
    assert output({"task": "interval"}, fields, -3) == []
