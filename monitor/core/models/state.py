"""What is stored for one model. A new field needs a default, so that older snapshots open."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import AnyController, new_controller
from monitor.core.facts import Forget, Moment, Pin
from monitor.core.labelling.batches import BatchWatch
from monitor.core.labelling.delays import DelayWatch
from monitor.core.labelling.labellers import Labellers
from monitor.core.labelling.misses import MissWatch
from monitor.core.labelling.order import OrderWatch
from monitor.core.labelling.probe import Probe
from monitor.core.labelling.selection import Selection
from monitor.core.migrations import FORMAT
from monitor.core.models.evidence import Losses
from monitor.core.models.held import HeldLabels
from monitor.core.models.incidents import Incidents
from monitor.core.models.pairs import Pairs, Side
from monitor.core.models.recent import RecentLabels
from monitor.core.models.sampled import SampledPredictions
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.core.scoring.learnt import LearntScore
from monitor.formats.slices import CLASS, POOL, RARE_CLASSES, Slice
from monitor.formats.wire import Fields
from monitor.tasks.transformed import Transformed


class Version(Struct, dict=True):
    """One `model_version`: its pooled stream, and a stream for each slice of its traffic."""

    name: str
    pooled: Stream
    slices: dict[str, dict[str, Stream]] = field(default_factory=dict)
    """By dimension, and then by value. No groups while "" is the only one, which equals the pool."""
    rare_classes: Stream | None = None
    last_seen: float | None = None
    last_served: float | None = None
    """The model's time when its latest prediction came. Its producer's clock may be behind that."""
    assumed_share: float = 0.0
    """Of its recent predictions, those that did not say what was served."""
    selection: Selection = field(default_factory=Selection)
    unweighted_for: int | None = None
    """The labels since the last that came with a weight. None if none has."""
    misses: MissWatch = field(default_factory=MissWatch)
    probe: Probe | None = None
    sampled: SampledPredictions = field(default_factory=SampledPredictions)
    recent: RecentLabels = field(default_factory=RecentLabels)
    first_served: float = 0.0
    calibrated: Moment | None = None
    """When it had learnt `min_labels`."""
    block_start: int = 0
    """The position of its first label that is in no closed block of `Pairs`."""
    score: LearntScore | None = None

    @cached_property
    def class_thresholds(self) -> dict[str, float]:
        """A cache that is not stored, and is current but for `changed_classes`."""
        return {}

    @cached_property
    def changed_classes(self) -> set[str]:
        return set(self.slices.get(CLASS, ()))

    def note_change(self, stream: Stream) -> None:
        """Call it whenever the stream's threshold may have moved."""
        if stream.slice.dimension == CLASS:
            self.changed_classes.add(stream.slice.value)

    def note_any_change(self) -> None:
        self.changed_classes.update(self.slices.get(CLASS, ()))

    def stream_of(self, dimension: str, value: str) -> Stream | None:
        family = self.slices.get(dimension)
        return family.get(value) if family else None

    def stream_named(self, name: tuple[str, str]) -> Stream | None:
        if name in (POOL, RARE_CLASSES):
            return self.pooled if name == POOL else self.rare_classes
        return self.stream_of(*name)

    def transformed(self, config: ModelConfig) -> Transformed | None:
        return self.score.transformed(config) if self.score else None

    def is_only_tried(self, config: ModelConfig) -> bool:
        """A few requests with no version, as of a first `curl`, are not yet a version."""
        pooled = self.pooled
        return not (self.name or pooled.tally.predictions >= config.min_labels or pooled.is_broken)

    def side(self) -> Side:
        return Side(self.pooled.id, self.first_served, self.recent.table(self.block_start))

    def streams(self) -> Iterator[Stream]:
        yield self.pooled
        for family in self.slices.values():
            yield from family.values()
        if self.rare_classes is not None:
            yield self.rare_classes


