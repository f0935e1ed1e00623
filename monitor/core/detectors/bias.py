"""`label_bias`: are the predictions that get labels like all the others?

Each labelled prediction's signal is compared with that of the prediction served just before it. Over
all predictions these differences cancel, however the traffic drifts and however late labels are. So
under the right weights they have a mean of zero over the labelled ones too.
"""

from monitor.config import ModelConfig
from monitor.core.detectors.base import BettingDetector, Observation
from monitor.formats.verdicts import Verdict

_MEMORY = 500
_SLACK = 0.01
"""A mean difference of percentiles that is let by: about that of missing the least sure fiftieth."""
_SMALL_BET, _LARGE_BET = 0.15, 0.7
_CALM_WEALTH = 4000


class LabelBias(BettingDetector, tag="label_bias"):
    """Raised when labelled predictions rank too high or too low, and cleared a window later."""

    weight: float = 0.0
    """Of the recent labels that `shift` is the mean of."""

    title = "label bias"
    reason = ("label_bias", Verdict.DOUBTFUL)
    is_pooled = True

    def on_label(self, seen: Observation, config: ModelConfig) -> bool:
        if (signals := seen.fact.served.signals) is None:
            return False
        # No weight is capped here: a rare heavy label is just what makes up for a bias.
        rank, weight = seen.signals.ranking.percentile, seen.relative_weight / seen.discount
        difference = rank(signals[0], 0.5) - rank(signals[1], 0.5)
        up, down = weight * (difference - _SLACK), weight * (-difference - _SLACK)
        a, b, c, d = self.wealth
        a, b = (a + 1) * (1 + _SMALL_BET * up), (b + 1) * (1 + _LARGE_BET * up)
        c, d = (c + 1) * (1 + _SMALL_BET * down), (d + 1) * (1 + _LARGE_BET * down)
        self.wealth = a, b, c, d
        shift, total = self.shift or 0.0, self.weight + weight
        self.weight = total = total if total <= _MEMORY else _MEMORY
        shift += weight / total * (2 * difference - shift)
        self.shift = shift if -1 <= shift <= 1 else max(min(shift, 1), -1)
        if a + b + c + d >= 4 * config.false_alarm_labels:
            return self.cross()
        if not self.raised:
            return False
        # A slight bias takes long to cross again, so it also waits for the evidence to stop growing.
        self.quiet += 1
        self.raised = self.quiet < config.window or a + b + c + d > _CALM_WEALTH
        return not self.raised

    @classmethod
    def direction(cls, shift: float) -> str:
        return f"labels favour a {'high' if shift > 0 else 'low'} signal"

    def explain(self) -> str:
        return (
            f"Labelled predictions are not like the rest: their signal is the higher in "
            f"{(1 + (self.shift or 0)) / 2:.0%} of comparisons, where a fair sample gives 50%. "
            "Coverage may differ among the unlabelled."
        )
