"""The distribution of a judge's scores, now and at past moments. It maps scores to ranks, and back.

The judge says how scores have moved. No guarantee rests on it, so a distribution can be coarse.
"""

import math
from array import array
from bisect import bisect_left, bisect_right
from itertools import pairwise
from operator import attrgetter
from typing import Self

import numpy as np
from msgspec import Struct, field

from monitor.core.calibration.window import Window
from monitor.core.facts import Moment

_TRUSTED_SCORES = 200
_TRUSTED_SHARE = 1 / 11
"""The trusted scores' part of a distribution. They give it quantiles where a poor judge has none."""
_KEPT = 128
_MADE_PER_WINDOW = 20
_LEAST_LABELS_APART = 50
# Dense at both ends, since a lenient or a harsh judge puts the true threshold there.
_SHARES = [math.sin(math.pi / 2 * at / 64) ** 2 for at in range(65)]
_ROUNDING = 1e-12


class Floats:
    """An array of doubles that can be stored."""

    __slots__ = ("values",)

    def __init__(self, packed: bytes = b"") -> None:
        self.values = array("d", packed)

    def snapshot(self) -> bytes:
        return self.values.tobytes()

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        return cls(snapshot)


class Distribution(Struct, array_like=True):
    """Quantiles of the finite scores, joined by straight lines that run on past both ends."""

    since: Moment
    labels: int
    """The judge's labels by then."""
    quantiles: Floats = field(default_factory=Floats)
    """Empty from a moment at which there was no distribution."""
    low: float = 0.0
    width: float = 1.0
    """The shares of the scores that are -Infinity, and finite."""

    def rank(self, score: float) -> float:
        """Tied scores take their lowest rank. An infinite score stays as it is."""
        points = self.quantiles.values
        at = bisect_left(points, score)
        if at in (0, len(points)):
            share = bool(at) + (score - points[-bool(at)]) / self._span
        else:
            share = _between(score, points[at - 1], points[at], _SHARES[at - 1], _SHARES[at])
        return self.low + self.width * share

    def score_at(self, rank: float) -> float:
        """The highest score whose rank is at most this."""
        points, share = self.quantiles.values, (rank - self.low) / self.width + _ROUNDING
        at = bisect_right(_SHARES, share)
        if at in (0, len(points)):
            return points[-bool(at)] + (share - bool(at)) * self._span
        return _between(share, _SHARES[at - 1], _SHARES[at], points[at - 1], points[at])

    @property
    def _span(self) -> float:
        return self.quantiles.values[-1] - self.quantiles.values[0] or 1.0


class JudgeScores(Struct):
    """A stream's latest judge's scores, today's distribution, and thinned past ones."""

    latest: Floats = field(default_factory=Floats)
    labels: int = 0
    past: list[Distribution] = field(default_factory=list)
    """Oldest first."""

    @property
    def today(self) -> Distribution | None:
        return self.past[-1] if self.past and self.past[-1].quantiles.values else None

    def at(self, served: Moment) -> Distribution | None:
        found = bisect_left(self.past, served, key=attrgetter("since"))
        return self.past[found - 1] if found and self.past[found - 1].quantiles.values else None

    def add(self, score: float, window: int) -> bool:
        """Returns whether a new distribution is due."""
        self.latest.values.append(score)
        self.labels += 1
        return not self.labels % max(window // _MADE_PER_WINDOW, _LEAST_LABELS_APART)

    def make(self, now: Moment, trusted: Window, window: int, least: int, horizon: float) -> None:
        """Make today's distribution, if there are `least` scores of each kind."""
        del self.latest.values[:-window]
        if min(len(self.latest.values), trusted.count) < least:
            return
        parts = np.array(self.latest.values), trusted.newest(_TRUSTED_SCORES)[0]
        scores = np.concatenate(parts)
        masses = np.repeat(
            [(1 - _TRUSTED_SHARE) / len(parts[0]), _TRUSTED_SHARE / len(parts[1])],
            [len(part) for part in parts],
        )
        distribution = Distribution(now, self.labels, low=float(masses[scores == -math.inf].sum()))
        finite = np.flatnonzero(np.isfinite(scores))
        if len(finite):
            order = finite[scores[finite].argsort()]
            shares = masses[order].cumsum()
            distribution.width = float(shares[-1])
            points = np.interp(_SHARES, shares / distribution.width, scores[order])
            distribution.quantiles = Floats(points.tobytes())
        self._append(distribution, horizon)

    def set_aside(self, now: Moment) -> None:
        """Have no distribution from this moment on, until new scores make one."""
        self.latest = Floats()
        if self.today is not None:
            self._append(Distribution(now, self.labels), math.inf)

    def forget(self, since: float) -> None:
        self.past = [distribution for distribution in self.past if distribution.since[0] < since]
        self.set_aside((since, 0))

    def _append(self, distribution: Distribution, horizon: float) -> None:
        past = self.past
        if past:  # Labels of several partitions are not quite in order of time.
            distribution.since = max(distribution.since, past[-1].since)
        past.append(distribution)
        while len(past) > 1 and past[1].since[0] < distribution.since[0] - horizon:
            del past[0]
        if len(past) > _KEPT:
            # Gaps grow with the root of age: over a week, those a day old are an hour apart.
            roots = [math.sqrt(self.labels - each.labels) for each in past]
            steps = [older - newer for older, newer in pairwise(roots)]
            gaps = [first + second for first, second in pairwise(steps)]
            del past[1 + gaps.index(min(gaps))]


def _between(x: float, x0: float, x1: float, y0: float, y1: float) -> float:
    return y0 + (y1 - y0) * ((x - x0) / (x1 - x0))
