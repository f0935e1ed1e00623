"""The latest scores of a stream, bounded by count and by age."""

import math
from array import array
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from monitor.core.calibration.ranking import Ranking
from monitor.core.calibration.weighted import WeightedRanking

_SCORE, _WEIGHT, _TIME, _KEY, _WIDTH = range(5)


class Window:
    """Scores in order of arrival, with a ranking of them that is kept in step."""

    __slots__ = ("_head", "_rows", "_weighted", "count", "ranking")

    def __init__(self) -> None:
        # One flat array of rows, oldest first: an object for each label would take five times the memory.
        self._rows = array("d")
        self._head = 0
        self._weighted = 0
        self.count = 0
        self.ranking: Ranking | WeightedRanking = Ranking()

    def add(self, score: float, weight: float, time: float, key: float, capacity: int) -> None:
        self._rows.fromlist([score, weight, time, key])
        self.count += 1
        if weight != 1:
            self._weighted += 1
        if self._weighted == 1 and weight != 1:
            self._rank_afresh()
        else:
            self.ranking.add(score, weight)
        if self.count > capacity:
            self._drop_oldest()

    def rank_and_add(
        self, score: float, tiebreak: float, weight: float, time: float, key: float, capacity: int
    ) -> float:
        """Like `add`, and returns the score's percentile among those before it."""
        ranking = self.ranking
        if self.count < capacity or weight != 1 or not isinstance(ranking, Ranking):
            percentile = ranking.percentile(score, tiebreak)
            self.add(score, weight, time, key, capacity)
            return percentile
        rows, head = self._rows, self._head
        percentile = ranking.exchange(rows[head], score, tiebreak)
        rows.fromlist([score, weight, time, key])
        self._head = head = head + _WIDTH
        if head * 8 > len(rows):
            del rows[:head]
            self._head = 0
        return percentile

    def replace(self, key: float, score: float, weight: float) -> None:
        """Change the newest row with this key, if there still is one."""
        if (at := self._find(key)) is None:
            return
        rows = self._rows
        old_score, old_weight, was_weighted = rows[at], rows[at + _WEIGHT], bool(self._weighted)
        rows[at], rows[at + _WEIGHT] = score, weight
        self._weighted += (weight != 1) - (old_weight != 1)
        if bool(self._weighted) == was_weighted:
            self.ranking.add(score, weight)
            self.ranking.remove(old_score, old_weight)
        else:
            self._rank_afresh()

    def remove(self, key: float) -> None:
        """Drop the newest row with this key, if there still is one."""
        if (at := self._find(key)) is not None:
            row = self._rows[at : at + _WIDTH]
            del self._rows[at : at + _WIDTH]
            self._rows[self._head : self._head] = row
            self._drop_oldest()

    def newest(self, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The scores and weights of the last `count` rows, oldest first."""
        rows = np.frombuffer(self._rows[max(self._head, len(self._rows) - count * _WIDTH) :])
        return rows[_SCORE::_WIDTH], rows[_WEIGHT::_WIDTH]

    def has_older_than(self, time: float) -> bool:
        return self.count > 0 and self._rows[self._head + _TIME] < time

    @property
    def oldest_time(self) -> float:
        return self._rows[self._head + _TIME] if self.count else math.inf

    def until(self, time: float) -> Self:
        """A window of the rows from before this time."""
        rows = np.frombuffer(self.snapshot()).reshape(-1, _WIDTH)
        return self.restore(rows[rows[:, _TIME] < time].tobytes())

    @classmethod
    def merged(cls, windows: Iterable["Window"], capacity: int) -> Self:
        """The newest rows of them all."""
        rows = np.frombuffer(b"".join(each.snapshot() for each in windows)).reshape(-1, _WIDTH)
        order = np.lexsort((rows[:, _KEY], rows[:, _TIME]))
        return cls.restore(rows[order[-capacity:]].tobytes())

    def trim(self, capacity: int) -> None:
        while self.count > capacity:
            self._drop_oldest()

    def drop_before(self, time: float) -> bool:
        before = self.count
        while self.has_older_than(time):
            self._drop_oldest()
        return self.count < before

    def snapshot(self) -> bytes:
        return self._rows[self._head :].tobytes()

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        window = cls()
        window._rows.frombytes(snapshot)
        window.count = len(window._rows) // _WIDTH
        window._weighted = window.count - window._column(_WEIGHT).count(1)
        window._rank_afresh()
        return window

    def _find(self, key: float) -> int | None:
        found = np.flatnonzero(np.frombuffer(self._rows)[self._head + _KEY :: _WIDTH] == key)
        return self._head + int(found[-1]) * _WIDTH if len(found) else None

    def _drop_oldest(self) -> None:
        rows, head = self._rows, self._head
        weight = rows[head + _WEIGHT]
        self.ranking.remove(rows[head], weight)
        self.count -= 1
        self._head = head = head + _WIDTH
        if head * 8 > len(rows):
            del rows[:head]
            self._head = 0
        if weight != 1:
            self._weighted -= 1
            if not self._weighted:
                self._rank_afresh()

    def _rank_afresh(self) -> None:
        scores = self._column(_SCORE)
        if self._weighted:
            self.ranking = WeightedRanking(zip(scores, self._column(_WEIGHT), strict=True))
        else:
            self.ranking = Ranking(scores)

    def _column(self, column: int) -> "array[float]":
        return self._rows[self._head + column :: _WIDTH]
