"""What other alphas would give: a threshold for each, and the mean size of outputs at it.

A view is taken while the loop waits, and for every scrape. So it holds only copies, and a few
quantiles, which cost less than a copy. The rows are worked out from those when a summary is made.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.core.calibration.risk_curve import Floats, RiskCurve
from monitor.core.models.sampled import chance_of
from monitor.core.models.state import Version
from monitor.formats.summary import TradeoffRow
from monitor.tasks.base import Task

_ROUND_ALPHAS = (0.01, 0.02, 0.05, 0.1, 0.2)
FEWEST_FOR_A_SIZE = 10


def alphas_of(config: ModelConfig) -> list[float]:
    return sorted({*_ROUND_ALPHAS, config.alpha})


def sized_rows(
    task: Task[Any], thresholds: Mapping[float, float], sample: Sequence[tuple[Any, float]]
) -> list[TradeoffRow]:
    """From a threshold for each alpha, and features with their weights. Infinity gives no row."""
    total = sum(weight for _, weight in sample)
    sizes = {
        threshold: sum(weight * task.size(each, threshold) for each, weight in sample) / total
        for threshold in set(thresholds.values())
        if threshold < math.inf and len(sample) >= FEWEST_FOR_A_SIZE
    }
    return [
        TradeoffRow(alpha, threshold, sizes.get(threshold))
        for alpha, threshold in thresholds.items()
        if threshold < math.inf
    ]


class FromScores(Struct):
    """The window's threshold at each alpha, and the version's sample of predictions."""

    thresholds: dict[float, float]
    sample: list[bytes]

    def rows(self, config: ModelConfig) -> list[TradeoffRow]:
        task = config.task
        sample = [(task.unpack(packed), 1 / chance_of(packed)) for packed in self.sample]
        return sized_rows(task, self.thresholds, sample)


class FromRiskCurve(Struct):
    """Under `promise: shown`: labelled answers, and the confidences of recent predictions."""

    curve: RiskCurve
    mix: Floats

    def rows(self, config: ModelConfig) -> list[TradeoffRow]:
        return list(self._rows(config))

    def _rows(self, config: ModelConfig) -> Iterator[TradeoffRow]:
        for alpha in alphas_of(config):
            errors = self.curve.over(self.mix, alpha)
            if (at := errors.lowest_within(alpha)) is not None:
                yield TradeoffRow(alpha, float(errors.thresholds[at]), float(errors.shares[at]))


TradeoffView = FromScores | FromRiskCurve


def tradeoff_view(version: Version, config: ModelConfig) -> TradeoffView | None:
    """None while labels are too few, and where they give no scores."""
    window, risk = version.pooled.window, version.pooled.risk
    if window.count < config.min_labels:
        return None
    if config.task.judges_only_shown and risk.count >= config.min_labels:
        return FromRiskCurve(
            RiskCurve(risk.shown[:], risk.hidden[:]), window.newest(window.count)[0]
        )
    if config.is_censored:
        return None
    threshold = window.ranking.threshold
    return FromScores(
        {each: threshold(each) for each in alphas_of(config)}, version.sampled.features[:]
    )
