"""The mean run to a false alarm, at the edge of what each alarm counts as healthy."""

import numpy as np
import pytest
from scipy.stats import poisson

from monitor.core.detectors.coverage import CoverageAlarm
from monitor.core.detectors.shift import InputDrift
from tests.support.detectors import seen, settings

COUNT = 400_000


def false_alarms(new_alarm, take, values, limit):
    alarm, raised = new_alarm(), 0
    for value in values.tolist():
        if take(alarm, value, settings(limit)):
            alarm, raised = new_alarm(), raised + 1
    return raised


def most_allowed(limit):
    """Runs are about exponential, so a mean run of `limit` passes this three times in a million."""
    return poisson.isf(3e-6, COUNT / limit)


@pytest.mark.parametrize("alpha", [0.1, 0.3])
def test_misses_a_tenth_over_alpha_page_no_more_often_than_a_high_setting(alpha):
    """At a low setting, an alarm that allowed no slack would pass too."""

    def take(alarm, missed, config):
        return alarm.on_label(seen(missed, alpha), config)

    misses = np.random.default_rng(0).random(COUNT) < 1.1 * alpha
    assert false_alarms(CoverageAlarm, take, misses, 1e5) <= most_allowed(1e5)


@pytest.mark.parametrize("limit", [100, 10_000])
def test_uniform_ranks_raise_a_drift_alarm_no_more_often_than_the_setting(limit):
    ranks = np.random.default_rng(0).random(COUNT)
    assert false_alarms(InputDrift, InputDrift.on_prediction, ranks, limit) <= most_allowed(limit)
