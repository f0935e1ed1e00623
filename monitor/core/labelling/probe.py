"""Tests labels that have stopped missing, before a threshold believes them.

A click is on something that was shown, and a late miss has not come yet. Either way only hits arrive,
and a controller would tighten until nothing is served. A much better model looks the same at first, so:

    believing ── a run of hits ──> holding <──> probing
        ^                             │            │
        └──────── misses come ────────┴────────────┘

holding   The threshold is at least as safe as the last at which labels missed.
probing   For a moment, it is one at which the hits' own scores say that some must miss. If none does,
          the verdict is `no_misses`, and it is tried again now and then.

In both, labels are set aside. They are learnt if misses come as they should, and dropped if they were
one-sided. If misses come late, they go back to the model's queue, once it is known how long to wait.
"""

import math
from enum import Enum

import numpy as np
from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.facts import Labelled, Moment
from monitor.formats import limits

# Evidence is in nats: that a tenth of the misses get labels, against that all of them do.
MISS = math.log(10)
"""What a miss takes back."""
ENOUGH = 9.4
"""What 10 / alpha hits in a row give."""

_RESUME, _RESUME_AFTER_ALL = 4.5, 9.0
_PROBE_MISSES = 15
_LEAST_PROBE_SECONDS = 3.0
_MOST_MISSED = 3
"""By a probe, in alphas. A controller goes no further either."""
_MISSES_BEFORE_PROBE, _MISSES_BEFORE_RECHECK = 10, 500
_ATTEMPTS = 4
_LATE_MISSES, _LATE_MISSES_TO_MEASURE, _LATE_MISSES_KEPT = 3, 30, 400


class Result(Enum):
    """What is to become of the labels that were set aside."""

    LEARN = "misses come as they should"
    DROP = "they were one-sided, and misses come again now"
    WAIT = "misses come late"


class Probe(Struct):
    """One test, from the run of hits that began it until misses come."""

    floor: float
    level: float
    """What it holds: this threshold for the pool, and this level for a slice."""
    began: float
    """When the first hit of the run was served."""
    ended: Moment | None
    """When the latest attempt did, or else when the test began. None during an attempt."""
    design_effect: float
    per_label: float
    """Predictions."""
    late_delays: list[float]
    tight: float = -math.inf
    share: float = 0.0
    """The threshold that it tries, and the misses to expect there."""
    attempts: int = 0
    attempt_at: float = 0.0
    left: float = 0.0
    """The predictions that the attempt has yet to serve."""
    scores: list[tuple[float, float]] = field(default_factory=list)
    """With their weights, of the latest labels served while it held."""
    labels_since: int = 0
    evidence: float = 0.0
    tried: int = 0
    """These two are of the labels served at `tight`."""
    recovery: float = 0.0
    """A CUSUM of the evidence that misses get labels."""
    seen: int = 0
    prompt_misses: int = 0
    labels: list[Labelled] = field(default_factory=list)
    dropped_until: float = -math.inf
    """When the newest of those that had no room was served."""

    @property
    def shows_no_misses(self) -> bool:
        return self.evidence >= ENOUGH * self.design_effect

    @property
    def has_late_misses(self) -> bool:
        return len(self.late_delays) >= max(
            _LATE_MISSES, min(self.prompt_misses, _LATE_MISSES_KEPT)
        )

    @property
    def wait(self) -> float:
        return sorted(self.late_delays)[math.ceil(0.95 * len(self.late_delays)) - 1]

    def predicted(self, count: int, now: Moment) -> bool:
        """Returns whether that ends the attempt. It lasts long enough for clients to reload."""
        self.left -= count
        if self.left > 0 or 0 < now[0] < self.attempt_at + _LEAST_PROBE_SECONDS:
            return False
        self.ended = now
        return True

    def add(
        self, fact: Labelled, weight: float, is_late: bool, time: float, config: ModelConfig
    ) -> Result | None:
        """Set a label aside. Returns the result, once there is one."""
        served, outcome, alpha = fact.served, fact.after, config.alpha
        self._keep(fact)
        if fact.before is not None or outcome is None:
            return None
        self.seen += 1
        if is_late:
            self.late_delays = [*self.late_delays[1 - _LATE_MISSES_KEPT :], fact.time - served.time]
        else:
            self.prompt_misses += not outcome.covered
        if self.has_late_misses:
            self.ended = self.ended or (time, fact.joined)
            # Until the test has run for longer than any delay, the longest are still unseen.
            is_known = is_late and len(self.late_delays) >= _LATE_MISSES_TO_MEASURE
            return Result.WAIT if is_known and time - self.began > 2 * self.wait else None
        if is_late:
            return None
        self.recovery = max(self.recovery + (-hit(alpha / 2) if outcome.covered else MISS), 0)
        if self.recovery >= (_RESUME_AFTER_ALL if self.shows_no_misses else _RESUME):
            return Result.DROP if self.shows_no_misses else Result.LEARN
        if self.attempts and served.threshold <= self.tight:
            self.tried += 1
            if not self.shows_no_misses:
                self.evidence += hit(self.share) if outcome.covered else -MISS
        elif self.ended is not None and outcome.score is not None:
            return self._await_attempt(fact, outcome.score, weight, time, alpha)
        return None

    def _keep(self, fact: Labelled) -> None:
        if fact.served.time > self.dropped_until:
            self.labels.append(fact)
        if len(self.labels) > limits.PROBED_LABELS:
            dropped = self.labels[: limits.PROBED_LABELS // 8]
            self.dropped_until = max(each.served.time for each in dropped)
            del self.labels[: len(dropped)]

    def _await_attempt(
        self, fact: Labelled, score: float, weight: float, time: float, alpha: float
    ) -> Result | None:
        wanted = math.ceil(_MISSES_BEFORE_PROBE * self.design_effect / alpha)
        self.scores.append((score, weight))
        if len(self.scores) > 8 * wanted:
            del self.scores[: 4 * wanted]
        # The last attempt's labels may be still to come, until those of later predictions have.
        self.labels_since += not self.attempts or fact.served.moment > (self.ended or (time, 0))
        if self.labels_since < (_MISSES_BEFORE_RECHECK / alpha if self.shows_no_misses else wanted):
            return None
        if self.attempts >= _ATTEMPTS and not self.tried:
            return Result.LEARN  # Serving does not follow the thresholds, so it is safe from them.
        self.tight, self.share = tighter(self.scores, alpha)
        self.left = _PROBE_MISSES * self.design_effect / self.share * self.per_label
        self.attempts, self.attempt_at, self.ended = self.attempts + 1, time, None
        self.labels_since = 0
        return None


def hit(share: float) -> float:
    """The evidence of one hit, where this share should miss."""
    return math.log((1 - share / 10) / (1 - share))


def tighter(weighted: list[tuple[float, float]], alpha: float) -> tuple[float, float]:
    """A threshold that about alpha of these scores' weight is over, and the share that should miss it."""
    scores, weights = np.array(sorted(weighted)).T
    tight = float(scores[np.searchsorted(weights.cumsum(), (1 - alpha) * weights.sum())])
    share, with_ties = (
        float(np.average(m, weights=weights)) for m in (scores > tight, scores >= tight)
    )
    if share < alpha / 2 and with_ties <= min(_MOST_MISSED * alpha, (1 + alpha) / 2):
        tight = math.nextafter(tight, -math.inf)
    return tight, min(max(float(np.mean(scores > tight)), alpha / 4), 0.9)
