"""Sequential alarms: e-detectors (Shin, Ramdas and Rinaldo, 2023).

Each bets on a few alternatives with `R = (R + 1) * likelihood_ratio`, and crosses when the mean of
its Rs passes A. While the null holds, the mean run to a crossing is at least A. Unlike a plain
martingale, it stays as quick after a long healthy run as at the start.

A label bets a stake in proportion to its weight, which keeps each bet fair: see `stakes`.
"""

from enum import StrEnum


class AlarmKind(StrEnum):
    """The `kind` of an alarm, in metrics and in the summary."""

    COVERAGE = "coverage"
    SCORE_DRIFT = "score_drift"
    INPUT_DRIFT = "input_drift"
    JUDGE_DRIFT = "judge_drift"
    LABEL_BIAS = "label_bias"
