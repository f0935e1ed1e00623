"""Weights for labels that carry none, worked out from which predictions get labels.

Predictions fall into strata along three margins: their signal with their output's size, their group,
and what a judge made of them. A label is compared only with the predictions of its own cohort, those
served about when its own was. So neither drift, nor labels that are still to come, look like a choice.
Where a chi-square test finds that strata are labelled at different rates, weights are raked until the
labels match the predictions on every margin (Deming and Stephan, 1940).
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Self

from msgspec import Struct, field

from monitor.core.calibration.window import Window
from monitor.core.facts import Labelled, Moment, Predicted

_SIGNAL_BINS = 10
_SIZES = (1, 2, 3)
_SIZE_BINS = len(_SIZES) + 2  # One more for an output that is unrestricted.
_LEAST_SIGNALS = 50
_LEAST_COHORT, _LARGEST_COHORT, _COHORTS_KEPT = 100, 2000, 32
_MEMORY_LABELS = 4000
_LABELS_PER_FIT = 256
# In standard deviations of the statistic. The first is 48 for 15 strata.
_START_Z, _STOP_Z = 6.5, 2.0
_LEAST_EXPECTED, _LEAST_VARIANCE = 5, 0.1
_RAKING_ROUNDS = 4
_MOST_OF_ALL_WEIGHT = 1 / 30
_LEAST_UNLABELLED = 100

_START = attrgetter("start")
_CELL, _GROUP, _JUDGE = _MARGINS = range(3)
_Key = int | str | bool | None
_Strata = tuple[int, str, bool | None]
"""A label's stratum on each margin. None where no judge has spoken."""
_Counts = list[dict[_Key, float]]
"""By margin, and then by stratum."""


def _no_counts() -> _Counts:
    return [{} for _ in _MARGINS]


class _Cohort(Struct, array_like=True):
    """The predictions that were served from `start` until the next cohort's."""

    start: Moment
    edges: list[float]
    """Between the bins of the signal."""
    size: int = 0
    counts: _Counts = field(default_factory=_no_counts)
    labels: dict[_Strata, int] = field(default_factory=dict)
    """Those that have come since the last fit."""
    summed: int = 0
    """Its other predictions, which a cluster sent only as sums."""
    labelled: int = 0

    def cell(self, signal: float, size: float, unrestricted: bool) -> int:
        size_bin = _SIZE_BINS - 1 if unrestricted else bisect_right(_SIZES, size)
        return bisect_left(self.edges, signal) * _SIZE_BINS + size_bin


