"""A stream's recent past, for recent rates and for charts."""

from array import array
from itertools import chain, takewhile
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple


class Mark(Struct, frozen=True, gc=False):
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
_WIDTH = len(Mark.__struct_fields__)


class History:
    """The latest marks, oldest first, starting from zero."""

    __slots__ = ("_values",)

    def __init__(self) -> None:
        self._values = array("d", [0.0] * _WIDTH)

    def add(self, mark: Mark) -> None:
        # A new array, so that a shallow copy of the history stays as it was.
        self._values = self._values[(1 - _MARKS_KEPT) * _WIDTH :] + array("d", astuple(mark))

    def __copy__(self) -> Self:
        history = object.__new__(type(self))
        history._values = self._values
        return history

    def marks(self) -> list[Mark]:
        values = self._values
        return [Mark(*values[at : at + _WIDTH]) for at in range(0, len(values), _WIDTH)]

    def window_start(self) -> Mark:
        at = max(0, len(self._values) - (MARKS_PER_WINDOW + 1) * _WIDTH)
        return Mark(*self._values[at : at + _WIDTH])

    def forget(self, since: float, now: Mark) -> Mark | None:
        """Drop the marks since a time, and return the last one left. With none left, start at `now`."""
        kept = list(takewhile(lambda mark: mark.time < since, self.marks()))
        self._values = array("d", chain(*map(astuple, kept or [now])))
        return kept[-1] if kept else None

    def snapshot(self) -> bytes:
        return self._values.tobytes()

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        history = cls()
        history._values = array("d", snapshot)
        return history


def coverage_between(start: Mark, end: Mark) -> tuple[float, float] | None:
    """Coverage, and the number of equally weighted labels that it is worth."""
    weight, squares = end.weight - start.weight, end.weight_squares - start.weight_squares
    if weight <= 0 or squares <= 0:
        return None
    return min(
        max(1 - (end.missed_weight - start.missed_weight) / weight, 0), 1
    ), weight**2 / squares
