"""A feature named `weight` must not weight labels in silence."""

import pytest

from tests.support.core import config_of
from tests.support.offline import Calibrate, Replay


@pytest.mark.parametrize("command", [Calibrate, Replay])
@pytest.mark.parametrize(
    ("weight", "is_said"), [(7.5, True), (0.5, True), (1, False), (None, False)]
)
def test_the_output_names_the_column_that_weights_labels(command, weight, is_said):
    rows = [{"id": n, "point": 0, "value": n, "weight": weight} for n in range(30)]
    assert ("`weight`" in command(config_of({"task": "interval"}), rows).warnings) == is_said
