"""`Ranking` for scores of unequal weight. Its cost grows with the window, at numpy's speed."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

# Whole numbers add and subtract exactly, so a sliding window gathers no rounding error.
_UNITS = 1 << 16


def _mass(weight: float) -> int:
    return max(round(weight * _UNITS), 1)


class WeightedRanking:
    """The distinct scores in order, each with its summed weight."""

    __slots__ = ("_masses", "_scores", "_squares", "_total")

    def __init__(self, weighted: Iterable[tuple[float, float]]) -> None:
        masses: Counter[float] = Counter()
        self._squares = 0
        for score, weight in weighted:
            masses[score] += _mass(weight)
            self._squares += _mass(weight) ** 2
        self._scores = array("d", sorted(masses))
        self._masses = array("q", (masses[score] for score in self._scores))
        self._total = masses.total()

    def add(self, score: float, weight: float) -> None:
        at, mass = bisect_left(self._scores, score), _mass(weight)
        if at == len(self._scores) or self._scores[at] != score:
            self._scores.insert(at, score)
            self._masses.insert(at, 0)
        self._masses[at] += mass
        self._total += mass
        self._squares += mass**2

    def remove(self, score: float, weight: float) -> None:
        at, mass = bisect_left(self._scores, score), _mass(weight)
        self._masses[at] -= mass
        self._total -= mass
        self._squares -= mass**2
        if not self._masses[at]:
            del self._scores[at], self._masses[at]

    def threshold(self, level: float) -> float:
        allowed_above = level * (self._total + self._next_weight) - self._next_weight + 1e-3
        if allowed_above < 0 or not self._total:
            return math.inf
        from_top = np.frombuffer(self._masses, np.int64)[::-1].cumsum()
        passed = int(from_top.searchsorted(int(allowed_above), side="right"))
        return self._scores[-1 - passed] if passed < len(self._scores) else -math.inf

    def percentile(self, score: float, tiebreak: float) -> float:
        first, last = bisect_left(self._scores, score), bisect_right(self._scores, score)
        tied = self._masses[first] if last > first else 0
        return (self._before(first) + tiebreak * (tied + self._next_weight)) / (
            self._total + self._next_weight
        )

    def tail_shares(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        below = np.append(0, np.frombuffer(self._masses, np.int64).cumsum())
        return np.asarray(1 - below[np.frombuffer(self._scores).searchsorted(scores)] / self._total)

    def finite_share(self) -> float:
        return self._before(bisect_left(self._scores, math.inf)) / self._total

    @property
    def _next_weight(self) -> float:
        """The weight to expect of the next request, which is drawn from all traffic."""
        return self._squares / self._total if self._total else 1

    def _before(self, at: int) -> int:
        return int(np.frombuffer(self._masses, np.int64)[:at].sum())
