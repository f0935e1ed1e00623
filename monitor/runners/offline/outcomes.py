"""Coverage and size statistics for the replay report, kept in bounded memory."""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from monitor.config import ModelConfig
from monitor.core.facts import Judged, Revised
from monitor.core.join.entries import Row
from monitor.formats.events import OVERFLOW

_FIRST_STRETCH = 125
_MOST_STRETCHES = 80


@dataclass(slots=True)
class Cell:
    """Weighted sums of coverage and output size, over some labels."""

    labels: int = 0
    weight: float = 0.0
    weight_squares: float = 0.0
    covered: float = 0.0
    sized: float = 0.0
    size_sum: float = 0.0
    unrestricted: int = 0

    def add(self, fact: Judged | Revised, row: Row) -> None:
        if isinstance(fact, Revised):
            for outcome, sign in ((fact.before, -1), (fact.after or fact.before, 1)):
                self.covered += sign * fact.before.weight * outcome.covered
            return
        self.labels += 1
        self.weight += fact.weight
        self.weight_squares += fact.weight**2
        self.covered += fact.weight * fact.covered
        self.unrestricted += row.threshold == math.inf
        if row.size < math.inf:
            self.sized += fact.weight
            self.size_sum += fact.weight * row.size

    def __add__(self, other: "Cell") -> "Cell":
        return Cell(
            *(getattr(self, name) + getattr(other, name) for name in self.__dataclass_fields__)
        )

    @property
    def coverage(self) -> float:
        return self.covered / self.weight

    @property
    def mean_size(self) -> float | None:
        return self.size_sum / self.sized if self.sized else None

    def is_under(self, target: float) -> bool:
        """Whether coverage is three standard errors under target: a wide margin, as cells are many."""
        return (
            self.coverage
            < target - 3 * math.sqrt(target * (1 - target) * self.weight_squares) / self.weight
        )


class Outcome:
    """The results of one way of setting thresholds: by stretch of labels, by group and by size."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self.stretch = _FIRST_STRETCH
        self.stretches: list[Cell] = []
        self.by_group: dict[str, Cell] = defaultdict(Cell)
        self.by_size: dict[int, Cell] = defaultdict(Cell)

    def add(self, fact: Judged | Revised, row: Row) -> None:
        """Count a label. A revised label counts in the stretch in which the revision arrives."""
        stretches = self.stretches
        if isinstance(fact, Judged) and (not stretches or stretches[-1].labels == self.stretch):
            if len(stretches) == _MOST_STRETCHES:
                stretches[:] = [a + b for a, b in zip(stretches[::2], stretches[1::2], strict=True)]
                self.stretch *= 2
            stretches.append(Cell())
        known = row.group in self.by_group or len(self.by_group) < self._config.max_groups
        stretches[-1].add(fact, row)
        self.by_group[row.group if known else OVERFLOW].add(fact, row)
        self.by_size[bisect_left(self._config.task.size_buckets, row.size)].add(fact, row)

    @property
    def total(self) -> Cell:
        return sum(self.stretches, Cell())

    @property
    def whole_stretches(self) -> list[tuple[int, Cell]]:
        """The complete stretches, each with the number of its last label."""
        return [
            (at * self.stretch, cell)
            for at, cell in enumerate(self.stretches, 1)
            if cell.labels == self.stretch
        ]

    @property
    def worst_stretch(self) -> float | None:
        return min((cell.coverage for _, cell in self.whole_stretches), default=None)
