"""Chooses a generation task's rejection rule and threshold together (Angelopoulos et al., 2021).

One part of the examples puts the candidates in order. The other tests them in that order, and stops
at the first that fails. So the chance that any passed candidate has a risk over alpha is at most
delta, with no correction for how many there are.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.core.calibration.sequence import p_value
from monitor.core.calibration.split import Example, Fit
from monitor.formats.thresholds import Status
from monitor.tasks.generation import Generation

_ORDERING_SHARE = 1 / 3
_QUALITY_QUANTILES = (0.05, 0.1, 0.25, 0.5)
_SIMILARITY_QUANTILES = (0.5, 0.75, 0.9)
_THRESHOLDS = 40


class _Candidate(NamedTuple):
    """A rejection rule and a threshold, with their risk and cost on the ordering rows."""

    risk: float
    cost: float
    rule: int
    threshold: float


class _Outcomes:
    """What one rejection rule does with some examples, at any threshold."""

    def __init__(self, task: Generation, examples: Sequence[Example]) -> None:
        scores, steps = [], []
        for example in examples:
            confidences, kept = task.walk(example.features)
            scores.append(next((confidences[at] for at in kept if example.truth[at]), math.inf))
            steps += confidences[:-1] + [confidences[at] for at in kept]
        self.scores: NDArray[np.float64] = np.array(scores)
        self._weights = np.array([example.weight for example in examples])
        self._steps = np.sort(steps)

    def risk(self, threshold: float) -> float:
        missed = (self.scores > threshold) | (self.scores == math.inf)
        return float(np.average(missed, weights=self._weights))

    def cost(self, threshold: float) -> float:
        """Samples drawn plus samples kept."""
        return float(self._steps.searchsorted(threshold, side="right")) / len(self.scores)

    def p_value(self, threshold: float, alpha: float) -> float:
        """Of a risk over alpha. Exact for equal weights; otherwise by the effective sample size."""
        count = math.floor(self._weights.sum() ** 2 / (self._weights**2).sum() + 1e-6)
        return p_value(math.ceil(self.risk(threshold) * count - 1e-6), count, alpha)


def learn_then_test(
    task: Generation, alpha: float, examples: Sequence[Example], choose_rule: bool = True
) -> tuple[Generation, Fit]:
    ordering = [example for example in examples if example.draw < _ORDERING_SHARE]
    testing = [example for example in examples if example.draw >= _ORDERING_SHARE]
    chosen = None
    if ordering and testing:
        rules = _rules(task, ordering) if choose_rule else [task]
        tests: dict[int, _Outcomes] = {}
        for candidate in _safest_first([_Outcomes(rule, ordering) for rule in rules]):
            if candidate.rule not in tests:
                tests[candidate.rule] = _Outcomes(rules[candidate.rule], testing)
            if tests[candidate.rule].p_value(candidate.threshold, alpha) > task.delta:
                break
            chosen = rules[candidate.rule], Fit(candidate.threshold, Status.OK)
    if chosen is not None:
        return chosen
    best = 1 - _Outcomes(task, examples).risk(math.inf)
    # A model that may be good enough, on too few rows to prove it, needs more rows.
    return task, Fit(math.inf, Status.UNREACHABLE if best < 1 - alpha else Status.WARMING_UP, best)


def _rules(task: Generation, examples: Sequence[Example]) -> list[Generation]:
    """The options that the config leaves open, at a few quantiles of the data."""

    def choices(
        written: float | None, values: list[float], quantiles: tuple[float, ...]
    ) -> list[float | None]:
        if written is not None or not values:
            return [written]
        return [None, *np.unique(np.quantile(values, quantiles, method="lower")).tolist()]

    scores = [score for example in examples for score in example.features.scores]
    likeness = [
        each for example in examples for row in example.features.similarity or () for each in row
    ]
    return [
        task.model_copy(update={"min_quality": quality, "max_similarity": similarity})
        for quality, similarity in product(
            choices(task.min_quality, scores, _QUALITY_QUANTILES),
            choices(task.max_similarity, likeness, _SIMILARITY_QUANTILES),
        )
    ]


def _safest_first(outcomes: list[_Outcomes]) -> list[_Candidate]:
    """The candidates that nothing beats on both risk and cost, so each is cheaper than the last."""
    candidates = []
    for rule, outcome in enumerate(outcomes):
        finite = np.sort(outcome.scores[np.isfinite(outcome.scores)])
        thresholds = {-math.inf, math.inf, *finite[:: -max(len(finite) // _THRESHOLDS, 1)].tolist()}
        candidates += [_Candidate(outcome.risk(t), outcome.cost(t), rule, t) for t in thresholds]
    front: list[_Candidate] = []
    for candidate in sorted(candidates):
        if not front or candidate.cost < front[-1].cost:
            front.append(candidate)
    return front
