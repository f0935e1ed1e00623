"""A stream's totals."""

import math
from bisect import bisect_left
from operator import add, sub
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from monitor.core.facts import Counted, Judged, JudgeLabel, Outcome, Predicted, Revised

DELAY_BUCKETS_SECONDS = (1, 10, 60, 600, 3600, 6 * 3600, 86400, 3 * 86400, 7 * 86400)
_PREDICTION_SUMS = ("predictions", "size_sum", "drawn", "empty", "unrestricted", "assumed", "stale")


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
    revised: int = 0
    reviewed: int = 0
    overruled: int = 0
    to_covered: int = 0
    to_miss: int = 0
    # What revisions add to the sums above, which keep each prediction's first label. These may fall.
    more_unlisted: int = 0
    more_weight: float = 0.0
    more_weight_squares: float = 0.0
    more_missed_weight: float = 0.0
    judge_labels: int = 0
    pairs: int = 0
    """Predictions with both a judge's label and a trusted one."""
    # These two follow corrections, and may fall too.
    judge_misses: int = 0
    disagreements: int = 0
    recall_sum: float = 0.0
    recall_weight: float = 0.0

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

    def as_counted(self, last: Predicted) -> Counted:
        sums = {name: getattr(self, name) for name in _PREDICTION_SUMS}
        return Counted(
            last.model,
            last.version,
            last.group,
            last.time,
            size_counts=self.size_counts,
            segments=last.segments,
            **sums,
        )

    def count_predictions(self, fact: Counted) -> None:
        self.size_counts = list(map(add, self.size_counts, fact.size_counts))
        for name in _PREDICTION_SUMS:
            setattr(self, name, getattr(self, name) + getattr(fact, name))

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
        if fact.judge is not None:
            self._count_pair(fact.covered, fact.judge, 1)
        if fact.recall is not None:
            self._count_recall(fact.recall, fact.weight)

    def take_back(self, outcome: Outcome) -> None:
        """For a class's tally, which is no counter, when a label turns out to be another class's."""
        self.labels -= 1
        self.to_covered += not outcome.covered
        self.more_unlisted -= outcome.unlisted
        self.more_weight -= outcome.weight
        self.more_weight_squares -= outcome.weight**2
        self.more_missed_weight -= outcome.weight * (not outcome.covered)

    def _count_recall(self, recall: float | None, weight: float) -> None:
        if recall is not None:
            self.recall_sum += weight * recall
            self.recall_weight += weight

    def count_judge_label(self, fact: JudgeLabel) -> None:
        if fact.replaces is None:
            self.judge_labels += 1
        elif not fact.replaces.covered and self.judge_misses:
            self.judge_misses -= 1
        self.judge_misses += not fact.outcome.covered

    def _count_pair(self, covered: bool, judge: bool | None, count: int) -> None:
        if judge is not None:
            self.pairs += count
            self.disagreements += count * (covered != judge)

    def can_take(self, fact: Revised) -> bool:
        """Whether it holds a label with the outcome that this revises."""
        return self.final_misses < self.labels if fact.before.covered else self.final_misses > 0

    def count_revision(self, fact: Revised) -> None:
        self.reviewed += fact.reviewed
        self.overruled += fact.overruled
        before, after = fact.before, fact.after
        self._count_pair(before.covered, fact.judge_before, -1)
        self._count_pair((after or before).covered, fact.judge, 1)
        if after is not None:
            self.revised += 1
            self._count_recall(before.recall, -before.weight)
            self._count_recall(after.recall, after.weight)
            self.to_covered += after.covered and not before.covered
            self.to_miss += before.covered and not after.covered
            self.more_unlisted += after.unlisted - before.unlisted
            self.more_weight += after.weight - before.weight
            self.more_weight_squares += after.weight**2 - before.weight**2
            self.more_missed_weight += after.weight * (not after.covered) - before.weight * (
                not before.covered
            )

    @property
    def final_misses(self) -> int:
        return self.misses + self.to_miss - self.to_covered

    @property
    def final_weights(self) -> tuple[float, float, float]:
        """Of all labels, of their squares, and of the misses."""
        return (
            self.weight + self.more_weight,
            self.weight_squares + self.more_weight_squares,
            self.missed_weight + self.more_missed_weight,
        )

    def plus(self, other: "Tally", sign: int = 1) -> "Tally":
        combine = add if sign > 0 else sub
        (sizes, delays, *sums), (more_sizes, more_delays, *more) = astuple(self), astuple(other)
        return Tally(
            [*map(combine, sizes, more_sizes)],
            [*map(combine, delays, more_delays)],
            *map(combine, sums, more),
        )

    @property
    def mean_recall(self) -> float | None:
        """For `items`, over the labels that name any."""
        return self.recall_sum / self.recall_weight if self.recall_weight > 0 else None

    @property
    def mean_size(self) -> float | None:
        sized = sum(self.size_counts)
        return self.size_sum / sized if sized else None
