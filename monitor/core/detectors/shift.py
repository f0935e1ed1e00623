"""The alarms on a value's rank among the recent ones, which is uniform while nothing changes."""

from typing import ClassVar

from monitor.config import ModelConfig
from monitor.core.detectors.base import BettingDetector, Observation, Wealth

SIGNALS_KEPT = 2000

_SMOOTHING = 1 / 200
_NO_DIRECTION = 0.05


def _gains(percentile: float) -> Wealth:
    """Bets on too many in the lowest tenth, the lower half, the upper half and the highest tenth."""

    def gain(inside: bool, null: float, alternative: float) -> float:
        return alternative / null - 1 if inside else (1 - alternative) / (1 - null) - 1

    # Each null is a little over its share, since ranks in one window are not quite independent.
    return (
        gain(percentile < 0.1, 0.11, 0.25),
        gain(percentile < 0.5, 0.52, 0.68),
        gain(percentile >= 0.5, 0.52, 0.68),
        gain(percentile >= 0.9, 0.11, 0.25),
    )


_GAINS_BY_TENTH = [_gains((tenth + 0.5) / 10) for tenth in range(11)]


class _Shift(BettingDetector):
    """Raised when new values rank too high or too low, and cleared a window after the last time."""

    directions: ClassVar[tuple[str, str]]
    """Down, and up."""

    @classmethod
    def direction(cls, shift: float) -> str:
        return "more at the extremes" if abs(shift) < _NO_DIRECTION else cls.directions[shift > 0]

    def bet(self, percentile: float, fraction: float, window: int, limit: float) -> bool:
        (a, b, c, d), (ga, gb, gc, gd) = self.wealth, _GAINS_BY_TENTH[int(percentile * 10)]
        a, b = (a + 1) * (1 + fraction * ga), (b + 1) * (1 + fraction * gb)
        c, d = (c + 1) * (1 + fraction * gc), (d + 1) * (1 + fraction * gd)
        self.wealth = a, b, c, d
        shift = self.shift or 0.0
        self.shift = shift + _SMOOTHING * fraction * (2 * percentile - 1 - shift)
        if a + b + c + d >= 4 * limit:
            return self.cross()
        if not self.raised:
            return False
        # A shift keeps crossing until the window holds only new values, so wait for one window.
        self.quiet += 1
        self.raised = self.quiet < window
        return not self.raised


class ScoreDrift(_Shift, tag="score_drift"):
    """Watches the scores of labels."""

    title = "score drift"
    directions = ("scores got better", "scores got worse")

    def on_label(self, seen: Observation, config: ModelConfig) -> bool:
        if seen.percentile is None:
            return False
        fraction = (seen.bet_fraction if seen.bet_fraction < 1 else 1.0) / seen.discount
        return self.bet(seen.percentile, fraction, config.window, config.false_alarm_labels)


class InputDrift(_Shift, tag="input_drift"):
    """Watches the signals of predictions, and so needs no label."""

    title = "input drift"
    directions = ("the signal fell", "the signal rose")
    reads_labels = False

    def on_prediction(self, percentile: float, config: ModelConfig) -> bool:
        return self.bet(percentile, 1.0, SIGNALS_KEPT, config.false_alarm_labels)
