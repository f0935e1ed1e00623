"""The threshold that the first held batch leaves."""

import math

import numpy as np
import pytest
from scipy.stats import chi2

from tests.core.models.test_untidy_labels import failures_first, nightly


@pytest.mark.long
def test_the_first_batch_leaves_a_threshold_as_steady_as_its_window_allows():
    runs = 30
    cores = (nightly(failures_first, 1, seed, label_batch="10m")[0] for seed in range(runs))
    errors = np.array([core.stream()["threshold"] - 0.9 for core in cores])
    # The window's own error, by the Beta law. The level may add as much variance again as half that.
    variance = 1.5 * 0.09 / 2000
    assert math.sqrt(np.mean(errors**2)) < math.sqrt(variance * chi2.isf(1e-3, runs) / runs)
