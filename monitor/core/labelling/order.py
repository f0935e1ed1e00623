"""Notices labels that arrive sorted by outcome."""

from msgspec import Struct

_CLEAN_RUN_MISSES = 20
_STRETCH = 50

_Moment = tuple[float, int]


class SortedLabels(Struct):
    """The news that labels have just looked sorted."""


class OrderWatch(Struct):
    """Looks for a long run of hits beside a stretch of many misses, which time does not explain.

    In an outage and its end, the labels that come later are of later predictions. In a sorted batch
    they are of the same ones.
    """

    runs: int = 0
    miss_rate: float = 0.0
    newest: _Moment = (0.0, 0)
    """The newest prediction whose label has come."""
    newest_before: _Moment = (0.0, 0)
    """That, when the present run or stretch began."""
    rate_before: float = 0.0
    clean: int = 0
    interleaved: int = 0
    watching: int = 0
    """Labels left of the stretch after a clean run."""

    def update(self, missed: bool, predicted: _Moment, alpha: float) -> bool:
        found, long_run = False, int(_CLEAN_RUN_MISSES / alpha + 0.5)
        if missed and self.clean >= long_run:
            self.watching, self.interleaved, self.newest_before = _STRETCH, 0, self.newest
        if self.watching:
            self.watching -= 1
            self.interleaved += missed and predicted <= self.newest_before
            found = not self.watching and self.interleaved >= _STRETCH * max(
                min(3 * alpha, 0.9), 0.2
            )
            self.clean = 0
        elif missed:
            self.clean = 0
        else:
            if not self.clean:
                self.rate_before, self.interleaved, self.newest_before = (
                    self.miss_rate,
                    0,
                    self.newest,
                )
            self.clean += 1
            self.interleaved += predicted <= self.newest_before
            found = (
                self.clean == long_run
                and self.rate_before >= max(min(2 * alpha, 0.9), 0.1)
                and 4 * self.interleaved >= long_run
            )
        self.miss_rate += (missed - self.miss_rate) / _STRETCH
        if predicted > self.newest:
            self.newest = predicted
        self.runs += found
        return found
