"""A copy of the core's state at one moment. Summary, metrics and pages are all drawn from it."""

from collections.abc import Iterable
from copy import copy, deepcopy
from functools import cached_property

from msgspec import Struct, structs

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.error_among_shown import ErrorAmongShown
from monitor.core.detectors.base import Detector
from monitor.core.engine import Engine
from monitor.core.facts import Forget, Pin
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.totals import JoinTotals
from monitor.core.models.estimate import Estimate
from monitor.core.models.evidence import Evidence
from monitor.core.models.history import History, coverage_between
from monitor.core.models.incidents import Incident
from monitor.core.models.model import Model
from monitor.core.models.pairs import Pairs, Side
from monitor.core.models.recent import Rows
from monitor.core.models.serving import Serving, best_coverage
from monitor.core.models.state import Version
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.core.scoring.learnt import LearntScore
from monitor.formats import limits
from monitor.formats.slices import GROUP, POOL, Slice
from monitor.formats.summary import LearntScoreSummary
from monitor.reporting.learnt_score import describe_score
from monitor.reporting.tradeoff import TradeoffView, tradeoff_view

_IN_USE_SECONDS = 3600
_NO_GROUP = Slice(GROUP, "")


class JudgeView(Struct):
    """A stream's judge, beside its totals in the tally."""

    recent: Estimate
    latest: float | None
    """When its last label came."""
    is_steering: bool
    """Whether the threshold is read off its scores."""


class LabellingView(Struct):
    """What has been inferred of one version's labels."""

    assumed_share: float
    is_weighted: bool
    """By the monitor."""
    unlabelled_share: float
    """Of its predictions, those in strata that have no label."""
    tested_labels: int
    """Those since misses last came as they should."""
    shows_no_misses: bool
    is_probing: bool
    has_late_misses: bool
    probed_since: float | None
    """None unless its labels are being tested."""


class StreamView(Struct):
    """One stream's totals, threshold and recent figures."""

    version: str
    slice: Slice
    counted_as: Slice | None
    """The slice that its counters carry. None for a pool of groups, which count for themselves."""
    lineage: str
    """Differs between a retired version and a later one of the same name."""
    tally: Tally
    counters: Tally
    """The same, with any labels from before a judge was inferred."""
    is_listed: bool
    serving: Serving
    window_labels: int
    recent: tuple[float, float] | None
    """Recent coverage, and the labels that it rests on."""
    recent_size: float | None
    best_coverage: float | None
    detectors: list[Detector]
    history: History
    evidence: Evidence
    is_in_use: bool
    """Whether its version has had predictions about as lately as any of the model's."""
    judge: JudgeView | None
    design_effect: float
    is_held_open: bool
    """Whether `min_shown` keeps its threshold from rising."""
    labelling: LabellingView | None
    tradeoff: TradeoffView | None
    missed_ids: list[str] | None
    learnt_score: LearntScoreSummary | None
    """Only a pool has these four."""

    @property
    def alarms(self) -> list[Detector]:
        return [each for each in self.detectors if each.is_alarm]


class VersionLabels(Struct):
    """What a comparison with another version needs."""

    age: tuple[float, int]
    """Lowest for the oldest."""
    side: Side
    rows: Rows
    """All of its recent labels."""


class ModelView(Struct, dict=True):
    """One model's streams, incidents and pins."""

    name: str
    config: ModelConfig
    streams: list[StreamView]
    """By version, and then by slice, the pool first."""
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
    refused_predictions: tuple[float, float]
    """Their share of the recent ones, and how many those are."""
    inferred_trust: int | None
    hidden_misses: tuple[float, float] | None
    """See `Labellers.hidden_misses`."""
    last_batch: tuple[int, float] | None
    """Its size and its time, under `label_batch: auto`."""
    label_horizon: float
    pairs: Pairs
    sides: dict[str, VersionLabels]
    """Empty for a lone version."""

    @cached_property
    def incidents_by_stream(self) -> dict[tuple[str, Slice], list[Incident]]:
        found: dict[tuple[str, Slice], list[Incident]] = {}
        for each in self.incidents:
            found.setdefault((each.model_version, each.slice), []).append(each)
        return found

    @property
    def pools(self) -> list[StreamView]:
        return [each for each in self.streams if each.slice == POOL]

    def of_kind(self, kind: str) -> list[StreamView]:
        """See `Slice.kind`."""
        kinds = {name: Slice(name, "").kind for name in self.config.dimensions}
        return [each for each in self.streams if kinds[each.slice.dimension] == kind]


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
    state, batches = model.state, model.state.batches
    has_batches = model.config.label_batch == "auto" and batches.last_size
    in_use = _in_use(model)
    streams = [_stream(model, v, stream, v.name in in_use) for v, stream in state.streams()]
    streams.sort(key=lambda stream: (stream.version, stream.slice != POOL, stream.slice))
    incidents = [
        copy(each) for each in (*model.state.incidents.cleared, *model.state.incidents.open)
    ]
    incidents.sort(key=lambda incident: incident.raised_at)
    return ModelView(
        name=model.name,
        config=model.config,
        streams=streams,
        retired=model.state.retired,
        incidents=incidents,
        pins=model.state.pins,
        held_labels=len(state.held.queue)
        - state.held.judges
        + sum(len(v.probe.labels) for v in state.versions.values() if v.probe),
        wait=model.hold.wait,
        losses=model.state.losses.now(model.config.alpha),
        sorted_runs=model.state.order.runs,
        picks={name: getattr(model.state, name) for name in ("picked", "answered", "unanswered")},
        forgotten=[request for request, _ in model.state.forgotten],
        refused_predictions=(state.losses.refused_share, state.losses.predictions),
        inferred_trust=state.labellers.trust_priority,
        hidden_misses=None
        if isinstance(model.config.trust_priority, int)
        else state.labellers.hidden_misses(),
        last_batch=(batches.last_size, batches.last_at) if has_batches else None,
        label_horizon=model.label_horizon,
        pairs=Pairs(dict(state.pairs.closed)),
        sides={
            each.name: VersionLabels((each.first_served, at), each.side(), each.recent.table())
            for at, each in enumerate(state.versions.values())
            if len(state.versions) > 1
        },
    )


