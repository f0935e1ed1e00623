"""What is stored for one model. A new field needs a default, so that older snapshots open."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import AnyController, new_controller
from monitor.core.drift.incidents import Incidents
from monitor.core.drift.order import OrderWatch
from monitor.core.facts import Forget, Pin
from monitor.core.models.delays import DelayWatch
from monitor.core.models.evidence import LabelLosses
from monitor.core.models.held import HeldLabels
from monitor.core.models.stream import Stream
from monitor.core.models.tally import Tally
from monitor.formats.events import POOLED
from monitor.formats.parts import RARE_CLASSES, StreamName
from monitor.formats.wire import Fields

FORMAT = 2


class Version(Struct, dict=True):
    """One `model_version`: its pooled stream, and a stream for each group, segment and class."""

    name: str
    pooled: Stream
    groups: dict[str, Stream] = field(default_factory=dict)
    """Empty while "" is the only group, since its stream would equal the pooled one."""
    last_seen: float | None = None
    last_served: float | None = None
    """The time of its newest prediction."""

    segments: dict[str, dict[str, Stream]] = field(default_factory=dict)
    """By segment, and then by value."""
    classes: dict[str, Stream] = field(default_factory=dict)
    rare_classes: Stream | None = None

    @cached_property
    def class_thresholds(self) -> dict[str, float]:
        """A cache that is not stored, and is current but for `changed_classes`."""
        return {}

    @cached_property
    def changed_classes(self) -> set[str]:
        return set(self.classes)

    def streams(self) -> Iterator[tuple[StreamName, Stream]]:
        yield POOLED, self.pooled
        yield from self.groups.items()
        for family in (*self.segments.values(), self.classes):
            yield from ((stream.name, stream) for stream in family.values())
        if self.rare_classes is not None:
            yield RARE_CLASSES, self.rare_classes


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
    format: int = 1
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
        return cls(epoch, config.scoring(), Tally.zero(config.task.size_buckets), format=FORMAT)

    def streams(self) -> Iterator[tuple[str, StreamName, Stream]]:
        """Each stream, after its version and group."""
        for version in self.versions.values():
            for group, stream in version.streams():
                yield version.name, group, stream

    def new_controller(self, config: ModelConfig, group: StreamName) -> AnyController:
        start = self.start_threshold(config)
        if (
            config.adapt == "frozen"
            and config.promises(group)
            and group != POOLED
            and config.initial_threshold is None
        ):
            start = math.inf  # The pool's threshold is no promise to a group, so it calibrates too.
        return new_controller(config, start)

    def start_threshold(self, config: ModelConfig) -> float:
        """What a stream serves before it is calibrated."""
        for threshold in (config.initial_threshold, self.file_threshold):
            if threshold is not None:
                return threshold
        return math.inf
