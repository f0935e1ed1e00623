"""A CSV cell is text, and compares as the same value in JSON does."""

import pytest

from monitor.config.expressions import Expression
from monitor.formats.errors import Refusal


@pytest.mark.parametrize(
    ("text", "cell", "value", "holds"),
    [
        ("value.x == `1`", "1", 1, True),
        ("value.x == `1`", "1.0", 1.0, True),
        ("value.x == `1`", "0", 0, False),
        ("value.x != `1`", "1", 1, False),
        ("value.x >= `4`", "10", 10, True),
        ("`0.5` < value.x", "0.75", 0.75, True),
        ("value.x == `true`", "TRUE", True, True),
        ("value.x == `9007199254740993`", "9007199254740992", 9007199254740992, False),
    ],
)
def test_text_compares_as_its_value(text, cell, value, holds):
    assert [Expression(text).of({"value": {"x": each}}) for each in (cell, value)] == [holds] * 2


def test_text_that_is_compared_with_text_stays_text():
    assert Expression("value.x != '1'").of({"value": {"x": "01"}}) is True


def test_a_comma_could_mean_two_numbers():
    with pytest.raises(Refusal, match="has a comma"):
        Expression("value.x == `1`").of({"value": {"x": "1,000"}})
