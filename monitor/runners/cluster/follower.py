"""Follows the thresholds topic, so that every worker serves every model."""

import threading
import time
from functools import partial

from monitor.adapters.kafka.broker import KafkaBroker
from monitor.adapters.kafka.reader import Reader
from monitor.client.table import Table
from monitor.config import Config
from monitor.runners.cluster.owner import writer_of
from monitor.runners.cluster.settings import Settings
from monitor.runners.outputs import Outputs
from monitor.runners.writers import Writers

_RETRY_SECONDS = 0.5


class ThresholdsFollower:
    """Keeps each model's newest published document, and passes it to this worker's outputs."""

    def __init__(self, config: Config, settings: Settings, outputs: Outputs) -> None:
        connect = partial(KafkaBroker, settings.connection)
        self._reader = Reader(connect, [settings.thresholds], time.time, refresh_seconds=10)
        self._outputs = outputs
        self.writers = Writers(config.models, writer_of(config))
        self.published: dict[str, Table] = {}
        self.caught_up = threading.Event()

    def run(self, stop: threading.Event) -> None:
        unserved: dict[str, bytes] = {}
        while not stop.is_set():
            batch = self._reader.read()
            if batch is None:
                stop.wait(_RETRY_SECONDS)
                continue
            for table in self.writers.read(batch, time.time()):
                name, held = table.document.model, self.published.get(table.document.model)
                if held is None or table.document.revision > held.document.revision:
                    self.published[name], unserved[name] = table, table.raw
            # Compaction leaves old documents behind, which must not be served.
            if batch.caught_up or self.caught_up.is_set():
                self._outputs.publish(unserved, to_kafka=False)
                unserved = {}
                self.caught_up.set()
        self._reader.close()
