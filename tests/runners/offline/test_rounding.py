"""A threshold from rounded numbers holds for the unrounded."""

import numpy as np
import pytest

import monitor
from tests.support.core import config_of
from tests.support.offline import Calibrate


@pytest.mark.parametrize("places", [2, 3])
def test_ties_from_rounding_do_not_cost_coverage(places):
    scores = [(n + 0.5) / 1000 * 11.5 / 10**places for n in range(1000)]

    def calibrated(digits):
        rows = [{"id": n, "probs": round(1 - s, digits), "label": 1} for n, s in enumerate(scores)]
        return Calibrate(config_of({}), rows)

    rounded, exact = calibrated(places), calibrated(9)
    assert rounded.thresholds == [10.5 / 10**places]
    assert sum(score <= rounded.thresholds[0] for score in scores) >= 900
    assert "seem rounded" in rounded.warnings
    assert exact.thresholds == [pytest.approx(scores[900])]
    assert not exact.warnings


def test_a_matrix_gets_the_same_threshold():
    scores = np.round((np.arange(1000) + 0.5) * 0.000115, 2)
    with pytest.warns(UserWarning, match="seem rounded"):
        fit = monitor.calibrate({"probs": np.c_[scores, 1 - scores], "label": [1] * 1000})
    assert fit.thresholds["models"]["default"]["thresholds"][0]["threshold"] == 0.105
