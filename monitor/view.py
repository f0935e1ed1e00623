"""A copy of the core's state at one moment. Summary, metrics and pages are all drawn from it."""

import math
from collections.abc import Iterable
from copy import copy, deepcopy

from msgspec import Struct, field, structs

from monitor.calibration.history import History, coverage_between
from monitor.calibration.model import Model, Serving
from monitor.calibration.stream import Stream
from monitor.calibration.tally import Tally
from monitor.config import ModelConfig
from monitor.drift import AlarmKind
from monitor.drift.incidents import Incident
from monitor.errors import Refusal
from monitor.events import POOLED, rfc3339
from monitor.facts import Pin
from monitor.join import JoinTotals

_REFUSALS_KEPT = 20


class RecentRefusal(Struct):
    at: str
    reason: str
    origin: str
    detail: str


class IntakeTotals(Struct):
    rejected: dict[str, int] = field(default_factory=dict)
    recent: list[RecentRefusal] = field(default_factory=list)
    lost_offsets: int = 0
    skipped: int = 0

    def count_refusal(self, refusal: Refusal, origin: str, now: float) -> None:
        reason = refusal.reason.value
        self.rejected[reason] = self.rejected.get(reason, 0) + 1
        self.recent.append(RecentRefusal(rfc3339(now), reason, origin, str(refusal)))
        del self.recent[:-_REFUSALS_KEPT]

    def add(self, other: "IntakeTotals", sign: int = 1) -> None:
        for reason, count in other.rejected.items():
            self.rejected[reason] = self.rejected.get(reason, 0) + sign * count
        self.recent = sorted(self.recent + other.recent, key=lambda each: each.at)[-_REFUSALS_KEPT:]
        self.lost_offsets += sign * other.lost_offsets
        self.skipped += sign * other.skipped


class AlarmView(Struct):
    kind: AlarmKind
    raised: bool
    evidence: float
    """From 0 to 1, at which it crosses, on a log scale."""
    shift: float | None


class StreamView(Struct):
    version: str
    group: str
    counted_as: str | None
    """The group that its counters carry. None for a pool of groups, which count for themselves."""
    lineage: str
    """Differs between a retired version and a later one of the same name."""
    tally: Tally
    serving: Serving
    window_labels: int
    recent: tuple[float, float] | None
    """Recent coverage, and the labels that it rests on."""
    recent_size: float | None
    best_coverage: float | None
    alarms: list[AlarmView]
    history: History


class ModelView(Struct):
    name: str
    config: ModelConfig
    streams: list[StreamView]
    retired: Tally
    incidents: list[Incident]
    pins: list[Pin]
    held_labels: int
    sorted_runs: int


class View(Struct):
    models: list[ModelView]
    join: JoinTotals
    intake: IntakeTotals


def view_of(models: Iterable[Model], join: JoinTotals, intake: IntakeTotals) -> View:
    return View([_model(model) for model in models], structs.replace(join), deepcopy(intake))


def _model(model: Model) -> ModelView:
    streams = [_stream(model, *named) for named in model.streams()]
    streams.sort(key=lambda stream: (stream.version, stream.group != POOLED, stream.group))
    incidents = [
        copy(each) for each in (*model.state.incidents.cleared, *model.state.incidents.open)
    ]
    incidents.sort(key=lambda incident: incident.raised_at)
    return ModelView(
        model.name,
        model.config,
        streams,
        model.state.retired,
        incidents,
        model.state.pins,
        len(model.state.held.facts),
        model.state.order.runs,
    )


def _stream(model: Model, version: str, group: str, stream: Stream) -> StreamView:
    family = model.state.versions[version]
    tally, serving = stream.tally, model.serving(version, group)
    start, end = stream.history.window_start(), stream.mark(0, 0)
    scale = math.log(model.config.false_alarm_labels)
    return StreamView(
        version,
        group,
        counted_as=group if group != POOLED else None if family.groups else "",
        lineage=family.pooled.id,
        tally=structs.replace(
            tally, size_counts=tally.size_counts[:], delay_counts=tally.delay_counts[:]
        ),
        serving=serving,
        best_coverage=model.best_coverage(stream, serving),
        window_labels=stream.window.count,
        recent=coverage_between(start, end),
        recent_size=(end.size_sum - start.size_sum) / (end.sized - start.sized)
        if end.sized > start.sized
        else tally.mean_size,
        alarms=[
            AlarmView(
                kind,
                alarm.raised,
                math.log(max(sum(alarm.wealth) / 4, 1)) / scale,
                getattr(alarm, "shift", None),
            )
            for kind, alarm in stream.alarms().items()
        ],
        history=copy(stream.history),
    )
