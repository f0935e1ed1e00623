"""Reads a client's thresholds from the Kafka thresholds topic."""

import time
from collections.abc import Callable
from functools import partial

from monitor.adapters.kafka.broker import KafkaBroker
from monitor.adapters.kafka.connect import Connection
from monitor.adapters.kafka.reader import Reader
from monitor.client.sources import Fetched
from monitor.client.table import Table
from monitor.formats import limits
from monitor.formats.pieces import Assembler

_REFRESH_SECONDS = 10


class TopicSource:
    """Follows the thresholds topic, and returns each model's newest document once caught up."""

    def __init__(self, connection: Connection, topic: str, wait: Callable[[float], object]) -> None:
        self._topic = topic
        self._reader = Reader(
            partial(KafkaBroker, connection), [topic], time.time, refresh_seconds=_REFRESH_SECONDS
        )
        self._pieces = Assembler()
        self._latest: dict[str, Table] = {}

    def fetch(self) -> Fetched:
        batch = self._reader.read()
        if batch is None:
            return Fetched(
                [], self._reader.problems.current or f"the topic {self._topic} does not exist"
            )
        problem = None
        for record in batch.records:
            try:
                if record.value is not None and (
                    raw := self._pieces.take(record.key, record.value)
                ):
                    self._keep(Table(raw))
            except ValueError as error:
                problem = f"the document at offset {record.offset} is invalid: {error}"
        if not batch.caught_up:  # Compaction leaves old documents behind, which must not be served.
            return Fetched([], problem)
        latest, self._latest = self._latest, {}
        return Fetched(list(latest.values()), problem)

    def close(self) -> None:
        self._reader.close()

    def _keep(self, table: Table) -> None:
        model = table.document.model
        if model in self._latest or len(self._latest) < limits.MODELS:
            self._latest[model] = table
