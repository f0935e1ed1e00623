"""Turns labels' weights into the stakes that they bet in the alarms."""

from msgspec import Struct

_MEMORY = 10_000
_DECAY = 1 - 1 / _MEMORY


class Stakes(Struct):
    """Decaying sums of a stream's weights, kept from the first label whose weight differs.

    The heaviest label stakes 1, unless it is rare. One rare heavy label would otherwise shrink
    every other stake, by far more than it lowers the effective number of labels.
    """

    weight: float
    weight_squares: float

    @classmethod
    def after(cls, labels: int, mean: float, heaviest: float) -> "Stakes":
        weight = min(labels, _MEMORY) * mean
        return cls(weight, weight * heaviest)

    def stake(self, weight: float, heaviest: float) -> float:
        """Over 1 only for a rare heavy label, whose winnings the alarms cap."""
        self.weight = self.weight * _DECAY + weight
        self.weight_squares = self.weight_squares * _DECAY + weight * weight
        return weight / min(heaviest, 2 * self.weight_squares / self.weight)
