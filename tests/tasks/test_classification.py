import hashlib
import math

import pytest

from monitor.formats.errors import Refusal
from monitor.tasks import build_task
from tests.support.core import Core

PROBS = {"A": 0.4, "B": 0.3, "C": 0.2, "D": 0.1}


def task_of(**options):
    return build_task({"task": "classification", **options})


def output(fields, threshold, **options):
    task = task_of(**options)
    return task.output(task.read(fields, "r-17"), threshold)


def verdict(fields, label, threshold=0.5, **options):
    task = task_of(**options)
    return task.judge(task.read(fields, "r-17"), threshold, label)


def test_lac_may_be_empty_unless_never_empty():
    assert output({"probs": PROBS}, 0.3) == []
    assert output({"probs": PROBS}, 0.3, never_empty=True) == ["A"]
    assert not verdict({"probs": PROBS}, "A", 0.3).covered
    assert verdict({"probs": PROBS}, "A", 0.3, never_empty=True).covered


def test_aps_draws_u_from_the_ids_hash():
    u = (int(hashlib.sha256(b"r-17").hexdigest(), 16) >> (256 - 53)) / 2**53
    assert verdict({"probs": PROBS}, "C", score="aps").score == 0.4 + 0.3 + u * 0.2


def test_aps_without_randomising_takes_the_class_that_crosses():
    assert output({"probs": PROBS}, 0.5, score="aps", randomize=False) == ["A", "B"]
    assert verdict({"probs": PROBS}, "B", 0.5, score="aps", randomize=False).covered


def test_aps_breaks_ties_by_code_point_in_any_order_of_listing():
    for probs in ({"b": 0.5, "B": 0.5}, {"B": 0.5, "b": 0.5}):
        assert output({"probs": probs}, 0.1, score="aps", randomize=False) == ["B"]


def test_raps_charges_each_class_after_the_free_ones():
    options = {"score": "raps", "randomize": False, "penalty": 0.5, "free_classes": 2}
    scores = [verdict({"probs": PROBS}, label, **options).score for label in PROBS]
    assert scores == pytest.approx([0.4, 0.7, 0.9 + 0.5, 1.0 + 1.0])


@pytest.mark.parametrize("zero", [-9999, -3.4e38, "-Infinity"])
def test_the_logprobs_that_mean_zero(zero):
    fields = {"logprobs": {"A": math.log(0.5), "B": zero}}
    assert [verdict(fields, label).score for label in "AB"] == [0.5, 1]


def test_a_list_is_named_by_classes_or_by_position():
    assert output({"probs": [0.2, 0.8]}, 0.5) == [1]
    assert output({"probs": [0.2, 0.8]}, 0.5, classes=["no", "yes"]) == ["yes"]
    with pytest.raises(Refusal, match="lists 3 classes, `classes` names 2"):
        output({"probs": [0.2, 0.7, 0.1]}, 0.5, classes=["no", "yes"])


@pytest.mark.parametrize(
    ("probs", "label", "misses"),
    [
        ({"Yes": 0.9, "No": 0.1}, " yes ", 0),
        ({"a": 0.9, "A": 0.1}, "A", 1),
        ({"ab": 0.5, "AB": 0.5}, "Ab", 1),
        ([0.1, 0.9], 1, 0),
        ([0.1, 0.9], 1.0, 0),
        ([0.1, 0.9], "1", 0),
        ({"1.0": 0.9}, 1, 0),
        ({"True": 0.9}, True, 0),
        ([0.9, 0.1], 0, 0),
    ],
)
def test_how_a_label_finds_its_class(probs, label, misses):
    core = Core()
    core.predict(1, probs=probs, served={"threshold": 0.5})
    core.label(1, label=label)
    assert core.totals("labels", "misses") == (1, misses)


def test_an_unlisted_class_is_covered_only_without_restriction():
    core = Core()
    for number, threshold in enumerate([1.0, "Infinity"]):
        core.predict(number, probs={"A": 0.6}, served={"threshold": threshold})
        core.label(number, label="Z")
    assert core.totals("unlisted", "misses", "unrestricted") == (2, 1, 1)


def test_a_class_first_seen_after_calibration_is_scored_like_any_other():
    core = Core()
    for number in range(30):
        core.predict(number, probs={"A": 0.7, "B": 0.3})
        core.label(number, label="A")
    core.predict("new", probs={"A": 0.1, "Z": 0.9})
    core.label("new", label="Z")
    assert core.totals("labels", "misses", "unlisted") == (31, 0, 0)


def test_empty_sets_count_in_the_mean_size():
    core = Core()
    for number, threshold in enumerate([0, 0, 1, 1]):
        core.predict(number, probs=PROBS, served={"threshold": threshold})
    assert core.totals("mean_size", "empty_share") == (2, 0.5)


def test_a_label_is_judged_at_the_threshold_that_was_served():
    core = Core({"score": "given", "initial_threshold": 0.7, "adapt": "frozen"})
    core.score(1, 0.6, served={"threshold": 0.5})
    assert core.totals("threshold", "misses") == (0.7, 1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"probs": {"A": math.nan}}, "probs"),
        ({"probs": {"A": -0.1}}, ">= 0"),
        ({"probs": {"A": True}}, "bool"),
        ({"probs": {"A": 0.6, "B": 0.43}}, "sum to 1.03"),
        ({"probs": {}}, "length >= 1"),
        ({"logprobs": [0.5]}, "logprobs"),
        ({}, "needs `probs` or `logprobs`"),
    ],
)
def test_bad_probabilities_are_refused_by_name(fields, cause):
    with pytest.raises(Refusal, match=cause):
        output(fields, 0.5)


def test_probabilities_are_used_as_given():
    assert verdict({"probs": {"A": 0.25}}, "A").score == 0.75
    assert verdict({"probs": {"A": 0.51, "B": 0.51}}, "A").score == 1 - 0.51
