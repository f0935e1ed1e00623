"""Counts the events that come to nothing, so that each model's verdict can allow for them."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from monitor.config import ModelConfig
from monitor.core.entries import Label
from monitor.core.facts import Unused

ANY_MODEL = ""
"""In place of a model's name, for an event that could be any model's."""


class Loss(Struct, tag=15, array_like=True):
    """A label or a prediction was refused."""

    is_label: bool
    model: str
    event_id: str | None = None


def could_be_trusted(
    models: Mapping[str, ModelConfig], model: str | None, priority: int | None
) -> bool:
    """Only these are losses. A judge's many labels would otherwise drown the few that count."""
    concerned = [models[model]] if model and model in models else models.values()
    return priority is None or not all(each.is_below_trust(priority) for each in concerned)


class UnusedEvents:
    """Refused events and unmatched labels since the last `drain`, by model."""

    def __init__(self, models: Mapping[str, ModelConfig]) -> None:
        self._models = models
        self.refused: Counter[str] = Counter()
        self.unmatched: Counter[str] = Counter()
        self.refused_predictions: Counter[str] = Counter()
        self.predicted = dict.fromkeys(models, 0)
        self.joined = dict.fromkeys(models, 0)
        """These two count what was used, by which the losses of no known model are shared out."""

    def count_unmatched(self, label: Label, count: int) -> None:
        if could_be_trusted(self._models, label.model, label.priority):
            self.unmatched[label.model or ANY_MODEL] += count

    def drain(self) -> list[Unused]:
        if not (self.refused or self.unmatched or self.refused_predictions):
            return []
        columns = (
            _shared_out(self.refused, self.joined),
            _shared_out(self.unmatched, self.joined),
            _shared_out(self.refused_predictions, self.predicted),
        )
        self.refused, self.unmatched, self.refused_predictions = Counter(), Counter(), Counter()
        return [
            Unused(model, *row)
            for model, *row in zip(self.joined, *columns, strict=True)
            if any(row)
        ]


def _shared_out(lost: Counter[str], taken: dict[str, int]) -> list[float]:
    everyone = sum(taken.values())
    return [
        lost[model] + lost[ANY_MODEL] * ((n + 1) / (everyone + 1)) for model, n in taken.items()
    ]