class ModelState(Struct):
    """A model's snapshot."""

    epoch: str
    """Differs between state folders, so that another monitor's tokens are foreign."""
    scoring: Fields
    """The settings that the stored scores were made with. They cannot change."""
    retired: Tally
    """The totals of the versions that have retired."""
    tuning: Fields = field(default_factory=dict)
    """The settings that the controllers were started with."""
    file_threshold: float | None = None
    """That of the calibration file's rows that name no version. They are of the `first_version`."""
    first_version: str | None = None
    latest: float = 0.0
    """The newest time of any of its predictions."""
    versions: dict[str, Version] = field(default_factory=dict)
    first_seen: float | None = None
    predictions: int = 0
    held: HeldLabels = field(default_factory=HeldLabels)
    order: OrderWatch = field(default_factory=OrderWatch)
    pins: list[Pin] = field(default_factory=list)
    incidents: Incidents = field(default_factory=Incidents)
    format: int = FORMAT
    settings: Fields = field(default_factory=dict)
    """The other settings under which the journal was written."""
    former_alphas: list[tuple[float, float]] = field(default_factory=list)
    """Oldest first: when each was replaced, and its value."""
    delays: DelayWatch = field(default_factory=DelayWatch)
    batches: BatchWatch = field(default_factory=BatchWatch)
    labellers: Labellers = field(default_factory=Labellers)
    losses: Losses = field(default_factory=Losses)
    retirements: list[tuple[str, float, float]] = field(default_factory=list)
    """The latest retired versions: each one's name, its first label's time, and when it retired."""
    picked: int = 0
    answered: int = 0
    unanswered: int = 0
    """These three are of the picks for review."""
    forgotten: list[tuple[Forget, float]] = field(default_factory=list)
    """The latest requests to forget, each with the time of the last label that it reached."""
    pairs: Pairs = field(default_factory=Pairs)

    @classmethod
    def blank(cls, config: ModelConfig, epoch: str) -> Self:
        return cls(epoch, config.scoring(), Tally.zero(config.task.size_buckets))

    def streams(self) -> Iterator[tuple[Version, Stream]]:
        return ((version, each) for version in self.versions.values() for each in version.streams())

    def is_pinned(self, version: Version) -> bool:
        return any(pin.model_version in (None, version.name) for pin in self.pins)

    def close_block(self) -> None:
        if len(self.versions) > 1:
            self.pairs.close_block([each.side() for each in self.versions.values()])
        for version in self.versions.values():
            version.block_start = version.recent.total

    def forget_recent(self, version: Version, since: float = -math.inf) -> None:
        """Its labels are not to be trusted. Sums cannot be taken apart, so its comparisons start again."""
        version.recent.forget(since)
        if version.score is not None:
            version.score.forget(since, self.is_pinned(version))
        self.pairs.keep_only({e.pooled.id for e in self.versions.values() if e is not version})

    def new_controller(self, config: ModelConfig, version: str, name: Slice) -> AnyController:
        start = self.start_threshold(config, version)
        calibrates_once = config.adapt == "frozen" and config.initial_threshold is None
        if calibrates_once and name != POOL and config.promises(name):
            start = math.inf  # The pool's threshold is no promise to a slice, so it calibrates too.
        return new_controller(config, start)

    def start_threshold(self, config: ModelConfig, version: str | None) -> float:
        """What a version serves before it is calibrated. None is for one that has not been seen."""
        if config.initial_threshold is not None:
            return config.initial_threshold
        if self.file_threshold is not None and (
            self.first_version in (None, version) or self.has_only_been_tried(config)
        ):
            return self.file_threshold
        return math.inf

    def has_only_been_tried(self, config: ModelConfig) -> bool:
        """If so, the file's threshold goes on to the next version. It is no promise to a slice."""
        if self.first_version != "" or self.file_threshold is None or config.promises_slices:
            return False
        return "" in self.versions and self.versions[""].is_only_tried(config)
