"""`label_batch`: holds labels until a pause, and then applies them in a shuffled order."""

from operator import attrgetter

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.facts import Judged, Revised
from monitor.formats import limits

_PAUSES_WAITED = 20


class HeldLabels(Struct):
    """Labels and revisions that have come, and are not yet applied."""

    facts: list[Judged | Revised] = field(default_factory=list)
    first: float = 0.0
    latest: float = 0.0

    def add(self, fact: Judged | Revised) -> None:
        if not self.facts:
            self.first = self.latest = fact.time
        self.latest = max(self.latest, fact.time)
        self.facts.append(fact)

    def release(self, time: float, config: ModelConfig) -> list[Judged | Revised]:
        """Everything, if it is due by `time`, and otherwise nothing."""
        pause = config.label_batch or 0.0
        longest = config.label_batch_limit or _PAUSES_WAITED * pause
        if (
            pause
            and time - self.latest < pause
            and time - self.first < longest
            and len(self.facts) < limits.HELD_LABELS
        ):
            return []
        facts, self.facts = self.facts, []
        return sorted(facts, key=attrgetter("tiebreak"))  # Stable, so a revision follows its label.
