"""Feeds one detector by itself."""

from functools import cache

from monitor.core.calibration.window import Window
from monitor.core.detectors.base import Observation
from monitor.core.models.serving import Serving
from monitor.formats.thresholds import Status
from tests.support.core import config_of, judged


@cache
def settings(false_alarm_labels=1e9):
    return config_of({"false_alarm_labels": false_alarm_labels}).models["quiz"]


@cache
def seen(missed, alpha=0.1, bet_fraction=1.0, allowance=0.0):
    fact = judged(float(missed), Serving(0.5, alpha, Status.OK))
    return Observation(fact, missed, alpha, allowance, 1, bet_fraction, 1.0, None, Window())
