"""Turns labels' weights into the fractions that they bet in the detectors."""

from msgspec import Struct

_MEMORY = 10_000
_DECAY = 1 - 1 / _MEMORY


class BetSizes(Struct):
    """Decaying sums of a stream's weights, kept from the first label whose weight differs.

    The heaviest label bets in full, unless it is rare. One rare heavy label would otherwise shrink
    every other bet, by far more than it lowers the effective number of labels.
    """

    weight: float
    weight_squares: float

    @classmethod
    def after(cls, labels: int, mean: float, heaviest: float) -> "BetSizes":
        weight = min(labels, _MEMORY) * mean
        return cls(weight, weight * heaviest)

    def fraction(self, weight: float, heaviest: float) -> float:
        """Over 1 only for a rare heavy label, whose winnings the detectors cap."""
        self.weight = self.weight * _DECAY + weight
        self.weight_squares = self.weight_squares * _DECAY + weight * weight
        return weight / min(heaviest, 2 * self.weight_squares / self.weight)
