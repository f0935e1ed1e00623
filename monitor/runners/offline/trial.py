"""A model under other settings, which takes the predictions and labels of another model's join."""

from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

from monitor.config import ModelConfig
from monitor.core.entries import Label, Row
from monitor.core.facts import Labelled, Predicted
from monitor.core.ingest.parser import Prediction, assume_served
from monitor.core.join.matching import outcome_of
from monitor.core.join.recording import Recorder
from monitor.core.join.reviews import Reviews
from monitor.core.join.totals import JoinTotals
from monitor.core.join.unused import UnusedEvents
from monitor.core.models.model import Model
from monitor.formats.errors import Refusal
from monitor.formats.slices import CLASS

_PREDICTIONS_PER_TRIM = 1000


class Trial:
    """Serves each prediction at its own threshold, and records labels by the core's rules."""

    def __init__(self, model: Model, ways: list[str], source: "Trial | None" = None) -> None:
        self.model = model
        self.ways = ways
        """The rules and promises that it stands for. It has the settings of the first."""
        self.source = source
        """The one that it parted from, whose outputs until then are its own too."""
        self.keeps_alarms = True
        self.number = 0
        """Its place among those that run beside the configured model."""
        self._fact: Labelled | None = None
        models = {model.name: model.config}
        unread = JoinTotals(), UnusedEvents(models), Reviews(models, {}, 1)
        self._recorder = Recorder(models, *unread, self._labelled)

    def parted(self, config: ModelConfig, way: str) -> "Trial":
        """A copy, which goes on under settings that have made no difference so far."""
        model = self.model
        return Trial(
            Model(model.name, config, deepcopy(model.state), model.label_horizon), [way], self
        )

    def predict(self, row: Row, fact: Predicted, features: Any) -> tuple[Row, Predicted]:
        """Returns its own row, without features, and its own fact."""
        model = self.model
        if model.state.predictions % _PREDICTIONS_PER_TRIM == 1:
            self._trim()
        offered = model.thresholds.in_force(fact.version, fact.group, fact.segments)
        row, fact = copy(row), copy(fact)
        row.served, row.features, fact.assumed, fact.stale = copy(row.served), b"", True, False
        if not model.config.learn_score:  # Nothing else of a trial reads the sample.
            fact.features = None
        assume_served(model.config, Prediction("", row, fact, features), offered)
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

    def _trim(self) -> None:
        """Stop the work that moves no threshold, and that the report does not read."""
        config, state = self.model.config, self.model.state
        if not config.by_class:
            config.dimensions.pop(CLASS, None)
            for version in state.versions.values():
                version.slices.pop(CLASS, None)
        for _, stream in state.streams():
            # A slice's alarm may be cleared once the pool shows no break of any kind.
            stream.detectors = [
                each for each in stream.detectors if self.keeps_alarms and each.shows_a_break()
            ]
