"""Wires one worker together, and runs it until it is told to stop."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial

from confluent_kafka import KafkaException
from quixstreams.exceptions import QuixException

from monitor.adapters.config_file import bearer_token
from monitor.adapters.http.app import monitor_app
from monitor.adapters.http.commands import command_routes
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.server import serving
from monitor.adapters.kafka.broker import KafkaBroker
from monitor.adapters.kafka.connect import BrokerError
from monitor.adapters.logs import ProblemLog
from monitor.adapters.registry import open_schemas
from monitor.adapters.store import lock_folder
from monitor.config import Config
from monitor.reporting.health import Health
from monitor.runners.cluster.committed_view import CommittedView
from monitor.runners.cluster.control import ControlProducer
from monitor.runners.cluster.follower import ThresholdsFollower
from monitor.runners.cluster.host import Host
from monitor.runners.cluster.settings import Settings
from monitor.runners.cluster.watermark import GroupWatermark
from monitor.runners.cluster.worker import Output, WorkerContext
from monitor.runners.offline.calibration_file import apply_calibration_file, fresh_models
from monitor.runners.outputs import Outputs

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 1.0
_STOP_SECONDS = 20.0


def run(config: Config, stop: threading.Event) -> None:
    settings, token = Settings(config), bearer_token(config.http)
    # Quix logs each retry, and warns of losing state that the inputs do not have. We report outcomes.
    logging.getLogger("quixstreams").setLevel(logging.CRITICAL + 1)
    with ExitStack() as stack:
        stack.callback(os.close, lock_folder(config.state_dir))
        worker = _Runner(config, settings, stop)
        stack.callback(worker.close)
        writes = command_routes(token, worker.control.carry_out)
        app = monitor_app(
            worker.committed_view.wait_for_view,
            worker.health,
            worker.latest,
            worker.committed_view.heartbeat,
            writes,
            is_brief=config.group_metrics == "brief",
            token=token,
        )
        address = stack.enter_context(serving(app, config.http, worker.latest))
        log.info(
            "serving %s; joining the group %s at %s",
            address,
            settings.group,
            settings.connection.servers,
        )
        stack.callback(stop.set)
        worker.run()
    log.info("stopped")


class _Runner:
    """A worker's threads: the Quix host, the thresholds follower and the watermark loop."""

    def __init__(self, config: Config, settings: Settings, stop: threading.Event) -> None:
        self._settings = settings
        self._stop = stop
        self._schemas = open_schemas(config)
        self.latest, self.committed_view = LatestThresholds(), CommittedView()
        fresh = fresh_models(config)
        self._outputs = Outputs(config, settings.connection, self.latest, publishes=False)
        self._follower = ThresholdsFollower(config, settings, self._outputs)
        published = self._follower.published
        self.control = ControlProducer(config, settings, published)
        self._context = WorkerContext(
            config, published, fresh, partial(apply_calibration_file, config)
        )
        connect = partial(KafkaBroker, settings.connection)
        self._watermark = GroupWatermark(
            connect, settings.group, config.topics, [settings.by_id, settings.by_model]
        )
        self._host: Host | None = None
        self._problems = ProblemLog(log)

    def run(self) -> None:
        hosting = _in_thread(self._keep_hosting)
        following = _in_thread(partial(self._follower.run, self._stop))
        while not self._stop.is_set() and not hosting.done():
            if following.done():
                following.result()
            self._watermark.refresh(time.time())
            shards = [
                n for topic, n in self.committed_view.partitions if topic == self._settings.by_id
            ]
            if shards:
                self.control.send_watermark(shards, self._watermark.read_up_to)
            host = self._host
            # Waiting for Kafka, or reading a changelog, is not being stuck.
            if host is None or host.is_recovering or not self._watermark.reachable:
                self.committed_view.heartbeat.beat()
            self._stop.wait(_REFRESH_SECONDS)
        deadline = time.monotonic() + _STOP_SECONDS
        while not hosting.done() and time.monotonic() < deadline:
            if host := self._host:
                host.stop()  # Repeated, since a host that is still starting ignores it.
            time.sleep(0.1)
        if hosting.done():
            hosting.result()

    def health(self) -> Health:
        watermark, committed_view, writers = (
            self._watermark,
            self.committed_view,
            self._follower.writers,
        )
        is_spare = not committed_view.partitions and self._problems.current is None
        return Health(
            broker_reachable=watermark.reachable,
            problem=watermark.problems.current or self._problems.current,
            missing_topics=watermark.missing,
            leaderless=watermark.leaderless,
            lag=watermark.lag(committed_view.partitions),
            read_up_to=watermark.read_up_to if is_spare else committed_view.read_up_to,
            loop_age=committed_view.heartbeat.age(),
            publish_failures=self._outputs.failures(),
            has_registry=self._schemas is not None,
            registry_problem=self._schemas.problem if self._schemas else None,
            foreign_documents={
                name: n
                for name, n in writers.foreign_documents.items()
                if name in committed_view.models
            },
            other_writers={
                name: other
                for name, other in writers.others(time.time()).items()
                if name in committed_view.models
            },
        )

    def close(self) -> None:
        self._watermark.close()
        self._outputs.close()

    def _keep_hosting(self) -> None:
        """Run the host. After any Kafka error, drop what is in memory and rejoin as a new worker."""
        while not self._stop.wait(_REFRESH_SECONDS / 4):
            if not self._watermark.reachable or self._watermark.missing:
                continue
            try:
                host = Host(
                    self._context,
                    self._settings,
                    self.committed_view,
                    self._outputs.documents,
                    self._committed,
                    self._watermark.topic_ids,
                    self._schemas,
                )
                # Revisions and pins that an earlier monitor published must be known first.
                while not self._follower.caught_up.wait(_REFRESH_SECONDS):
                    if self._stop.is_set():
                        return
                self._host = host
                host.serve()
            except (BrokerError, KafkaException, QuixException) as error:
                self._problems.report(f"{error}; joining again")
                self.control.reconnect()
                self._stop.wait(_REFRESH_SECONDS)
            finally:
                self._host = None
                self.committed_view.detach(None)

    def _committed(self, output: Output) -> None:
        self._problems.clear("working again")
        for line in output.news:
            log.warning("%s", line)
        for refused in output.refused:
            self._outputs.reject(refused)


def _in_thread(work: Callable[[], None]) -> "Future[None]":
    """Run `work` in a daemon thread. An executor's would block the exit while Kafka is down."""
    outcome: Future[None] = Future()

    def run_and_record() -> None:
        try:
            work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run_and_record, daemon=True).start()
    return outcome
