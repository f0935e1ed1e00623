"""`label_wait: auto`: finds out whether misses are labelled later than hits, and by how much.

Delay and coverage both change with time, so comparing all misses with all hits would find a link
where there is none. Each miss is instead compared with a hit that was served just before it. If delay
does not depend on the outcome, either is as likely to be the later one: a sign test.
"""

import math
from array import array
from typing import Self

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from monitor.core.facts import Labelled, Served

_SAMPLED = 4096
_LABELS_PER_TEST = 256
_MISSES_KEPT = 400
_QUANTILE = 0.95
_START_Z, _STOP_Z = 5.0, 2.0
_JITTER_SECONDS = 0.05
# Late misses may come only at some hours, so a wait is shortened only after this many of its lengths.
_WAITS_BEFORE_SHORTENING = 4
_MUCH_LONGER, _SPREAD_WAITS = 1.05, 4
_SERVED_AT, _DELAY, _MISSED, _DRAW, _WIDTH = range(5)


class _Sample:
    """Labels as rows of numbers, thinned so that old predictions are there as well as new ones."""

    __slots__ = ("rows",)

    def __init__(self) -> None:
        self.rows = array("d")

    def thin(self, now: float, longest: float) -> NDArray[np.float64]:
        """Returns what is kept, in the order served. A row's delay has no say in either."""
        rows: NDArray[np.float64] = np.frombuffer(self.rows).reshape(-1, _WIDTH)
        ages = now - rows[:, _SERVED_AT]
        kept = np.flatnonzero(ages <= longest)
        if len(kept) > _SAMPLED:
            keys = ages[kept] * rows[kept, _DRAW]
            kept = np.sort(kept[keys.argpartition(_SAMPLED)[:_SAMPLED]])
        order = (rows[kept, _SERVED_AT] + 1j * rows[kept, _DRAW]).argsort(kind="stable")
        rows = rows.take(kept[order], axis=0)
        self.rows = array("d", rows.tobytes())
        return np.asarray(rows)

    def snapshot(self) -> bytes:
        return self.rows.tobytes()

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        sample = cls()
        sample.rows.frombytes(snapshot)
        return sample


class DelayWatch(Struct):
    """Measures the wait for one model."""

    wait: float = 0.0
    needed_at: float = 0.0
    """When misses were last nearly as late as `wait`."""
    untested: int = 0
    miss_delays: list[float] = field(default_factory=list)
    sample: _Sample = field(default_factory=_Sample)
    learnt_until: float = -math.inf
    """When the wait last grew, the labels of predictions served before this had been learnt."""
    spread: float = 0.0

    def lengthen(self, wait: float, now: float, learnt_until: float) -> None:
        if wait > _MUCH_LONGER * self.wait:
            self.learnt_until = max(self.learnt_until, learnt_until)
            self.spread = max(self.spread if self.wait else 0.0, _SPREAD_WAITS * wait)
        self.wait, self.needed_at = max(self.wait, wait), now

    def place_of(self, served: Served) -> float:
        """Its place in the queue, which is when it was served.

        But the misses that follow hits which are learnt already would come as one run, and page. So
        they are scattered among later labels.
        """
        if served.time >= self.learnt_until:
            return served.time
        return self.learnt_until + served.tiebreak * self.spread

    def add(self, fact: Labelled, longest: float, tolerance: float, decides: bool = True) -> None:
        """Takes a first label, at most `longest` late. Differences under `tolerance` do not count."""
        served = fact.served
        if fact.after is None or served.unrestricted:  # An output that could not miss is no test.
            return
        delay, missed = fact.time - served.time, not fact.after.covered
        self.sample.rows.fromlist([served.time, delay, missed, served.tiebreak])
        if missed:
            self.miss_delays.append(delay)
        self.untested += 1
        if self.untested == _LABELS_PER_TEST:
            self.untested = 0
            del self.miss_delays[:-_MISSES_KEPT]
            z = _misses_are_later(
                self.sample.thin(fact.time, longest), max(tolerance, _JITTER_SECONDS)
            )
            if not decides:
                return
            if z >= (_STOP_Z if self.wait else _START_Z):
                self._measure(fact.time)
            else:
                self.wait = 0.0

    def _measure(self, now: float) -> None:
        needed = sorted(self.miss_delays)[math.ceil(_QUANTILE * len(self.miss_delays)) - 1]
        if needed >= 0.8 * self.wait:
            self.lengthen(needed, now, now - self.wait)
        elif now - self.needed_at > _WAITS_BEFORE_SHORTENING * self.wait:
            self.wait, self.needed_at = needed, now


def _misses_are_later(rows: NDArray[np.float64], tolerance: float) -> float:
    """The sign test's z, over the pairs of a hit and the miss that was served next."""
    hits = np.flatnonzero(rows[1:, _MISSED] > rows[:-1, _MISSED])
    gaps, later_by = (
        rows[hits + 1, column] - rows[hits, column] for column in (_SERVED_AT, _DELAY)
    )
    # Labels that come together, as after an outage, differ in delay by just the gap between them.
    telling = later_by[np.abs(later_by) > np.maximum(2 * gaps, tolerance)]
    return float(np.sign(telling).sum()) / math.sqrt(len(telling) or 1)
