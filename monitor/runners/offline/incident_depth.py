"""How low coverage fell during an incident, and which predictions missed there."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from monitor.core.models.evidence import ENOUGH_MISSES
from monitor.core.models.incidents import Incident
from monitor.formats.slices import POOL, Slice
from monitor.reporting.view import ModelView
from monitor.runners.offline.comparison import STRETCH_ERRORS, Cell
from monitor.runners.offline.outcomes import MAIN, Outcomes, Output, Prediction

_IDS_SHOWN = 5
_RUNS_BEFORE_THE_ALARM = 2


class Depth(NamedTuple):
    """The run of consecutive labels with the lowest coverage."""

    coverage: float
    labels: int
    is_under: bool
    """Beyond chance, although it is the worst of many."""
    missed_ids: list[str]


class _Search:
    """Looks for one incident's worst run. It must see the labels twice, in the order served."""

    def __init__(self, incident: Incident, model: ModelView) -> None:
        self.incident = incident
        self._target = 1 - model.config.alpha
        self._length = math.ceil(ENOUGH_MISSES / model.config.alpha)
        self._served_by = incident.raised_time - model.wait if incident.raised_time else math.inf
        self._earlier: deque[int] = deque(maxlen=_RUNS_BEFORE_THE_ALARM * self._length)
        self._run: deque[tuple[str, Output]] = deque()
        self._worst: list[tuple[str, Output]] = []
        self._weight = self._covered = 0.0
        self._lowest = math.inf

    @property
    def first_place(self) -> int:
        return self._earlier[0] if len(self._earlier) == self._earlier.maxlen else 1

    def find_start(self, each: Prediction) -> None:
        """An alarm follows the misses that raise it, so look back from the labels learnt by then."""
        if each.labelled_at <= self.incident.raised_at and each.time <= self._served_by:
            self._earlier.append(each.place)

    def measure(self, each: Prediction) -> None:
        if not self.first_place <= each.place <= (self.incident.cleared_at or math.inf):
            return
        self._run.append((each.id, each.outputs[MAIN]))
        self._count(each.outputs[MAIN], 1)
        if len(self._run) > self._length:
            self._count(self._run.popleft()[1], -1)
        is_whole = len(self._run) == self._length and self._weight > 0
        if is_whole and self._covered / self._weight < self._lowest:
            self._lowest, self._worst = self._covered / self._weight, list(self._run)

    def depth(self) -> Depth | None:
        run, cell = self._worst or self._run, Cell()
        for _, output in run:
            cell.add(output, has_label=True)
        if cell.coverage is None:
            return None
        missed = [event_id for event_id, output in run if not output.covered]
        spread = missed[:: max(len(missed) // _IDS_SHOWN, 1)][:_IDS_SHOWN]
        is_under = cell.is_under(self._target, STRETCH_ERRORS)
        return Depth(cell.coverage, cell.labels, is_under, spread)

    def _count(self, output: Output, sign: int) -> None:
        self._weight += sign * output.weight
        self._covered += sign * output.weight * bool(output.covered)


def depths_of(
    incidents: Sequence[Incident], model: ModelView, outcomes: Outcomes
) -> list[Depth | None]:
    """None for one whose stream had no labels then."""
    if not incidents:
        return []
    searches = [_Search(each, model) for each in incidents]
    until_raised = outcomes.predictions(last=max(each.raised_at for each in incidents))
    for search, prediction in _labelled(searches, until_raised):
        search.find_start(prediction)
    from_first = outcomes.predictions(min(each.first_place for each in searches))
    for search, prediction in _labelled(searches, from_first):
        search.measure(prediction)
    return [each.depth() for each in searches]


def _labelled(
    searches: Sequence[_Search], predictions: Iterable[Prediction]
) -> Iterator[tuple[_Search, Prediction]]:
    """Each prediction that has a label, with each search in one of its streams."""
    by_stream: dict[tuple[str, Slice], list[_Search]] = {}
    for each in searches:
        by_stream.setdefault((each.incident.model_version, each.incident.slice), []).append(each)
    for prediction in predictions:
        if prediction.outputs[MAIN].covered is not None:
            for name in (POOL, *prediction.slices):
                for search in by_stream.get((prediction.version, name), ()):
                    yield search, prediction
