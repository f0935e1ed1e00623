"""A copy of the core's state at one moment. Summary, metrics and pages are all drawn from it."""

import math
from collections.abc import Iterable
from copy import copy, deepcopy

from msgspec import Struct, structs

from monitor.config import ModelConfig
from monitor.core.drift import AlarmKind
from monitor.core.drift.incidents import Incident
from monitor.core.drift.shortfall import Shortfall
from monitor.core.engine import Engine
from monitor.core.facts import Forget, Pin
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.totals import JoinTotals
from monitor.core.models.estimate import Estimate
from monitor.core.models.evidence import Evidence
from monitor.core.models.history import History, coverage_between
from monitor.core.models.model import Model
from monitor.core.models.serving import Serving, best_coverage
from monitor.core.models.state import Version
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.formats.events import POOLED
from monitor.formats.parts import Part, StreamName, is_class

_IN_USE_SECONDS = 3600


class AlarmView(Struct):
    """One alarm of a stream."""

    kind: AlarmKind
    raised: bool
    evidence: float
    """From 0 to 1, at which it crosses, on a log scale."""
    shift: float | None


class JudgeView(Struct):
    """A stream's judge, beside its totals in the tally."""

    recent: Estimate
    latest: float | None
    """When its last label came."""
    is_steering: bool
    """Whether the threshold is read off its ruler."""


class StreamView(Struct):
    """One stream's totals, threshold and recent figures."""

    version: str
    name: StreamName
    counted_as: StreamName | None
    """The name that its counters carry. None for a pool of groups, which count for themselves."""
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
    evidence: Evidence
    shortfall: Shortfall
    coverage_wealth: float
    """The coverage alarm's statistic, which crosses at `false_alarm_labels`."""
    is_in_use: bool
    """Whether its version has had predictions about as lately as any of the model's."""
    judge: JudgeView | None

    @property
    def group(self) -> str:
        """For a part, its value."""
        return self.name if isinstance(self.name, str) else self.name.value


class ModelView(Struct):
    """One model's streams, incidents and pins."""

    name: str
    config: ModelConfig
    streams: list[StreamView]
    """Each version's pool and groups."""
    segments: list[StreamView]
    classes: list[StreamView]
    retired: Tally
    incidents: list[Incident]
    pins: list[Pin]
    held_labels: int
    sorted_runs: int
    wait: float
    """How old a prediction must be before its label is learnt."""
    losses: tuple[float, float, float]
    """Recent labels: refused, unmatched and joined."""
    picks: dict[str, int]
    """For review: how many were picked, answered, and left unanswered for `label_horizon`."""
    forgotten: list[Forget]


class View(Struct):
    """Every model of this process, and the totals of ingest and the join."""

    models: list[ModelView]
    join: JoinTotals
    ingest: IngestTotals


def view_of(models: Iterable[Model], join: JoinTotals, ingest: IngestTotals) -> View:
    return View([model_view(model) for model in models], structs.replace(join), deepcopy(ingest))


def view_of_engine(engine: Engine) -> View:
    return view_of(engine.models.by_name.values(), engine.pending.totals, engine.ingest.totals)


def model_view(model: Model) -> ModelView:
    newest = max(map(_last_served, model.state.versions.values()), default=0.0)
    every = [_stream(model, *named, newest) for named in model.state.streams()]
    streams = [stream for stream in every if isinstance(stream.name, str)]
    streams.sort(key=lambda stream: (stream.version, stream.group != POOLED, stream.group))
    parts = [stream for stream in every if isinstance(stream.name, Part)]
    segments = [stream for stream in parts if not is_class(stream.name)]
    incidents = [
        copy(each) for each in (*model.state.incidents.cleared, *model.state.incidents.open)
    ]
    incidents.sort(key=lambda incident: incident.raised_at)
    return ModelView(
        name=model.name,
        config=model.config,
        streams=streams,
        segments=sorted(segments, key=lambda stream: (stream.version, stream.name)),
        classes=[stream for stream in parts if is_class(stream.name)],
        retired=model.state.retired,
        incidents=incidents,
        pins=model.state.pins,
        held_labels=len(model.state.held.queue),
        wait=model.wait,
        losses=model.state.losses.now(model.config.alpha),
        sorted_runs=model.state.order.runs,
        picks={name: getattr(model.state, name) for name in ("picked", "answered", "unanswered")},
        forgotten=[request for request, _ in model.state.forgotten],
    )


def _stream(
    model: Model, version: str, name: StreamName, stream: Stream, newest: float
) -> StreamView:
    parent = model.state.versions[version]
    tally, serving = stream.tally, model.serving(version, name)
    start, end = stream.history.window_start(), stream.mark(0, 0)
    scale = math.log(model.config.false_alarm_labels)
    return StreamView(
        version,
        name,
        counted_as=name if name != POOLED else None if parent.groups else "",
        lineage=parent.pooled.id,
        tally=structs.replace(
            tally, size_counts=tally.size_counts[:], delay_counts=tally.delay_counts[:]
        ),
        serving=serving,
        best_coverage=best_coverage(stream, serving),
        window_labels=stream.window.count,
        recent=coverage_between(start, end),
        recent_size=(end.size_sum - start.size_sum) / (end.sized - start.sized)
        if end.sized > start.sized
        else tally.mean_size,
        alarms=[
            AlarmView(
                kind,
                alarm.raised,
                math.log(max(alarm.statistic, 1)) / scale,
                getattr(alarm, "shift", None),
            )
            for kind, alarm in stream.alarms().items()
        ],
        history=copy(stream.history),
        evidence=copy(stream.evidence),
        shortfall=copy(stream.shortfall),
        coverage_wealth=stream.coverage.statistic,
        is_in_use=-math.inf < _last_served(parent) >= newest - _IN_USE_SECONDS,
        judge=_judge(stream, model.config),
    )


def _judge(stream: Stream, config: ModelConfig) -> JudgeView | None:
    if (judge := stream.judge) is None:
        return None
    return JudgeView(
        recent=judge.estimator.estimate(config.window),
        latest=judge.latest[0] if judge.latest else None,
        is_steering=judge.offer(stream.controller, stream.window, config) is not None,
    )


def _last_served(version: Version) -> float:
    """Format 1 kept only the time of any event. One that a calibration file made has neither."""
    return next((t for t in (version.last_served, version.last_seen) if t is not None), -math.inf)
