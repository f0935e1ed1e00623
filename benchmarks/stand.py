"""Monitors and topics on Apache Kafka, seen from outside."""

import json
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
from confluent_kafka import Producer
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from benchmarks.measure import cpu_seconds
from benchmarks.traffic import encode
from monitor.formats.events import Kind
from monitor.formats.wire import Fields
from tests.support.processes import eventually
from tests.support.rig import Rig

PARTITIONS = 4
PATIENCE_SECONDS = 3600


class Bench(ExitStack):
    """What one benchmark works with. All that it started ends with it."""

    def __init__(self, kafka: Any, scale: float, rounds: int | None = None) -> None:
        super().__init__()
        self._kafka, self.scale = kafka, scale
        self.rounds = rounds or (5 if scale >= 1 else 1)

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory()))

    def rig(self) -> Any:
        return self.enter_context(Rig(self._kafka, self.folder()))


class Stand:
    """Two input topics, which remember how far they have been filled."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig.create(PARTITIONS, PARTITIONS)
        self._topics = {Kind.PREDICTION: rig.predictions, Kind.LABEL: rig.labels}
        self._producer = Producer(
            {"bootstrap.servers": rig.kafka.servers, "linger.ms": 50, "log_level": 0}
        )
        self._admin = rig.enter_context(rig.admin())
        self.ends = {
            TopicPartition(t, p): 0 for t in self._topics.values() for p in range(PARTITIONS)
        }
        self._last_starts = dict(self.ends)
        self.encode: Callable[[str, Fields], bytes] = lambda _, event: encode(event)
        """Takes the topic and the event."""

    def send(self, events: Iterable[tuple[Kind, Fields]]) -> int:
        """Returns how many."""
        self._last_starts, count = dict(self.ends), 0
        for count, (kind, event) in enumerate(events, 1):
            place = TopicPartition(self._topics[kind], count // 64 % PARTITIONS)
            self._producer.produce(
                place.topic, self.encode(place.topic, event), partition=place.partition
            )
            self.ends[place] += 1
            if not count % 10_000:
                self._producer.flush()
        self._producer.flush()
        return count

    def wait_until_read(self, group: str | None = None) -> None:
        """It asks Kafka, since asking the monitor would add to its cost."""
        name = group or self.rig.name

        def is_read() -> bool:
            time.sleep(0.2)
            try:
                read = self._admin.list_group_offsets(name)[name]
            except KafkaError:  # A new broker is still making its offsets topic.
                return False
            return all(
                not end or (place in read and read[place].offset >= end)
                for place, end in self.ends.items()
            )

        eventually(is_read, PATIENCE_SECONDS)

    def cost_per_message(
        self, monitor: Any, events: Iterable[tuple[Kind, Fields]], then_seconds: float
    ) -> float:
        """CPU seconds of all its threads, over a backlog that builds while it is paused."""
        with paused(monitor):
            count = self.send(events)
            before = cpu_used(monitor)
        self.wait_until_read()
        time.sleep(then_seconds)
        return (cpu_used(monitor) - before) / count

    def bare_cost_per_message(self) -> float:
        """The least that a Python service could do with the last backlog."""
        with KafkaConsumer(
            bootstrap_servers=self.rig.kafka.servers, max_poll_records=2000
        ) as consumer:
            consumer.assign(list(self.ends))
            for place, start in self._last_starts.items():
                consumer.seek(place, start)
            count = sum(self.ends.values()) - sum(self._last_starts.values())

            def read() -> None:
                left = count
                while left > 0:
                    for records in consumer.poll(1000).values():
                        left -= len(records)
                        for record in records:
                            json.loads(record.value)

            return cpu_seconds(read) / count


@contextmanager
def paused(*monitors: Any) -> Iterator[None]:
    for monitor in monitors:
        monitor.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for monitor in monitors:
            monitor.process.send_signal(signal.SIGCONT)


def cpu_used(monitor: Any) -> float:
    times = psutil.Process(monitor.process.pid).cpu_times()
    return times.user + times.system


def peak_resident(monitor: Any) -> int:
    status = Path(f"/proc/{monitor.process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])
