"""What verdicts rest on, beside the alarms: how many labels, how recent, and how useful."""

import math

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.core.facts import Labelled, Unused
from monitor.tasks.base import Outcome

ENOUGH_MISSES = 20
"""Labels are enough once this many misses would be expected among them: 200 at alpha 0.1."""
ENOUGH_WITHIN_SECONDS = 14 * 86400
MEMORY_MISSES = 100
"""Shares of unlisted, refused and unmatched labels are of about this many over alpha."""
STALE_SECONDS = 36 * 3600
"""Older labels say nothing of today. It is long enough for a nightly job that runs late."""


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
            self.latest = time
        elif time > self.latest:
            gap, self.latest = time - self.latest, time
            if gap > STALE_SECONDS:
                self.start_afresh()
            elif gap > self.longest_gap:
                self.longest_gap = gap
        if self.run_start is None:
            self.run_start = time
        if not unrestricted:
            self.run += worth
            if self.run * alpha >= ENOUGH_MISSES:
                self.enough_since, self.run_start, self.run = self.run_start, None, 0.0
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

    def start_afresh(self) -> None:
        """Earlier labels no longer count towards being enough."""
        self.run, self.run_start, self.enough_since = 0.0, None, None


class LabelLosses(Struct):
    """A model's recent labels that were refused or unmatched, beside those that were joined."""

    refused: float = 0.0
    unmatched: float = 0.0
    joined: float = 0.0
    newly_joined: int = 0
    """Not yet folded into the three above, which fade as labels join."""

    def add(self, fact: Unused, alpha: float) -> None:
        refused, unmatched, self.joined = self.now(alpha)
        # Capped, so that a flood of losses fades as soon as a trickle would once it is mended.
        most = MEMORY_MISSES / alpha
        self.refused = min(refused + fact.refused, most)
        self.unmatched = min(max(unmatched + fact.unmatched, 0), most)
        self.newly_joined = 0

    def now(self, alpha: float) -> tuple[float, float, float]:
        """Refused, unmatched and joined."""
        memory = MEMORY_MISSES / alpha
        kept = math.exp(-self.newly_joined / memory)
        return self.refused * kept, self.unmatched * kept, self.joined * kept + memory * (1 - kept)
