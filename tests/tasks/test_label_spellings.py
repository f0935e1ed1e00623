"""A label means the same however a tool spelled it."""

import pytest

from monitor.formats.errors import Refusal
from monitor.formats.events import read_label
from monitor.tasks import build_task


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["false", "true"], 1),
        (["True", "False"], "0.0"),
        (["tea", "caf\u00e9"], "cafe\u0301"),
        (["Paris", "New York"], "New\u00a0York"),
        (["A", "B"], ["B"]),
        (["A", "B"], '["B"]'),
        (["A", "B"], "['B']"),
        (["0", "1"], "[1]"),
        (["B", "[B]"], "[b]"),
    ],
)
def test_a_label_finds_its_class(names, label):
    task = build_task({"task": "classification"})
    features = task.read({"probs": dict(zip(names, [0.25, 0.75], strict=True))}, "r")
    truth = read_label({"id": "r", "label": label})[1].label
    assert task.judge(features, 0.5, truth).true_class == names[1]


@pytest.mark.parametrize(("listed", "named"), [("caf\u00e9", "cafe\u0301"), ("a\u00a0b", "a b")])
def test_a_relevant_item_is_found_by_how_it_looks(listed, named):
    task = build_task({"task": "items"})
    assert task.judge(task.read({"items": {listed: 0.75}}, "r"), 0.5, [named]).score == 0.25


def test_one_and_zero_are_truth_values():
    assert read_label({"id": 1, "correct": 1})[1].correct is True
    assert read_label({"id": 1, "covered": 0.0})[1].covered is False
    assert read_label({"id": 1, "correct": [1, 0, None]})[1].correct == [True, False, None]


@pytest.mark.parametrize("answer", [{"correct": 2}, {"correct": 0.5}, {"label": ["A", "B"]}])
def test_what_could_mean_more_than_that_is_refused(answer):
    with pytest.raises(Refusal, match=next(iter(answer))):
        read_label({"id": 1, **answer})
