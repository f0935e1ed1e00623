"""A broker, clock, store and sink that fail as a seed tells them to."""

from collections import Counter
from typing import NamedTuple

from monitor.adapters.kafka.broker import TopicInfo
from monitor.adapters.kafka.connect import BrokerError
from monitor.formats.errors import Failure


class Crash(BaseException):
    """The process is killed. Nothing in the product may catch it."""


class Faults:
    def __init__(self, rng):
        self.rng = rng
        self.injected = Counter()
        self.severity = rng.choice([0.3, 1, 1, 2])

    def strikes(self, name, chance):
        struck = self.rng.random() < chance * self.severity
        self.injected[name] += struck
        return struck

    def may_crash(self, step, chance=0.015):
        if self.strikes(f"crash {step}", chance):
            raise Crash(step)


class Clock:
    def __init__(self, start):
        self.true = start
        self.error = 0.0
        """How wrong the monitor's clock is. Producers know the true time."""

    def __call__(self):
        return self.true + self.error


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes
    aborted: bool = False
    key: bytes | None = None
    headers: tuple = ()


class Cluster:
    def __init__(self, partitions):
        self.logs = {(topic, n): [] for topic, count in partitions.items() for n in range(count)}
        self.stalled, self.leaderless = set(), set()

    def partitions(self, topic):
        return sum(name == topic for name, _ in self.logs)

    def add_partition(self, topic):
        self.logs[topic, self.partitions(topic)] = []

    def append(self, topic, partition, time, value, aborted=False):
        log = self.logs[topic, partition]
        log.append(Record(topic, partition, len(log), int(time * 1000), value, aborted))


class Broker:
    """One connection to the cluster."""

    def __init__(self, cluster, faults, checker):
        self._cluster, self._faults, self._checker = cluster, faults, checker
        self._positions = {}
        self._may_fail()

    def describe(self, topics):
        self._may_fail()
        away = self._cluster.leaderless
        return {
            topic: TopicInfo(
                topic,
                self._cluster.partitions(topic),
                frozenset(number for name, number in away if name == topic),
            )
            for topic in topics
        }

    def first_offsets(self, partitions):
        self._may_fail(partitions)
        return dict.fromkeys(partitions, 0)

    def end_offsets(self, partitions):
        self._may_fail(partitions)
        return {partition: len(self._cluster.logs[partition]) for partition in partitions}

    written_offsets = end_offsets

    def assign(self, positions):
        self._may_fail()
        self._positions = dict(positions)

    def poll(self, paused, seconds):
        rng, fetched = self._faults.rng, {}
        silent = {*paused, *self._cluster.stalled, *self._cluster.leaderless}
        for partition, position in self._positions.items():
            if partition in silent or rng.random() < 0.2:
                continue
            run = self._cluster.logs[partition][position : position + rng.choice([1, 3, 10, 30])]
            self._positions[partition] += len(run)
            if visible := [record for record in run if not record.aborted]:
                fetched[partition] = visible
        self._may_fail()  # After the positions have moved, so the reader must go back.
        return fetched

    def position(self, partition):
        self._may_fail()
        return self._positions[partition]

    def commit(self, group, positions):
        self._checker.offsets_told(positions)
        self._faults.may_crash("while telling Kafka the offsets", 0.005)
        self._may_fail()

    def close(self):
        self._positions = None

    def _may_fail(self, partitions=()):
        if self._cluster.leaderless.intersection(partitions):
            raise BrokerError("a partition has no leader")
        if self._faults.strikes("broker error", 0.008):
            raise BrokerError("the broker is down")


class Store:
    """A write is atomic and durable, as RocksDB's is. Its caller may never hear that it was made."""

    def __init__(self, faults):
        self.disk = {}
        self._faults = faults

    def get(self, key):
        self._faults.may_crash("while applying a batch", 0.001)
        return self.disk.get(key)

    def write(self, changes):
        self._faults.may_crash("before the write")
        if self._faults.strikes("full disk", 0.015):
            raise Failure("no space left on the device")
        for key, value in changes.items():
            if value is None:
                self.disk.pop(key, None)
            else:
                self.disk[key] = value
        self._faults.may_crash("after the write")


class Sink:
    def __init__(self, cluster, clock, faults, checker, deliver_picks):
        self._cluster, self._clock, self._faults, self._checker = cluster, clock, faults, checker
        self._deliver_picks = deliver_picks
        self._unsent = []

    def publish(self, documents, to_kafka):
        for document in documents.values():
            self._faults.may_crash("while publishing", 0.008)
            self._checker.published(document)
            if to_kafka and not self._faults.strikes("failed send", 0.2):
                self._cluster.append("thresholds", 0, self._clock.true, document)
        self._faults.may_crash("after publishing", 0.008)

    def ask_for_reviews(self, picks):
        self._faults.may_crash("while asking for reviews", 0.05 * bool(picks))
        self._unsent += picks
        if not self._unsent:
            self._deliver_picks([])

    def has_sent_picks(self):
        """Picks wait in memory until now, and may arrive without the sender hearing of it."""
        if self._unsent and not self._faults.strikes("slow picks", 0.2):
            self._deliver_picks([pick.event for pick in self._unsent])
            self._faults.may_crash("after asking for reviews", 0.15)
            self._unsent = []
        return not self._unsent

    def reject(self, refused):
        self._faults.may_crash("while rejecting", 0.1)
        self._checker.rejected(refused.origin)