def _in_use(model: Model) -> set[str]:
    versions = model.state.versions
    served = {name: v.last_served for name, v in versions.items() if v.last_served is not None}
    newest = max(served.values(), default=0.0)
    in_use = {name for name, time in served.items() if time >= newest - _IN_USE_SECONDS}
    if in_use > {""} and versions[""].is_only_tried(model.config):
        in_use.remove("")
    return in_use


def _stream(model: Model, version: Version, stream: Stream, is_in_use: bool) -> StreamView:
    name, tally = stream.slice, stream.tally
    tally = structs.replace(
        tally, size_counts=tally.size_counts[:], delay_counts=tally.delay_counts[:]
    )
    serving = model.thresholds.of(version.name, name)
    start, end = stream.recent_start(), stream.mark(0, 0)
    return StreamView(
        version.name,
        name,
        counted_as=name if name != POOL else None if GROUP in version.slices else _NO_GROUP,
        lineage=version.pooled.id,
        tally=tally,
        counters=tally.plus(stream.superseded) if stream.superseded else tally,
        is_listed=stream.is_listed,
        serving=serving,
        best_coverage=best_coverage(stream, serving),
        window_labels=stream.window.count,
        recent=coverage_between(start, end),
        recent_size=(end.size_sum - start.size_sum) / (end.sized - start.sized)
        if end.sized > start.sized
        else tally.mean_size,
        detectors=[structs.replace(each) for each in stream.detectors],
        history=copy(stream.history),
        evidence=copy(stream.evidence),
        is_in_use=is_in_use,
        judge=_judge(stream, model.config),
        design_effect=stream.clustering.design_effect,
        is_held_open=model.config.promises(name)
        and stream.controller.is_held_open_in(stream.window, model.config),
        labelling=_labelling(version) if name == POOL else None,
        tradeoff=tradeoff_view(version, model.config) if name == POOL else None,
        learnt_score=describe_score(version.score or LearntScore(), model.config)
        if name == POOL and model.config.learn_score
        else None,
        missed_ids=[each for _, each in version.recent.missed_ids[-limits.EXAMPLE_IDS :]]
        if name == POOL
        else None,
    )


def _labelling(version: Version) -> LabellingView:
    probe, selection, controller = version.probe, version.selection, version.pooled.controller
    is_one_sided, run = version.misses.is_one_sided, version.misses.run
    if isinstance(controller, ErrorAmongShown):
        is_one_sided, run = controller.is_one_sided, version.pooled.risk.count
    return LabellingView(
        assumed_share=version.assumed_share,
        is_weighted=selection.factors is not None,
        unlabelled_share=selection.unlabelled_share,
        tested_labels=run + (probe.seen if probe else 0),
        shows_no_misses=probe.shows_no_misses if probe else is_one_sided,
        is_probing=probe is not None and probe.ended is None,
        has_late_misses=probe is not None and probe.has_late_misses,
        probed_since=probe.began if probe else None,
    )


def _judge(stream: Stream, config: ModelConfig) -> JudgeView | None:
    if (judge := stream.judge) is None:
        return None
    return JudgeView(
        recent=judge.estimator.estimate(config.window),
        latest=judge.latest[0] if judge.latest else None,
        is_steering=judge.offer(stream.controller, stream.window, config) is not None,
    )
