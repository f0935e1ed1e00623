"""An item may be retrieved more than once."""

import pytest

from monitor.formats.errors import Refusal
from monitor.tasks import build_task


def read(*pairs):
    items = [{"label": label, "score": score} for label, score in pairs]
    features = build_task({"task": "items"}).read({"items": items}, "r")
    return dict(zip(features.names, features.values, strict=True))


def test_its_best_number_counts_wherever_that_is():
    assert read(("a", 0.9), ("b", 0.5), ("a", 0.2)) == {"a": 0.9, "b": 0.5}
    assert read((7, -3), ("7", -1), (7.0, -2)) == {"7": -1}


def test_a_repeat_hides_no_bad_number():
    with pytest.raises(Refusal):
        read(("a", None), ("a", 0.2))
