"""A stream's totals."""

import math
from bisect import bisect_left
from operator import add, sub
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from monitor.core.facts import Counted, Labelled, Predicted
from monitor.core.label_rules import TRUSTED
from monitor.tasks.base import Outcome

DELAY_BUCKETS_SECONDS = (1, 10, 60, 600, 3600, 6 * 3600, 86400, 3 * 86400, 7 * 86400)
NO_OUTCOME = Outcome(covered=True, weight=0.0)
"""Stands for a label that is withdrawn."""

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
    compared: int = 0
    """Labels that met a trusted one of another priority."""
    overruled: int = 0
    to_covered: int = 0
    to_miss: int = 0
    # What corrections add to the sums above, which keep each prediction's first label. These may fall.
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

    def split(self) -> tuple["Tally", "Tally"]:
        """Its predictions alone, and its labels alone."""
        sums = {name: getattr(self, name) for name in _PREDICTION_SUMS}
        predictions = Tally(self.size_counts[:], [0] * len(self.delay_counts), **sums)
        return predictions, self.plus(predictions, -1)

    def count_predictions(self, fact: Counted) -> None:
        self.size_counts = list(map(add, self.size_counts, fact.size_counts))
        for name in _PREDICTION_SUMS:
            setattr(self, name, getattr(self, name) + getattr(fact, name))

    def count_label(self, fact: Labelled) -> None:
        """For a prediction that has a trusted outcome, or had one."""
        before, after = fact.before, fact.after
        if before is not None:
            if not self._holds(before):  # It was counted elsewhere, as before a cap was raised.
                return
            self._count_change(fact, before, after or NO_OUTCOME)
            self._count_details(before, fact.judge_before, -1)
            self.labels -= after is None  # Only a class loses a label, and it has no counters.
        elif after is not None:
            weight, delay = after.weight, fact.delay
            self.labels += 1
            self.delay_sum += delay
            self.delay_counts[bisect_left(DELAY_BUCKETS_SECONDS, delay)] += 1
            self.shown_labels += fact.served.size > 0
            self.weight += weight
            self.weight_squares += weight * weight
            self.unlisted += after.unlisted
            if not after.covered:
                self.misses += 1
                self.missed_weight += weight
        if after is not None and (fact.judge_after is not None or after.recall is not None):
            self._count_details(after, fact.judge_after, 1)

    def count_judge_label(self, before: Outcome | None, after: Outcome) -> None:
        if before is None:
            self.judge_labels += 1
        elif not before.covered and self.judge_misses:
            self.judge_misses -= 1
        self.judge_misses += not after.covered

    def _holds(self, outcome: Outcome) -> bool:
        return self.final_misses < self.labels if outcome.covered else self.final_misses > 0

    def _count_change(self, fact: Labelled, before: Outcome, after: Outcome) -> None:
        self.compared += fact.agrees is not None
        self.overruled += fact.agrees is False
        self.revised += fact.labeller is TRUSTED
        self.to_covered += after.covered and not before.covered
        self.to_miss += before.covered and not after.covered
        self.more_unlisted += after.unlisted - before.unlisted
        self.more_weight += after.weight - before.weight
        self.more_weight_squares += after.weight**2 - before.weight**2
        self.more_missed_weight += after.missed_weight - before.missed_weight

    def _count_details(self, outcome: Outcome, judge: Outcome | None, sign: int) -> None:
        if judge is not None:
            self.pairs += sign
            self.disagreements += sign * (outcome.covered != judge.covered)
        if outcome.recall is not None:
            self.recall_sum += sign * outcome.weight * outcome.recall
            self.recall_weight += sign * outcome.weight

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
