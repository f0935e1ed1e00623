"""When each model's thresholds document is due, and its revision."""

from collections.abc import Iterable, Mapping

import msgspec

from monitor.core.facts import Counted, Fact, Picks, Predicted, Unused
from monitor.core.models.document import build_document
from monitor.core.models.model import Model
from monitor.formats.thresholds import next_revision

PUBLISH_SECONDS = 0.5
REPUBLISH_SECONDS = 30.0
BURST = 4
"""How many documents of a model that has been quiet may follow one another with no pause."""

_SELDOM_MOVE_THRESHOLDS = frozenset((Predicted, Counted, Picks, Unused))


class Publisher:
    """Builds a document when a model has changed, on average at most twice a second, or is quiet.

    Only labels and commands may use the burst, so that predictions never make them wait.
    """

    def __init__(self, models: Mapping[str, Model], revisions: dict[str, int], writer: str) -> None:
        """It updates `revisions`, which the caller stores before any document is seen."""
        self._models = models
        self._revisions = revisions
        self._writer = writer
        self._published_at: dict[str, float] = {}
        self._rested_at: dict[str, float] = {}
        """When the pauses that a model's documents have called for are all over."""
        self._urgent: set[str] = set()
        self.changed = set(models)

    def note(self, name: str, facts: Iterable[Fact]) -> None:
        self.changed.add(name)
        if not _SELDOM_MOVE_THRESHOLDS.issuperset(map(type, facts)):
            self._urgent.add(name)

    def saw_revision(self, name: str, revision: int) -> None:
        self._revisions[name] = max(revision, self._revisions.get(name, 0))

    def make_all_due(self) -> None:
        self._published_at.clear()
        self._rested_at.clear()

    def due(self, now: float, revision_clock: float) -> dict[str, bytes]:
        documents = {}
        for name, model in self._models.items():
            since = now - self._published_at.get(name, 0)
            is_old = abs(since) >= REPUBLISH_SECONDS
            if not is_old and name not in self.changed:
                continue
            # A clock that was set back must not lengthen the pause.
            owed = 0.0 if since < 0 else max(self._rested_at.get(name, 0) - now, 0.0)
            if is_old or owed <= (BURST - 1) * PUBLISH_SECONDS * (name in self._urgent):
                self._rested_at[name] = now + owed + PUBLISH_SECONDS
                self._urgent.discard(name)
                revision = next_revision(self._revisions.get(name, 0), revision_clock)
                self._revisions[name], self._published_at[name] = revision, now
                self.changed.discard(name)
                documents[name] = msgspec.json.encode(
                    build_document(model, revision, self._writer, now)
                )
        return documents
