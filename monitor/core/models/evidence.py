"""What verdicts rest on, beside the alarms: how many labels, how recent, and how useful."""

import math

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.core.facts import Labelled, Unused
from monitor.tasks.base import Outcome

ENOUGH_MISSES = 20
"""Labels are enough once this many misses would be expected among them: 200 at alpha 0.1."""
ENOUGH_WITHIN_SECONDS = 28 * 86400
MEMORY_MISSES = 100
"""Shares of unlisted, refused and unmatched labels are of about this many over alpha."""
MEMORY_PREDICTIONS = 1000
STALE_SECONDS = 36 * 3600
"""Older labels say nothing of today. It is long enough for a nightly job that runs late."""

_WEEK = 7 * 86400
_USUAL_RUN_SECONDS = 2 * _WEEK
_LONG_GAP_SECONDS = 12 * 3600
_GAPS_KEPT = 16


class Evidence(Struct):
    """One stream's recent labels, as far as a verdict needs them."""

    labels: int = 0
    latest: float | None = None
    longest_gap: float = 0.0
    predictions: int = 0
    """The stream's count of them when the latest label came."""
    run: float = 0.0
    """Labels that could have missed, by their worth, since `run_start`. It restarts once it is enough."""
    run_start: float | None = None
    enough_since: float | None = None
    """When the last run that was enough began."""
    unrestricted_share: float = 0.0
    unlisted_share: float = 0.0
    mismatch: str | None = None
    first: float | None = None
    gaps: tuple[tuple[float, float], ...] = ()
    """When the latest long gaps between labels began and ended."""

    def update(
        self,
        fact: Labelled,
        outcome: Outcome,
        time: float,
        worth: float,
        scores: int,
        config: ModelConfig,
    ) -> None:
        """`worth` is up to 1, and 0 for a label that says nothing of today's target."""
        alpha, unrestricted = config.alpha, fact.served.unrestricted
        self.labels += 1
        if self.latest is None:
            self.latest = self.first = time
        elif time > self.latest:
            if time - self.latest > _LONG_GAP_SECONDS:
                self._end_long_gap(self.latest, time, alpha)
            if self.longest_gap < time - self.latest <= STALE_SECONDS:
                self.longest_gap = time - self.latest
            self.latest = time
        if self.run_start is None:
            self.run_start = time
        if not unrestricted:
            self.run += worth
            if self.run * alpha >= ENOUGH_MISSES:
                self.enough_since, self.run_start, self.run = self.run_start, time, 0.0
        if scores >= config.min_labels:
            self.unrestricted_share += (
                (unrestricted - self.unrestricted_share) * alpha / ENOUGH_MISSES
            )
        if outcome.unlisted or self.unlisted_share:
            rate = max(alpha / MEMORY_MISSES, 1 / self.labels)
            self.unlisted_share += (outcome.unlisted - self.unlisted_share) * rate
            self.mismatch = fact.mismatch or self.mismatch

    def revise_unlisted(self, is_unlisted: bool, alpha: float) -> None:
        change = max(alpha / MEMORY_MISSES, 1 / max(self.labels, 1))
        self.unlisted_share = min(
            max(self.unlisted_share + (change if is_unlisted else -change), 0), 1
        )

    def is_weekly(self, start: float, end: float) -> bool:
        """Whether labels paused just so a week or two ago, as they do over a weekend."""
        return any(
            began - _LONG_GAP_SECONDS <= start - weeks * _WEEK
            and end - weeks * _WEEK <= ended + _LONG_GAP_SECONDS
            and ended - began < _WEEK
            for began, ended in self.gaps
            for weeks in (1, 2)
        )

    def too_slow(self, now: float) -> float | None:
        """How long enough labels now take to come, if that is too long for a verdict."""
        if self.enough_since is None or self.latest is None:
            return None
        ended = self.latest if self.run_start is None else self.run_start
        took, taking = ended - self.enough_since, now - ended
        if took > ENOUGH_WITHIN_SECONDS:
            return took
        return taking if taking > max(_USUAL_RUN_SECONDS, 2 * took) else None

    def _end_long_gap(self, start: float, end: float, alpha: float) -> None:
        """An outage leaves the labels before it too old, unless it cost few at the stream's pace."""
        watched = start - (start if self.first is None else self.first)
        is_costly = self.labels * (end - start) * alpha >= watched * ENOUGH_MISSES
        if end - start > STALE_SECONDS and is_costly and not self.is_weekly(start, end):
            self.start_afresh()
        self.gaps = (*self.gaps, (start, end))[-_GAPS_KEPT:]

    def start_afresh(self) -> None:
        """Earlier labels no longer count towards being enough."""
        self.run, self.run_start, self.enough_since = 0.0, None, None


class Losses(Struct):
    """A model's recent events that were refused or unmatched, beside those that were used."""

    refused: float = 0.0
    unmatched: float = 0.0
    joined: float = 0.0
    newly_joined: int = 0
    """Not yet folded into the three above, which fade as labels join."""
    refused_share: float = 0.0
    predictions: float = 0.0
    """The share of recent predictions that were refused, and how many that is of."""

    def count_predictions(self, count: float, are_refused: bool) -> None:
        self.predictions = min(self.predictions + count, MEMORY_PREDICTIONS)
        if are_refused or self.refused_share:
            self.refused_share += (are_refused - self.refused_share) * min(
                count / self.predictions, 1
            )

    def add(self, fact: Unused, alpha: float) -> None:
        refused, unmatched, self.joined = self.now(alpha)
        # Capped, so that a flood of losses fades as soon as a trickle would once it is mended.
        most = MEMORY_MISSES / alpha
        self.refused = min(refused + fact.refused, most)
        self.unmatched = min(max(unmatched + fact.unmatched, 0), most)
        self.newly_joined = 0
        if fact.refused_predictions:
            self.count_predictions(fact.refused_predictions, are_refused=True)

    def now(self, alpha: float) -> tuple[float, float, float]:
        """Refused, unmatched and joined."""
        memory = MEMORY_MISSES / alpha
        kept = math.exp(-self.newly_joined / memory)
        return self.refused * kept, self.unmatched * kept, self.joined * kept + memory * (1 - kept)
