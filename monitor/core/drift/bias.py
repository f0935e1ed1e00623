"""`label_bias`: are the predictions that get labels like all the others?

Each labelled prediction's signal is compared with that of the prediction served just before it. Over
all predictions these differences cancel, however the traffic drifts and however late labels are. So
under the right weights they have a mean of zero over the labelled ones too.
"""

from msgspec import Struct

_MEMORY = 500
_SLACK = 0.01
"""A mean difference of percentiles that is let by: about that of missing the least sure fiftieth."""
_SMALL_BET, _LARGE_BET = 0.15, 0.7
_CALM_WEALTH = 4000


class BiasAlarm(Struct):
    """Raised when labelled predictions rank too high or too low, and cleared a window later."""

    raised: bool = False
    wealth: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    quiet: int = 0
    shift: float | None = None
    """From -1, where only the lowest signals are labelled, to 1. None before the first label."""
    staked: float = 0.0

    @property
    def statistic(self) -> float:
        return sum(self.wealth) / 4

    def update(self, difference: float, stake: float, window: int, limit: float) -> bool:
        """Takes a difference of percentiles. Returns whether it was raised or cleared."""
        up, down = stake * (difference - _SLACK), stake * (-difference - _SLACK)
        a, b, c, d = self.wealth
        a, b = (a + 1) * (1 + _SMALL_BET * up), (b + 1) * (1 + _LARGE_BET * up)
        c, d = (c + 1) * (1 + _SMALL_BET * down), (d + 1) * (1 + _LARGE_BET * down)
        self.wealth = a, b, c, d
        shift, staked = self.shift or 0.0, self.staked + stake
        self.staked = staked = staked if staked <= _MEMORY else _MEMORY
        shift += stake / staked * (2 * difference - shift)
        self.shift = shift if -1 <= shift <= 1 else max(min(shift, 1), -1)
        if a + b + c + d >= 4 * limit:
            was_raised, self.raised = self.raised, True
            self.wealth, self.quiet = (0.0, 0.0, 0.0, 0.0), 0
            return not was_raised
        if not self.raised:
            return False
        # A slight bias takes long to cross again, so it also waits for the evidence to stop growing.
        self.quiet += 1
        self.raised = self.quiet < window or a + b + c + d > _CALM_WEALTH
        return not self.raised
