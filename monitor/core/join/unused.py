"""Counts the labels that come to nothing, so that each model's verdict can allow for them."""

from collections import Counter
from collections.abc import Mapping

from monitor.config import ModelConfig
from monitor.core.entries import Label
from monitor.core.facts import Unused

ANY_MODEL = ""
"""In place of a model's name, for a label that could be any model's."""


def could_be_trusted(
    models: Mapping[str, ModelConfig], model: str | None, priority: int | None
) -> bool:
    """Only these are losses. A judge's many labels would otherwise drown the few that count."""
    concerned = [models[model]] if model and model in models else models.values()
    return priority is None or not all(each.is_below_trust(priority) for each in concerned)


class UnusedLabels:
    """Refused and unmatched labels since the last `drain`, by model."""

    def __init__(self, models: Mapping[str, ModelConfig]) -> None:
        self._models = models
        self.refused: Counter[str] = Counter()
        self.unmatched: Counter[str] = Counter()
        self.joined = dict.fromkeys(models, 0)
        """Labels joined since the start, by which those of no known model are shared out."""

    def count_unmatched(self, label: Label, count: int) -> None:
        if could_be_trusted(self._models, label.model, label.priority):
            self.unmatched[label.model or ANY_MODEL] += count

    def drain(self) -> list[Unused]:
        refused, unmatched = self.refused, self.unmatched
        if not refused and not unmatched:
            return []
        self.refused, self.unmatched = Counter(), Counter()
        facts, everyone = [], sum(self.joined.values())
        for model, joined in self.joined.items():
            share = (joined + 1) / (everyone + 1)
            fact = Unused(
                model,
                refused[model] + share * refused[ANY_MODEL],
                unmatched[model] + share * unmatched[ANY_MODEL],
            )
            if fact.refused or fact.unmatched:
                facts.append(fact)
        return facts
