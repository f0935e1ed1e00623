"""Scores kept in order, for thresholds and ranks at a cost that barely grows with their number."""

import math
from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

# Small enough that an insert moves little memory; large enough that the default window is one run.
_RUN = 2048


def conformal_rank(count: int, level: float) -> int:
    """ceil((count + 1) * (1 - level)), with `level` read as the decimal that it prints as.

    >>> conformal_rank(99, 0.45)  # Floats give 56.
    55
    """
    allowed = (count + 1) * level
    if 1e-6 < allowed % 1 < 1 - 1e-6:
        return count + 1 - math.floor(allowed)
    return count + 1 - math.floor((count + 1) * Fraction(repr(level)))


class Ranking:
    """A sorted multiset of floats, as a list of sorted runs of unboxed doubles.

    Every weight is 1; it is taken so that `WeightedRanking` can stand in.
    """

    __slots__ = ("_bounds", "_lengths", "_runs", "count")

    def __init__(self, scores: Iterable[float] = ()) -> None:
        ordered = array("d", sorted(scores))
        self.count = len(ordered)
        self._runs = [ordered[at : at + _RUN] for at in range(0, self.count, _RUN)] or [ordered]
        self._lengths = [len(run) for run in self._runs]
        # _bounds[i] is at least all of run i, and at most all of run i + 1.
        self._bounds = [run[-1] for run in self._runs[:-1]]

    def add(self, score: float, weight: float = 1.0) -> None:
        at = bisect_left(self._bounds, score)
        run = self._runs[at]
        insort(run, score)
        self.count += 1
        self._lengths[at] += 1
        if len(run) > 2 * _RUN:
            self._runs[at : at + 1] = run[:_RUN], run[_RUN:]
            self._lengths[at : at + 1] = _RUN, len(run) - _RUN
            self._bounds.insert(at, run[_RUN - 1])

    def remove(self, score: float, weight: float = 1.0) -> None:
        at = bisect_left(self._bounds, score)
        while self._runs[at][-1] < score:  # Ties may lie on both sides of a bound.
            at += 1
        run = self._runs[at]
        del run[bisect_left(run, score)]
        self.count -= 1
        self._lengths[at] -= 1
        if not run and self._bounds:
            del self._runs[at], self._lengths[at], self._bounds[min(at, len(self._bounds) - 1)]

    def exchange(self, oldest: float, score: float, tiebreak: float) -> float:
        """`percentile` of a score, which then takes the place of `oldest`."""
        if self._bounds:
            percentile = self.percentile(score, tiebreak)
            self.add(score)
            self.remove(oldest)
            return percentile
        run = self._runs[0]
        below = through = bisect_right(run, score)
        if through and run[through - 1] == score:
            below = bisect_left(run, score, 0, through)
        run.insert(through, score)
        del run[bisect_left(run, oldest)]
        return (below + tiebreak * (through - below + 1)) / (self.count + 1)

    def threshold(self, level: float) -> float:
        """The conformal threshold that misses at most `level` of new scores."""
        allowed = (self.count + 1) * level
        if 1e-6 < allowed % 1 < 1 - 1e-6:  # Nearly always, and as in `conformal_rank`.
            above = int(allowed // 1) - 1
        else:
            above = self.count - conformal_rank(self.count, level)
        if above < 0:
            return math.inf
        if above < len(top := self._runs[-1]):
            return top[-1 - above]
        for run in reversed(self._runs):
            if above < len(run):
                return run[-1 - above]
            above -= len(run)
        return -math.inf

    def percentile(self, score: float, tiebreak: float) -> float:
        """Where a new score falls. Uniform on (0, 1) if it is exchangeable with these."""
        if self._bounds:
            first, last = bisect_left(self._bounds, score), bisect_right(self._bounds, score)
            below = bisect_left(self._runs[first], score) + sum(self._lengths[:first])
            through = bisect_right(self._runs[last], score) + sum(self._lengths[:last])
        else:
            run = self._runs[0]
            below = through = bisect_right(run, score)
            if through and run[through - 1] == score:
                below -= 1  # A score that is in the window is mostly there once.
                if below and run[below - 1] == score:
                    below = bisect_left(run, score, 0, below)
        return (below + tiebreak * (through - below + 1)) / (self.count + 1)

    def tail_shares(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each score, the share of these that are at least as high."""
        below = sum(np.frombuffer(run).searchsorted(scores) for run in self._runs)
        return np.asarray(1 - below / self.count)

    def finite_share(self) -> float:
        return round(self.percentile(math.inf, 0) * (self.count + 1)) / self.count
