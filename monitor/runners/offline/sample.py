"""Infers for a whole log what a model infers as labels come: who the judge is, and what a label weighs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from monitor.config import ModelConfig
from monitor.core.calibration.split import Example
from monitor.core.entries import Row
from monitor.core.facts import Labelled, Labeller, Predicted
from monitor.core.labelling.labellers import Labellers
from monitor.core.labelling.selection import Selection
from monitor.core.models import weights
from monitor.formats.errors import Failure

_LEAST_MISSES_DUE, _HARDLY_ANY = 10, 0.1

WEIGHTED_BY_FIELD = (
    "labels are weighted by their `weight`, as 1 over the chance of being labelled; "
    "if that column is something else, rename it"
)


class Found(NamedTuple):
    """A prediction's label in force."""

    example: Example
    row: Row
    fact: Predicted
    priority: int
    has_weight: bool


class Sample:
    """One model's predictions and labels."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._labellers = Labellers()
        self.predictions: list[Predicted] = []
        self.trust_priority: int | None = None
        self.is_weighted = False
        self._has_own_weights = False
        self._one_sided: str | None = None

    def labelled(self, fact: Labelled) -> None:
        if fact.labeller is not Labeller.JUDGE and not isinstance(self._config.trust_priority, int):
            self._labellers.add(fact, self._config)

    def sentences(self) -> Iterator[str]:
        """What `examples` inferred, and what it could not."""
        if self.trust_priority is not None:
            yield f"only labels of `priority` {self.trust_priority} or more are used, as reviews of a judge"
        elif self._labellers.hidden_misses():
            yield "corrections show that first labels hide misses, so the threshold may be too tight"
        if self._has_own_weights:
            yield WEIGHTED_BY_FIELD
        if self.is_weighted:
            yield "some kinds of row have labels more often than others, so labels are weighted to match"
        if self._one_sided:
            yield self._one_sided

    def examples(self, found: list[Found]) -> list[Example]:
        """Those of the trusted labels, weighted if they were chosen."""
        config = self._config
        self._labellers.count_unseen(len(found))
        if config.infers_judge and (least := self._labellers.infer(config)) is not None:
            self.trust_priority, found = least, [each for each in found if each.priority >= least]
        self._has_own_weights = any(each.has_weight and each.example.weight != 1 for each in found)
        is_sample = len(found) < len(self.predictions) and weights.applies(config)
        if not is_sample or any(each.has_weight for each in found):
            return [each.example for each in found]
        predictions = defaultdict(list)
        for fact in self.predictions:
            predictions[fact.version].append(fact)
        facts = [self._fact(each) for each in found]
        selections = {
            version: Selection.of_log(some, (f for f in facts if f.served.version == version))
            for version, some in predictions.items()
        }
        self.is_weighted = any(each.factors is not None for each in selections.values())
        examples = list(self._weighed(found, facts, selections))
        self._one_sided = self._why_one_sided(found, examples)
        if self._one_sided and self.is_weighted:
            raise Failure(
                f"{found[0].fact.model!r}: {self._one_sided}. Label a random sample in full"
            )
        return examples

    def _why_one_sided(self, found: list[Found], examples: list[Example]) -> str | None:
        """A fair sample under a wide threshold looks the same, unless its rows were chosen too."""
        alpha, served = self._config.alpha, (each.row.served.threshold for each in found)
        pairs = zip(examples, served, strict=True)
        judged = [(each.weight, each.score > at) for each, at in pairs if at < math.inf]
        missed = [weight for weight, is_miss in judged if is_miss]
        due = alpha * sum(weight for weight, _ in judged)
        if len(judged) * alpha < _LEAST_MISSES_DUE or sum(missed) >= _HARDLY_ANY * due:
            return None
        return (
            f"of {len(judged):,} labels, {len(missed):,} are outside what was served. Labels that can "
            "only name what was served, such as clicks, give too tight a threshold"
        )

    def _fact(self, found: Found) -> Labelled:
        served, signal = found.row.served, found.fact.signal
        served.signals = None if signal is None else (signal, signal)
        return Labelled(served, served.time, Labeller.TRUSTED, None, None, served.time)

    def _weighed(
        self, found: list[Found], facts: list[Labelled], selections: dict[str, Selection]
    ) -> Iterator[Example]:
        for each, fact in zip(found, facts, strict=True):
            served = fact.served
            weight = selections[served.version].weight(fact, served.group, self._config.max_weight)
            yield each.example._replace(weight=weight)
