"""A version's sample of recent predictions, which says how large outputs would be at any threshold."""

from typing import Any

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.formats import limits

HIGHEST_CHANCE, _LOWEST_CHANCE = 1 / 4, 1 / 32
_BYTES_PER_PREDICTION = 64
"""What the sample should add to the journal, on average. So a large prediction has less chance."""
DRAW_SHIFT = 2.0**13
"""`tiebreak * DRAW_SHIFT % 1` is independent of the bits that break ties, and that `cluster` reads."""


def chance_of(packed: bytes) -> float:
    """That a prediction with these features is in the sample."""
    return min(max(_BYTES_PER_PREDICTION / len(packed), _LOWEST_CHANCE), HIGHEST_CHANCE)


def is_sampled(config: ModelConfig, features: Any, packed: bytes, draw: float) -> bool:
    if draw >= chance_of(packed) or len(packed) > limits.SAMPLED_ONE_BYTES:
        return False
    # Where drawing stopped early, nobody knows what a higher threshold would have kept.
    task = config.task
    return not task.draws_samples or task.candidate(features, 0.0, 0.0) is not None


class SampledPredictions(Struct):
    """The packed features of the latest predictions that were sampled, oldest first."""

    features: list[bytes] = field(default_factory=list)
    total_bytes: int = 0

    def add(self, packed: bytes) -> None:
        kept = self.features
        kept.append(packed)
        self.total_bytes += len(packed)
        while len(kept) > limits.SAMPLED_PREDICTIONS or self.total_bytes > limits.SAMPLED_BYTES:
            self.total_bytes -= len(kept.pop(0))
