"""Merges partitions by record time, so that catching up resembles having been there."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate

from monitor.events import CLOCK_SKEW_SECONDS
from monitor.kafka.broker import Partition
from monitor.records import Record

STALLED_AFTER_SECONDS = 2.0


@dataclass
class Lane:
    """One partition. It holds at most one fetch, and is paused while it does."""

    fetched: int
    """The offset after the last record fetched."""
    end: int
    surveyed_at: float
    """When `end` was the partition's end."""
    waiting_since: float
    records: list[Record] = field(default_factory=list)
    order: list[float] = field(default_factory=list)
    """Each record's place in the merge: its time, made never to fall, to keep the offsets' order."""
    reached: float = -math.inf
    oldest: tuple[float, float] = (-math.inf, -math.inf)
    """The earliest time in each of the last two fetches, so that one outlier expires nothing."""
    read_up_to: float = -math.inf

    @property
    def position(self) -> int:
        return self.records[0].offset if self.records else self.fetched

    def fill(self, records: list[Record], now: float) -> None:
        latest = (now + CLOCK_SKEW_SECONDS) * 1000
        times = [r.timestamp / 1000 if 0 <= r.timestamp <= latest else -math.inf for r in records]
        self.records = records
        self.order = list(accumulate(times, max))
        self.reached = self.order[-1]
        self.fetched = records[-1].offset + 1
        self.oldest = (self.oldest[1], min(filter(math.isfinite, times), default=self.oldest[1]))


class Merge:
    def __init__(self) -> None:
        self.lanes: dict[Partition, Lane] = {}

    def paused(self, now: float) -> list[Partition]:
        # A fetch of idle partitions would wait at the broker, and so delay those that are behind.
        catching_up = any(self._is_awaited(lane, now) for lane in self.lanes.values())
        return [
            partition
            for partition, lane in self.lanes.items()
            if lane.records or (catching_up and lane.fetched >= lane.end)
        ]

    def take(self, now: float) -> list[Record]:
        """The records that no partition which is still behind can precede."""
        lanes = self.lanes.values()
        bound = min(
            (lane.reached for lane in lanes if self._is_awaited(lane, now)), default=math.inf
        )
        records: list[Record] = []
        order: list[float] = []
        for lane in lanes:
            if count := bisect_right(lane.order, bound):
                records += lane.records[:count]
                order += lane.order[:count]
                lane.records, lane.order = lane.records[count:], lane.order[count:]
                lane.waiting_since = now
        return [records[at] for at in sorted(range(len(order)), key=order.__getitem__)]

    def watermark(self) -> float | None:
        """The time up to which every partition has been read."""
        for lane in self.lanes.values():
            progress = lane.surveyed_at if lane.position >= lane.end else min(lane.oldest)
            # Never past the last survey, or a clock that was once fast would disable this for good.
            lane.read_up_to = min(max(lane.read_up_to, progress), lane.surveyed_at)
        time = min((lane.read_up_to for lane in self.lanes.values()), default=-math.inf)
        return time if time > -math.inf else None

    @staticmethod
    def _is_awaited(lane: Lane, now: float) -> bool:
        if lane.fetched >= lane.end:
            return False
        return bool(lane.records) or abs(now - lane.waiting_since) < STALLED_AFTER_SECONDS
