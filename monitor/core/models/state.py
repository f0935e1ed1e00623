"""What is stored for one model. A new field needs a default, so that older snapshots open."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import AnyController, new_controller
from monitor.core.facts import Forget, Pin
from monitor.core.migrations import FORMAT
from monitor.core.models.delays import DelayWatch
from monitor.core.models.evidence import LabelLosses
from monitor.core.models.held import HeldLabels
from monitor.core.models.incidents import Incidents
from monitor.core.models.order import OrderWatch
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.formats.slices import CLASS, POOL, Slice
from monitor.formats.wire import Fields


class Version(Struct, dict=True):
    """One `model_version`: its pooled stream, and a stream for each slice of its traffic."""

    name: str
    pooled: Stream
    slices: dict[str, dict[str, Stream]] = field(default_factory=dict)
    """By dimension, and then by value. No groups while "" is the only one, which equals the pool."""
    rare_classes: Stream | None = None
    last_seen: float | None = None
    last_served: float | None = None
    """The time of its newest prediction."""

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

    def stream_of(self, dimension: str, value: str) -> Stream | None:
        family = self.slices.get(dimension)
        return family.get(value) if family else None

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
    losses: LabelLosses = field(default_factory=LabelLosses)
    retirements: list[tuple[str, float, float]] = field(default_factory=list)
    """The latest retired versions: each one's name, its first label's time, and when it retired."""
    picked: int = 0
    answered: int = 0
    unanswered: int = 0
    """These three are of the picks for review."""
    forgotten: list[tuple[Forget, float]] = field(default_factory=list)
    """The latest requests to forget, each with the time of the last label that it reached."""

    @classmethod
    def blank(cls, config: ModelConfig, epoch: str) -> Self:
        return cls(epoch, config.scoring(), Tally.zero(config.task.size_buckets))

    def streams(self) -> Iterator[tuple[Version, Stream]]:
        return ((version, each) for version in self.versions.values() for each in version.streams())

    def new_controller(self, config: ModelConfig, name: Slice) -> AnyController:
        start = self.start_threshold(config)
        calibrates_once = config.adapt == "frozen" and config.initial_threshold is None
        if calibrates_once and name != POOL and config.promises(name):
            start = math.inf  # The pool's threshold is no promise to a slice, so it calibrates too.
        return new_controller(config, start)

    def start_threshold(self, config: ModelConfig) -> float:
        """What a stream serves before it is calibrated."""
        for threshold in (config.initial_threshold, self.file_threshold):
            if threshold is not None:
                return threshold
        return math.inf
