"""How low coverage fell during an incident, and which predictions missed there."""

import math
from collections import deque
from typing import NamedTuple

from monitor.core.models.evidence import ENOUGH_MISSES
from monitor.core.models.incidents import Incident
from monitor.reporting.view import ModelView
from monitor.runners.offline.comparison import STRETCH_ERRORS, Cell
from monitor.runners.offline.outcomes import Label, Outcomes, Output, StreamKey

_IDS_SHOWN = 5
_RUNS_BEFORE_THE_ALARM = 2


class Depth(NamedTuple):
    """The run of consecutive labels with the lowest coverage."""

    coverage: float
    labels: int
    is_under: bool
    """Beyond chance, although it is the worst of many."""
    missed_ids: list[str]


def depth_of(incident: Incident, model: ModelView, outcomes: Outcomes) -> Depth | None:
    """None if the stream had no labels then."""
    stream = StreamKey(model.name, incident.model_version, incident.slice)
    length = math.ceil(ENOUGH_MISSES / model.config.alpha)
    # An alarm follows the misses that raise it, so look back from the labels learnt by then.
    first = outcomes.place_of_earlier_label(
        stream,
        _RUNS_BEFORE_THE_ALARM * length,
        incident.raised_at,
        incident.raised_time - model.wait if incident.raised_time else math.inf,
    )
    run: deque[Label] = deque()
    worst: list[Label] = []
    weight = covered = 0.0
    lowest = math.inf
    for label in outcomes.labels(stream, first, incident.cleared_at or math.inf):
        run.append(label)
        weight, covered = weight + label.weight, covered + label.weight * label.covered
        if len(run) > length:
            old = run.popleft()
            weight, covered = weight - old.weight, covered - old.weight * old.covered
        if len(run) == length and covered / weight < lowest:
            lowest, worst = covered / weight, list(run)
    return _described(worst or list(run), 1 - model.config.alpha)


def _described(run: list[Label], target: float) -> Depth | None:
    cell = Cell()
    for label in run:
        cell.add(Output(0, False, False, label.covered, label.weight), has_label=True)
    if cell.coverage is None:
        return None
    missed = [label.id for label in run if not label.covered]
    spread = missed[:: max(len(missed) // _IDS_SHOWN, 1)][:_IDS_SHOWN]
    return Depth(cell.coverage, cell.labels, cell.is_under(target, STRETCH_ERRORS), spread)
