"""A model under other settings, which takes the predictions and labels of another model's join."""

from contextlib import suppress
from typing import Any

from monitor.core.entries import Label, Row
from monitor.core.facts import Labelled, Predicted
from monitor.core.ingest.parser import served_instead
from monitor.core.join.matching import outcome_of
from monitor.core.join.recording import Recorder
from monitor.core.join.reviews import Reviews
from monitor.core.join.totals import JoinTotals
from monitor.core.join.unused import UnusedEvents
from monitor.core.models.model import Model
from monitor.formats.errors import Refusal


class Trial:
    """Serves each prediction at its own threshold, and records labels by the core's rules."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.ways: list[str] = []
        """The rules and promises that have these settings."""
        models = {model.name: model.config}
        unread = JoinTotals(), UnusedEvents(models), Reviews(models, {}, 1)
        self._recorder = Recorder(models, *unread, self._labelled)
        self._fact: Labelled | None = None

    def predict(self, row: Row, fact: Predicted, features: Any) -> tuple[Row, Predicted]:
        """Returns its own row, without features, and its own fact."""
        model = self.model
        offered = model.thresholds.in_force(fact.version, fact.group, fact.segments)
        row, fact = served_instead(model.config, row, fact, features, offered)
        row.features = b""
        model.apply(fact)
        return row, fact

    def label(
        self, event_id: str, row: Row, label: Label, features: Any, joined: int
    ) -> Labelled | None:
        """Returns the fact that its model took, if any. `row` is its own."""
        config, self._fact = self.model.config, None
        with suppress(Refusal):  # The label may say nothing of an output that only this one gave.
            outcome = outcome_of(config, row, features, config.task.truth_in(label))
            self._recorder.record(event_id, row, label, outcome, joined)
        return self._fact

    def _labelled(self, fact: Labelled, event_id: str, row: Row) -> None:
        self.model.apply(fact)
        self._fact = fact
