"""A model's streams by version and group, within their caps."""

from collections.abc import Callable, Iterator
from copy import copy
from hashlib import sha256

from msgspec import Struct, field

from monitor.calibration.stream import Stream
from monitor.config import ModelConfig
from monitor.drift.coverage import CoverageAlarm
from monitor.drift.shift import ShiftAlarm
from monitor.events import POOLED
from monitor.packing import pack, unpack

OVERFLOW = "__overflow__"
"""The name shared by the groups or versions that came after their cap was reached."""


class Version(Struct):
    name: str
    pooled: Stream
    groups: dict[str, Stream] = field(default_factory=dict)
    """Empty while "" is the only group, since its stream would equal the pooled one."""
    last_seen: float | None = None

    def streams(self) -> Iterator[tuple[str, Stream]]:
        yield POOLED, self.pooled
        yield from self.groups.items()

    def admit(self, name: str, config: ModelConfig, new_stream: Callable[[str], Stream]) -> Stream:
        groups, pooled = self.groups, self.pooled
        if not groups and (pooled.tally.predictions or pooled.tally.labels or pooled.window.count):
            groups[""] = unnamed = unpack(pack(pooled), Stream)
            unnamed.id = short_hash(f"{pooled.id}/")
            # An incident that is open belongs to the pooled stream.
            unnamed.coverage, unnamed.score_drift, unnamed.input_drift = (
                CoverageAlarm(),
                ShiftAlarm(),
                ShiftAlarm(),
            )
        if len(groups) >= config.max_groups:
            name = OVERFLOW
        if name not in groups:
            groups[name] = new_stream(f"{pooled.id}/{name}")
            if config.adapt == "frozen" and pooled.offer(config):
                groups[name].controller = copy(pooled.controller)
        return groups[name]


def short_hash(identity: str) -> str:
    return sha256(identity.encode()).hexdigest()[:10]
