"""Counts the labels that come to nothing, so that each model's verdict can allow for them."""

from collections import Counter
from collections.abc import Collection

from monitor.core.facts import Unused

ANY_MODEL = ""
"""In place of a model's name, for a label that could be any model's."""


class UnusedLabels:
    """Refused and unmatched labels since the last `drain`, by model."""

    def __init__(self, models: Collection[str]) -> None:
        self.refused: Counter[str] = Counter()
        self.unmatched: Counter[str] = Counter()
        self.joined = dict.fromkeys(models, 0)
        """Labels joined since the start, by which those of no known model are shared out."""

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
