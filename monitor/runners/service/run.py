"""Wires the service together, and runs it until it is told to stop."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from monitor.adapters.config_file import bearer_token
from monitor.adapters.http.app import monitor_app
from monitor.adapters.http.commands import command_routes
from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.server import serving
from monitor.adapters.kafka.broker import KafkaBroker
from monitor.adapters.kafka.connect import Connection
from monitor.adapters.kafka.reader import Batch, Reader
from monitor.adapters.registry import open_schemas
from monitor.adapters.store import Store
from monitor.config import Config
from monitor.core.models.publisher import PUBLISH_SECONDS
from monitor.reporting.baseline import Baseline
from monitor.reporting.health import Health
from monitor.runners.offline.calibration_file import apply_calibration_file
from monitor.runners.outputs import Outputs
from monitor.runners.service.loop import Loop
from monitor.runners.service.state import ServiceState

if TYPE_CHECKING:
    from monitor.adapters.registry.schemas import Schemas

log = logging.getLogger(__name__)

_IDLE_SECONDS = 1.0
_RETRY_SECONDS = 0.5
# A commit costs as much as dozens of records, so pause after a small batch to let more arrive.
_SMALL_BATCH = 500
_GATHER_SECONDS = 0.05


def run(config: Config, stop: threading.Event) -> None:
    kafka = config.kafka
    connection = Connection(kafka.bootstrap_servers, kafka.client)
    connect = partial(KafkaBroker, connection)
    token = bearer_token(config.http)
    schemas = open_schemas(config)
    with ExitStack() as stack:
        store = Store(config.state_dir)
        stack.callback(store.close)
        state = ServiceState(
            config,
            store,
            time.time(),
            secrets.token_hex(4),
            partial(apply_calibration_file, config),
        )
        topics = config.topics
        reader = Reader(connect, topics, time.time, state.offsets, kafka.start, config.name)
        latest, heartbeat = LatestThresholds(), Heartbeat()
        outputs = Outputs(config, connection, latest)
        stack.callback(outputs.close)
        loop = Loop(state, reader, outputs, time.time)

        def health() -> Health:
            problem = reader.problems.current
            return Health(
                broker_reachable=reader.reachable,
                problem=problem,
                missing_topics=reader.missing,
                leaderless=reader.leaderless,
                lag=reader.lag(),
                read_up_to=loop.watermark,
                loop_age=heartbeat.age(),
                publish_failures=outputs.failures(),
                foreign_documents=loop.writers.foreign_documents,
                has_registry=schemas is not None,
                registry_problem=schemas.problem if schemas else None,
                other_writers=loop.writers.others(time.time()),
            )

        writes = command_routes(token, loop.carry_out)
        start = Baseline().plus(state.view())
        is_brief = config.group_metrics == "brief"
        app = monitor_app(
            lambda: (state.view(), start), health, latest, heartbeat, writes, is_brief, token
        )
        address = stack.enter_context(serving(app, config.http, latest))
        log.info(
            "serving %s; reading %s from %s", address, " and ".join(topics), kafka.bootstrap_servers
        )

        # Readers have threads of their own, so that a slow Kafka never blocks the loop.
        work: queue.Queue[Callable[[], None]] = queue.Queue(maxsize=2)
        threads = [_ReaderThread(reader, loop.turn, work, stop, schemas)]
        if kafka.thresholds_topic is not None:
            published = Reader(connect, [kafka.thresholds_topic], time.time, refresh_seconds=10)
            threads.append(_ReaderThread(published, loop.saw_published, work, stop))
        stack.callback(stop.set)
        loop.turn(None)
        while not stop.is_set():
            heartbeat.beat()
            wait = PUBLISH_SECONDS / 2 if state.has_unpublished_changes else _IDLE_SECONDS
            try:
                task = work.get(block=not loop.more_due, timeout=wait)
            except queue.Empty:
                task = partial(loop.turn, None)
            task()
        state.close()
        for thread in threads:
            thread.join(_IDLE_SECONDS + 1)
    log.info("stopped; everything read is stored")


class _ReaderThread(threading.Thread):
    """Reads batches from Kafka, and queues them for the main loop."""

    def __init__(
        self,
        reader: Reader,
        handle: Callable[[Batch], None],
        work: "queue.Queue[Callable[[], None]]",
        stop: threading.Event,
        schemas: "Schemas | None" = None,
    ) -> None:
        super().__init__(name="conformal-reader", daemon=True)
        self._reader, self._handle, self._work, self._stopping = reader, handle, work, stop
        self._schemas = schemas
        self.start()

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                batch = self._reader.read()
                if batch is None:
                    self._stopping.wait(_RETRY_SECONDS)
                    continue
                if not self._attach_schemas(batch):
                    break
                self._enqueue(partial(self._handle, batch))
                if batch.caught_up and 0 < len(batch.records) < _SMALL_BATCH:
                    self._stopping.wait(_GATHER_SECONDS)
            self._reader.commit()
            self._reader.close()
        except Exception as error:  # A dead reader must stop the service, not leave it idle.
            self._enqueue(partial(_raise, error))

    def _attach_schemas(self, batch: Batch) -> bool:
        """The batch's offsets and watermark wait with its records. False if told to stop first."""
        if self._schemas is not None:
            for at, record in enumerate(batch.records):
                if (ready := self._schemas.wait_for(record, self._stopping.is_set)) is None:
                    return False
                batch.records[at] = ready
        return True

    def _enqueue(self, task: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                return self._work.put(task, timeout=_RETRY_SECONDS)
            except queue.Full:
                continue
        return None


def _raise(error: Exception) -> None:
    raise error
