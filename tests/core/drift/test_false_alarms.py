"""The mean run to a false alarm, at the edge of what each alarm counts as healthy."""

import numpy as np
import pytest
from scipy.stats import poisson

from monitor.core.drift.coverage import CoverageAlarm
from monitor.core.drift.shift import ShiftAlarm

COUNT = 400_000


def false_alarms(new_alarm, values, *settings):
    alarm, raised = new_alarm(), 0
    for value in values.tolist():
        if alarm.update(value, 1.0, *settings):
            alarm, raised = new_alarm(), raised + 1
    return raised


def most_allowed(limit):
    """Runs are about exponential, so a mean run of `limit` passes this three times in a million."""
    return poisson.isf(3e-6, COUNT / limit)


@pytest.mark.parametrize("alpha", [0.1, 0.3])
def test_misses_a_tenth_over_alpha_page_no_more_often_than_a_high_setting(alpha):
    """At a low setting, an alarm that allowed no slack would pass too."""
    misses = np.random.default_rng(0).random(COUNT) < 1.1 * alpha
    assert false_alarms(CoverageAlarm, misses, alpha, 1e5) <= most_allowed(1e5)


@pytest.mark.parametrize("limit", [100, 10_000])
def test_uniform_ranks_raise_a_drift_alarm_no_more_often_than_the_setting(limit):
    ranks = np.random.default_rng(0).random(COUNT)
    assert false_alarms(ShiftAlarm, ranks, 2000, limit) <= most_allowed(limit)