class Selection(Struct):
    """Which of one version's predictions get labels."""

    cohorts: list[_Cohort] = field(default_factory=list)
    room: int = 0
    """Left in the newest cohort."""
    newest_labelled: Moment = (-math.inf, 0)
    """The start of the newest cohort that has a label. More are to come, so no fit takes it yet."""
    unfitted: int = 0
    labels: dict[_Strata, float] = field(default_factory=dict)
    expected: _Counts = field(default_factory=_no_counts)
    """These two are of recent labels: as they came, and as a fair sample of their cohorts would."""
    noise: float = 0.0
    """The variance that `expected` has where cohorts are only samples, in labels."""
    factors: _Counts | None = None
    """A label's weight is the product of its three. None while labels look like a fair sample."""
    heaviest: float = 1.0
    """A weight from few labels can be wild, and would fix the threshold for as long as it is in a window."""
    unlabelled_share: float = 0.0
    """Of the predictions that are in strata with no label at all."""

    @classmethod
    def of_log(cls, predictions: Sequence[Predicted], labels: Iterable[Labelled]) -> Self:
        """For a log that has ended, so that all of it is one cohort."""
        selection, signals = cls(), Window()
        signalled = [(fact, fact.signal) for fact in predictions if fact.signal is not None]
        for _, signal in signalled[:: max(len(signalled) // _LARGEST_COHORT, 1)]:
            signals.add(signal, 1.0, 0.0, 0.0, 2 * _LARGEST_COHORT)
        if signals.count >= _LEAST_SIGNALS:
            selection._open_cohort((-math.inf, 0), signals)
            selection.room = len(signalled)
            for fact, signal in signalled:
                selection.predicted(fact, signal, fact.group, signals)
            for label in labels:
                selection.labelled(label, label.served.group)
            selection.newest_labelled = (math.inf, 0)
            # Where most rows have a label, the counts of labels vary less than Poisson's.
            labelled = sum(selection.cohorts[0].labels.values()) / len(signalled)
            selection.fit(max(1 - labelled, _LEAST_VARIANCE))
        return selection

    def predicted(self, fact: Predicted, signal: float, group: str, signals: Window) -> None:
        cohorts, served = self.cohorts, (fact.time, fact.sequence)
        if cohorts and served < cohorts[-1].start:  # Partitions and workers are not in step.
            if (cohort := self._cohort_of(served)) is None:
                return
        else:
            if not self.room:
                if signals.count < _LEAST_SIGNALS:
                    return
                self._open_cohort(served, signals)
            self.room -= 1
            cohort = cohorts[-1]
        cohort.size += 1
        cells, groups, _ = cohort.counts
        cell = cohort.cell(signal, fact.size, fact.unrestricted)
        cells[cell] = cells.get(cell, 0) + 1
        groups[group] = groups.get(group, 0) + 1

    def summed(self, predictions: int) -> None:
        if self.cohorts:
            self.cohorts[-1].summed += predictions

    def start_again(self) -> None:
        """For other labels of the same predictions."""
        self.noise = 0.0
        self.labels, self.expected, self.factors = {}, _no_counts(), None
        self.newest_labelled, self.unlabelled_share = (-math.inf, 0), 0.0
        for cohort in self.cohorts:
            cohort.labels, cohort.labelled = {}, 0

    def judged(self, served: Moment, covered: bool) -> None:
        if cohort := self._cohort_of(served):
            verdicts = cohort.counts[_JUDGE]
            verdicts[covered] = verdicts.get(covered, 0) + 1

    def labelled(self, fact: Labelled, group: str) -> None:
        served = fact.served
        if served.signals is None or (cohort := self._cohort_of(served.moment)) is None:
            return
        strata = _strata(cohort, fact, served.signals[0], group)
        cohort.labels[strata] = cohort.labels.get(strata, 0) + 1
        if cohort.start > self.newest_labelled:
            self.newest_labelled, self.unfitted = cohort.start, _LABELS_PER_FIT
        elif cohort.start < self.newest_labelled:
            self.unfitted += 1

    @property
    def is_due_a_fit(self) -> bool:
        return self.unfitted >= _LABELS_PER_FIT

    def weight(self, fact: Labelled, group: str, most: float) -> float:
        served = fact.served
        if self.factors is None or served.signals is None:
            return 1.0
        cohort = self._cohort_of(served.moment) or self.cohorts[0]
        weight = _product(self.factors, _strata(cohort, fact, served.signals[0], group))
        return min(max(weight, 1 / most), most, self.heaviest)

    def fit(self, design_effect: float) -> None:
        """Labels that come in runs are fewer than they seem, by `design_effect`."""
        self.unfitted = 0
        for cohort in self.cohorts:
            if cohort.labels and cohort.start < self.newest_labelled:
                self._fold(cohort)
        total = sum(self.labels.values())
        self.heaviest = max(total * _MOST_OF_ALL_WEIGHT, 2.0)
        design_effect += self.noise / max(total, 1)
        if total > _MEMORY_LABELS:
            kept = _MEMORY_LABELS / total
            self.noise *= kept
            self.labels = {key: n * kept for key, n in self.labels.items() if n * kept > 0.01}
            self.expected = [{key: n * kept for key, n in each.items()} for each in self.expected]
        seen = self._sums(_no_counts())
        z = _START_Z if self.factors is None else _STOP_Z
        uneven = [m for m in _MARGINS if _z(seen[m], self.expected[m], design_effect) > z]
        self.factors = self._raked(uneven) if uneven else None
        empty = [
            sum(n for key, n in self.expected[m].items() if key not in seen[m]) for m in uneven
        ]
        lacking = max(empty, default=0.0)
        is_shown = lacking >= _LEAST_UNLABELLED * design_effect
        self.unlabelled_share = lacking / min(total, _MEMORY_LABELS) if is_shown else 0.0

    def _cohort_of(self, served: Moment) -> _Cohort | None:
        cohorts = self.cohorts
        if cohorts and served >= cohorts[-1].start:
            return cohorts[-1]
        found = bisect_right(cohorts, served, key=_START)
        return cohorts[found - 1] if found else None

    def _open_cohort(self, start: Moment, signals: Window) -> None:
        cohorts = self.cohorts
        if len(cohorts) >= _COHORTS_KEPT:
            self._merge_two()
        self.room = min(
            max(sum(each.size for each in cohorts) // 8, _LEAST_COHORT), _LARGEST_COHORT
        )
        edges = [signals.ranking.threshold(1 - at / _SIGNAL_BINS) for at in range(1, _SIGNAL_BINS)]
        cohorts.append(_Cohort(start, edges))

    def _merge_two(self) -> None:
        """The neighbours that are the smallest for their age, so that cohorts grow as they get old."""
        age, costs = sum(each.size for each in self.cohorts), []
        for older, newer in pairwise(self.cohorts):
            costs.append((older.size + newer.size) / age)
            age -= older.size
        at = costs.index(min(costs))
        older, newer = self.cohorts[at], self.cohorts.pop(at + 1)
        older.size, older.edges = older.size + newer.size, newer.edges
        older.summed, older.labelled = older.summed + newer.summed, older.labelled + newer.labelled
        if self.newest_labelled == newer.start:
            self.newest_labelled = older.start
        for own, more in zip(older.counts, newer.counts, strict=True):
            own.update({key: own.get(key, 0) + n for key, n in more.items()})
        older.labels.update({key: older.labels.get(key, 0) + n for key, n in newer.labels.items()})

    def _fold(self, cohort: _Cohort) -> None:
        labels, cohort.labels = cohort.labels, {}
        before, cohort.labelled = cohort.labelled, cohort.labelled + sum(labels.values())
        if cohort.summed:
            unseen = cohort.summed / (cohort.size + cohort.summed)
            self.noise += (cohort.labelled**2 - before**2) * unseen / cohort.size
        for strata, count in labels.items():
            self.labels[strata] = self.labels.get(strata, 0) + count
        for margin, (expected, counts) in enumerate(zip(self.expected, cohort.counts, strict=True)):
            if size := sum(counts.values()):
                rate = sum(n for strata, n in labels.items() if strata[margin] is not None) / size
                for key, offered in counts.items():
                    expected[key] = expected.get(key, 0) + rate * offered

    def _sums(self, factors: _Counts) -> _Counts:
        """The weight of the labels in each stratum."""
        sums: _Counts = [defaultdict(float) for _ in _MARGINS]
        for strata, count in self.labels.items():
            weight = count * _product(factors, strata)
            for own, key in zip(sums, strata, strict=True):
                own[key] += weight
        return sums

    def _raked(self, margins: list[int]) -> _Counts:
        factors, counts = _no_counts(), self._sums(_no_counts())
        for _ in range(_RAKING_ROUNDS if len(margins) > 1 else 1):
            for margin in margins:
                factors[margin] = {}
                sums = self._sums(factors)[margin]
                for key, expected in self.expected[margin].items():
                    # The label that is being weighed is one more of its stratum.
                    count = counts[margin].get(key, 0)
                    weight = sums[key] * (count + 1) / count if count else 1
                    factors[margin][key] = (expected + min(expected / weight, 1)) / weight
        return factors


def _strata(cohort: _Cohort, fact: Labelled, signal: float, group: str) -> _Strata:
    served, judge = fact.served, fact.judge_after
    verdict = None if judge is None else judge.covered
    return cohort.cell(signal, served.size, served.unrestricted), group, verdict


def _product(factors: _Counts, strata: _Strata) -> float:
    cells, groups, verdicts = factors
    return cells.get(strata[0], 1.0) * groups.get(strata[1], 1.0) * verdicts.get(strata[2], 1.0)


def _z(seen: dict[_Key, float], expected: dict[_Key, float], design_effect: float) -> float:
    """How far the chi-square statistic is over its mean. Small strata are tested as one."""
    pairs = [(seen.get(key, 0), count) for key, count in expected.items()]
    small = [pair for pair in pairs if pair[1] < _LEAST_EXPECTED]
    pairs = [pair for pair in pairs if pair[1] >= _LEAST_EXPECTED]
    if (rest := sum(count for _, count in small)) >= _LEAST_EXPECTED:
        pairs.append((sum(count for count, _ in small), rest))
    if len(pairs) < 2:
        return 0.0
    statistic = sum((count - mean) ** 2 / mean for count, mean in pairs) / design_effect
    freedom = len(pairs) - 1
    # With few strata its tail is long, so the spread is taken as that of at least eight.
    return (statistic - freedom) / math.sqrt(2 * max(freedom, 8))
