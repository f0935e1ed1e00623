"""How often an answer is wrong at each confidence, and so among those shown at each threshold.

The curve is an isotonic regression of labels on confidence. It does not depend on which confidences get
labels, so those of hidden answers serve as well as any. The mix of confidences needs no label at all.
"""

import math
from struct import pack
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

_CONFIDENCE, _WRONG, _WEIGHT, _TIME, _KEY, _WIDTH = range(6)
_ROW_BYTES = 8 * _WIDTH
_UNKNOWN_ALPHAS, _LEAST_SURE_LABELS = 6, 30

Floats = NDArray[np.float64]


class Errors(NamedTuple):
    """At each threshold that shows more of a mix than the one before."""

    thresholds: Floats
    shares: Floats
    errors: Floats
    """Among the answers shown."""
    standard_errors: Floats

    def lowest_within(self, alpha: float) -> int | None:
        """The place of the lowest threshold whose error, with a standard error more, is within alpha."""
        within = np.flatnonzero(self.errors + self.standard_errors <= alpha)
        return int(within[-1]) if len(within) else None


class RiskCurve(Struct):
    """One stream's latest labelled answers. Many hidden ones must not push out a few shown ones."""

    shown: bytearray = field(default_factory=bytearray)
    hidden: bytearray = field(default_factory=bytearray)
    """These two hold rows of doubles, oldest first."""

    @property
    def count(self) -> int:
        return (len(self.shown) + len(self.hidden)) // _ROW_BYTES

    @property
    def latest(self) -> float:
        return float(self._rows()[:, _TIME].max(initial=-math.inf))

    @property
    def has_wrong_answer(self) -> bool:
        return bool(self._rows()[:, _WRONG].any())

    def add(
        self, row: tuple[float, bool, float, float, float], is_shown: bool, capacity: int
    ) -> None:
        """A row is the confidence, whether it was wrong, a weight, a time and a key."""
        rows = self.shown if is_shown else self.hidden
        rows += pack("5d", *row)
        del rows[: max(len(rows) - capacity * _ROW_BYTES, 0)]

    def correct(self, key: float, is_wrong: bool, weight: float, is_shown: bool) -> None:
        """Change the newest row with this key, if there still is one."""
        rows = _table(self.shown if is_shown else self.hidden)
        if len(found := np.flatnonzero(rows[:, _KEY] == key)):
            rows[found[-1], _WRONG], rows[found[-1], _WEIGHT] = is_wrong, weight

    def keep_between(self, start: float, end: float) -> bool:
        """Returns whether any row was dropped."""
        count = self.count
        self.shown, self.hidden = (
            bytearray(rows[(start <= rows[:, _TIME]) & (rows[:, _TIME] < end)].tobytes())
            for rows in map(_table, (self.shown, self.hidden))
        )
        return self.count < count

    def has_older_than(self, time: float) -> bool:
        return any(rows and _table(rows)[0, _TIME] < time for rows in (self.shown, self.hidden))

    def over(self, mix: Floats, alpha: float) -> Errors:
        """For traffic with these confidences. A label varies at least as one at `alpha` does."""
        mix = np.sort(mix)[::-1]
        lowest, risks, labels = _steps(self._rows())
        step = lowest.searchsorted(mix, "right")
        risk = np.append(_unknown_risk(risks, labels, alpha), risks)[step]
        variance = np.append(0.0, np.maximum(risks * (1 - risks), alpha * (1 - alpha)) / labels)
        shown = np.arange(1, len(mix) + 1)
        # The answers on one step share its error, so the kth of them adds 2k - 1 variances.
        place = shown - (-step).searchsorted(-step)
        spread = np.sqrt(np.cumsum((2 * place - 1) * variance[step]))
        ends = np.flatnonzero(np.append(mix[1:] < mix[:-1], len(mix) > 0))
        return Errors(
            np.nextafter(mix[ends], -math.inf),
            shown[ends] / len(mix),
            np.cumsum(risk)[ends] / shown[ends],
            spread[ends] / shown[ends],
        )

    def refutes(self, threshold: float, alpha: float, mix: Floats) -> bool:
        """Whether the labels over a threshold put its error a standard error or more above alpha."""
        rows = self._rows()
        lowest, risks, labels = _steps(rows[rows[:, _CONFIDENCE] > threshold])
        shown = mix[mix > threshold]
        if not len(shown) or not len(risks):
            return False
        step = np.maximum(lowest.searchsorted(shown, "right") - 1, 0)
        shares = np.bincount(step, minlength=len(risks)) / len(shown)
        return bool(
            shares @ risks - math.sqrt(alpha * (1 - alpha) * shares**2 @ (1 / labels)) > alpha
        )

    def _rows(self) -> Floats:
        return _table(self.shown + self.hidden)


def _unknown_risk(risks: Floats, labels: Floats, alpha: float) -> float:
    """Of an answer that is less sure than any labelled one.

    It is high, so that few are shown before their labels come. At 1, so few would be that it took
    thousands of requests to label one.
    """
    if not len(risks):
        return 1.0
    least_sure = np.diff(np.minimum(labels.cumsum(), _LEAST_SURE_LABELS), prepend=0)
    return min(max(_UNKNOWN_ALPHAS * alpha, 2 * float(np.average(risks, weights=least_sure))), 1.0)


def _table(rows: bytearray) -> Floats:
    return np.frombuffer(rows).reshape(-1, _WIDTH)


def _steps(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Of the curve: each step's lowest confidence, its error, and its effective number of labels."""
    rows = rows[rows[:, _WEIGHT] > 0]
    if not len(rows):
        return np.empty(0), np.empty(0), np.empty(0)
    values, tie = np.unique(rows[:, _CONFIDENCE], return_inverse=True)
    weights = rows[:, _WEIGHT]
    weight, wrong, squares = (
        np.bincount(tie, each) for each in (weights, weights * rows[:, _WRONG], weights**2)
    )
    fit = isotonic_regression(wrong / weight, weights=weight, increasing=False)
    starts = fit.blocks[:-1]
    labels = np.add.reduceat(weight, starts) ** 2 / np.add.reduceat(squares, starts)
    return values[starts], fit.x[starts], labels
