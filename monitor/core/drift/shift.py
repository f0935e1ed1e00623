"""The alarm on a value's rank among the recent ones, which is uniform while nothing changes."""

from msgspec import Struct

_SMOOTHING = 1 / 200
_Four = tuple[float, float, float, float]


def _gains(percentile: float) -> _Four:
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


class ShiftAlarm(Struct):
    """Raised when new values rank too high or too low, and cleared a window after the last time."""

    raised: bool = False
    wealth: _Four = (0.0, 0.0, 0.0, 0.0)
    quiet: int = 0
    shift: float | None = None
    """From -1, where every new value is the lowest, to 1. None before the first."""

    @property
    def statistic(self) -> float:
        return sum(self.wealth) / 4

    def update(self, percentile: float, stake: float, window: int, limit: float) -> bool:
        """Returns whether it was raised or cleared."""
        (a, b, c, d), (ga, gb, gc, gd) = self.wealth, _GAINS_BY_TENTH[int(percentile * 10)]
        a, b = (a + 1) * (1 + stake * ga), (b + 1) * (1 + stake * gb)
        c, d = (c + 1) * (1 + stake * gc), (d + 1) * (1 + stake * gd)
        self.wealth = a, b, c, d
        shift = self.shift or 0.0
        self.shift = shift + _SMOOTHING * stake * (2 * percentile - 1 - shift)
        if a + b + c + d >= 4 * limit:
            was_raised, self.raised = self.raised, True
            self.wealth, self.quiet = (0.0, 0.0, 0.0, 0.0), 0
            return not was_raised
        if not self.raised:
            return False
        # A shift keeps crossing until the window holds only new values, so wait for one window.
        self.quiet += 1
        self.raised = self.quiet < window
        return not self.raised
