"""A stream's totals, and its recent history."""

import math
from array import array
from bisect import bisect_left
from typing import NamedTuple, Self

from msgspec import Struct

from monitor.facts import Judged, Predicted

DELAY_BUCKETS_SECONDS = (1, 10, 60, 600, 3600, 6 * 3600, 86400, 3 * 86400, 7 * 86400)


class Tally(Struct):
    """Sums that only grow, so that any of them can be exported as a counter."""

    size_counts: list[int]
    delay_counts: list[int]
    predictions: int = 0
    size_sum: float = 0.0
    empty: int = 0
    unrestricted: int = 0
    assumed: int = 0
    stale: int = 0
    labels: int = 0
    misses: int = 0
    unlisted: int = 0
    delay_sum: float = 0.0
    drawn: int = 0
    shown_labels: int = 0
    weight: float = 0.0
    weight_squares: float = 0.0
    missed_weight: float = 0.0

    @classmethod
    def zero(cls, size_buckets: tuple[float, ...]) -> Self:
        return cls([0] * (len(size_buckets) + 1), [0] * (len(DELAY_BUCKETS_SECONDS) + 1))

    def count_prediction(self, fact: Predicted, size_buckets: tuple[float, ...]) -> None:
        self.predictions += 1
        if fact.size < math.inf:
            self.size_sum += fact.size
            self.size_counts[bisect_left(size_buckets, fact.size)] += 1
        self.drawn += fact.drawn
        if not fact.size:
            self.empty += 1
        if fact.unrestricted:
            self.unrestricted += 1
        if fact.assumed:
            self.assumed += 1
        if fact.stale:
            self.stale += 1

    def count_label(self, fact: Judged) -> None:
        self.labels += 1
        self.delay_sum += fact.delay
        self.delay_counts[bisect_left(DELAY_BUCKETS_SECONDS, fact.delay)] += 1
        self.shown_labels += fact.shown
        self.weight += fact.weight
        self.weight_squares += fact.weight * fact.weight
        if not fact.covered:
            self.misses += 1
            self.missed_weight += fact.weight
        if fact.unlisted:
            self.unlisted += 1

    def plus(self, other: "Tally", sign: int = 1) -> "Tally":
        sums = {}
        for name in self.__struct_fields__:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, list):
                sums[name] = [a + sign * b for a, b in zip(mine, theirs, strict=True)]
            else:
                sums[name] = mine + sign * theirs
        return Tally(**sums)  # type: ignore[arg-type]

    @property
    def mean_size(self) -> float | None:
        sized = sum(self.size_counts)
        return self.size_sum / sized if sized else None


class Mark(NamedTuple):
    """A stream's running totals at one moment. Two marks give the rates between them."""

    time: float
    labels: float
    weight: float
    weight_squares: float
    missed_weight: float
    sized: float
    size_sum: float
    threshold: float


MARKS_PER_WINDOW = 20
_MARKS_KEPT = 6 * MARKS_PER_WINDOW
_WIDTH = len(Mark._fields)


class History:
    """The latest marks, oldest first, starting from zero."""

    __slots__ = ("_values",)

    def __init__(self) -> None:
        self._values = array("d", [0.0] * _WIDTH)

    def add(self, mark: Mark) -> None:
        self._values.extend(mark)
        del self._values[: -_MARKS_KEPT * _WIDTH]

    def marks(self, latest: int = _MARKS_KEPT) -> list[Mark]:
        values = self._values[-latest * _WIDTH :]
        return [Mark(*values[at : at + _WIDTH]) for at in range(0, len(values), _WIDTH)]

    def window_start(self) -> Mark:
        at = max(0, len(self._values) - (MARKS_PER_WINDOW + 1) * _WIDTH)
        return Mark(*self._values[at : at + _WIDTH])

    def snapshot(self) -> bytes:
        return self._values.tobytes()

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        history = cls()
        history._values = array("d", snapshot)
        return history
