"""`judge_drift`: has the judge begun to disagree with the reviews more, or less?

It watches two rates: how often the judge passes a true miss, and how often it fails a true hit. Unlike
plain agreement, these do not move with coverage. Neither is known beforehand, so each recent moment is
tried as the one at which they changed, by a likelihood-ratio test of before against after.
"""

import math

import numpy as np
from msgspec import field
from numpy.typing import NDArray

from monitor.config import ModelConfig
from monitor.core.detectors.base import Detector, Observation
from monitor.core.facts import Labelled

_MISSES_PER_BLOCK = 5
_BLOCKS_KEPT = 100


class JudgeDrift(Detector, tag="judge_drift"):
    """Raised at a change. It then takes the new rates as usual, and clears a window later.

    `shift` is the change in the chance of passing an output, for misses and hits alike.
    """

    blocks: list[list[int]] = field(default_factory=list)
    """Counts of pairs, oldest first, each at `2 * covered + the judge found it covered`."""
    ratio: float = 0.0
    """The largest likelihood ratio, over the number of tests that are made for each pair."""
    quiet: int = 0

    title = "judge drift"

    @classmethod
    def is_wanted(cls, config: ModelConfig) -> bool:
        return config.has_judge

    def on_label(self, seen: Observation, config: ModelConfig) -> bool:
        return self._add_pair(seen.fact, config)

    def on_change(self, fact: Labelled, excess: float, siblings: int, config: ModelConfig) -> bool:
        return fact.judge_before is None and self._add_pair(fact, config)

    @property
    def statistic(self) -> float:
        return self.ratio

    @classmethod
    def direction(cls, shift: float) -> str:
        return "the judge grew more lenient" if shift > 0 else "the judge grew stricter"

    def _add_pair(self, fact: Labelled, config: ModelConfig) -> bool:
        if fact.after is None or fact.judge_after is None or fact.served.unrestricted:
            return False
        size, was_raised = math.ceil(_MISSES_PER_BLOCK / config.alpha), self.raised
        if not self.blocks or sum(self.blocks[-1]) >= size:
            self.blocks = [*self.blocks[1 - _BLOCKS_KEPT :], [0, 0, 0, 0]]
        self.blocks[-1][2 * fact.after.covered + fact.judge_after.covered] += 1
        if was_raised:
            self.quiet += 1
            self.raised = self.quiet < config.window
        if len(self.blocks) > 1 and sum(self.blocks[-1]) == size:
            changed_at, evidence, self.shift = _likeliest_change(self.blocks)
            # With two rates, a ratio of x comes by chance about once in x tests.
            limit = config.false_alarm_labels
            self.ratio = math.exp(min(evidence, math.log(limit) + 10)) * size / _BLOCKS_KEPT
            if self.ratio >= limit:
                self.raised, self.quiet, self.ratio = True, 0, 0.0
                del self.blocks[: changed_at + 1]  # The change may lie inside that block.
        return self.raised != was_raised


def _likeliest_change(blocks: list[list[int]]) -> tuple[int, float, float]:
    """The first block after it, its log-likelihood ratio, and the shift."""
    sums = np.array(blocks, dtype=float).reshape(-1, 2, 2).cumsum(axis=0)
    before, after = sums[:-1], sums[-1] - sums[:-1]
    ratios = _log_likelihood(before) + _log_likelihood(after) - _log_likelihood(sums[-1])
    at = int(ratios.argmax())
    is_seen = (before[at].sum(axis=-1) > 0) & (after[at].sum(axis=-1) > 0)
    shift = ((_shares(after[at]) - _shares(before[at]))[:, 1] * is_seen).mean()
    return at + 1, float(ratios[at]), float(shift)


def _shares(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1))


def _log_likelihood(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((counts * np.log(np.where(counts, _shares(counts), 1))).sum(axis=(-2, -1)))
