"""The latest labelled scores of a stream, bounded by count and by age."""

from array import array
from typing import Self

from monitor.calibration.ranking import Ranking

_SCORE, _TIME, _KEY, _WIDTH = range(4)


class Window:
    __slots__ = ("_head", "_rows", "count", "ranking")

    def __init__(self) -> None:
        # One flat array of rows, oldest first: an object a label would take five times the memory.
        self._rows = array("d")
        self._head = 0
        self.count = 0
        self.ranking = Ranking()

    def add(self, score: float, time: float, key: float, capacity: int) -> None:
        self._rows.extend((score, time, key))
        self.ranking.add(score)
        self.count += 1
        if self.count > capacity:
            self._drop_oldest()

    def trim(self, capacity: int) -> None:
        while self.count > capacity:
            self._drop_oldest()

    def drop_before(self, time: float) -> bool:
        before = self.count
        while self.count and self._rows[self._head + _TIME] < time:
            self._drop_oldest()
        return self.count < before

    def _drop_oldest(self) -> None:
        self.ranking.remove(self._rows[self._head])
        self.count -= 1
        self._head += _WIDTH
        if self._head * 8 > len(self._rows):
            del self._rows[: self._head]
            self._head = 0

    def snapshot(self) -> bytes:
        return self._rows[self._head :].tobytes()

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        window = cls()
        window._rows.frombytes(snapshot)
        window.count = len(window._rows) // _WIDTH
        window.ranking = Ranking(window._rows[_SCORE::_WIDTH])
        return window
