"""When each model's thresholds document is due, and its revision."""

from collections.abc import Mapping

import msgspec

from monitor.core.models.document import build_document
from monitor.core.models.model import Model
from monitor.formats.thresholds import next_revision

PUBLISH_SECONDS = 0.5
REPUBLISH_SECONDS = 30.0


class Publisher:
    """Builds a document when a model has changed, at most twice a second, or has been quiet."""

    def __init__(self, models: Mapping[str, Model], revisions: dict[str, int], writer: str) -> None:
        """It updates `revisions`, which the caller stores before any document is seen."""
        self._models = models
        self._revisions = revisions
        self._writer = writer
        self._published_at: dict[str, float] = {}
        self.changed = set(models)

    def saw_revision(self, name: str, revision: int) -> None:
        self._revisions[name] = max(revision, self._revisions.get(name, 0))

    def make_all_due(self) -> None:
        self._published_at.clear()

    def due(self, now: float, revision_clock: float) -> dict[str, bytes]:
        documents = {}
        for name, model in self._models.items():
            pause = PUBLISH_SECONDS if name in self.changed else REPUBLISH_SECONDS
            if abs(now - self._published_at.get(name, 0)) >= pause:
                revision = next_revision(self._revisions.get(name, 0), revision_clock)
                self._revisions[name], self._published_at[name] = revision, now
                self.changed.discard(name)
                documents[name] = msgspec.json.encode(
                    build_document(model, revision, self._writer, now)
                )
        return documents
