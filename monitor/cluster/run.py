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

from monitor.cluster.follower import Follower
from monitor.cluster.host import Host
from monitor.cluster.messenger import Messenger
from monitor.cluster.settings import Settings
from monitor.cluster.showing import Showing
from monitor.cluster.survey import Survey
from monitor.cluster.worker import Output, Surroundings
from monitor.config import Config
from monitor.config_file import bearer_token
from monitor.kafka.broker import KafkaBroker
from monitor.kafka.connect import BrokerError
from monitor.logs import Trouble
from monitor.offline.calibration_file import apply_calibration_file, fresh_models
from monitor.service.outlets import Outlets
from monitor.store import lock_folder
from monitor.web.app import monitor_app
from monitor.web.board import Board
from monitor.web.health import Health
from monitor.web.pins import pin_routes
from monitor.web.server import serving

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 1.0
_STOP_SECONDS = 20.0


def run(config: Config, stop: threading.Event) -> None:
    settings, token = Settings(config), bearer_token(config.http)
    # Quix logs each retry, and warns of losing state that the inputs do not have. We report outcomes.
    logging.getLogger("quixstreams").setLevel(logging.CRITICAL + 1)
    with ExitStack() as stack:
        stack.callback(os.close, lock_folder(config.state_dir))
        worker = _Runner(config, settings, stop)
        stack.callback(worker.close)
        writes = pin_routes(token, worker.messenger.change_pin)
        app = monitor_app(
            worker.showing.look, worker.health, worker.board, worker.showing.pulse, writes
        )
        address = stack.enter_context(serving(app, config.http, worker.board))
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
    def __init__(self, config: Config, settings: Settings, stop: threading.Event) -> None:
        self._settings = settings
        self._stop = stop
        self.board, self.showing = Board(), Showing()
        fresh = fresh_models(config)
        self._outlets = Outlets(config, settings.connection, self.board, publishes=False)
        self._follower = Follower(config, settings, self._outlets)
        published = self._follower.published
        self.messenger = Messenger(config, settings, published)
        self._surroundings = Surroundings(config, published, fresh, apply_calibration_file)
        connect = partial(KafkaBroker, settings.connection)
        self._survey = Survey(
            connect, settings.group, config.topics, [settings.by_id, settings.by_model]
        )
        self._host: Host | None = None
        self._trouble = Trouble(log)

    def run(self) -> None:
        hosting = _in_thread(self._keep_hosting)
        following = _in_thread(partial(self._follower.run, self._stop))
        while not self._stop.is_set() and not hosting.done():
            if following.done():
                following.result()
            self._survey.look(time.time())
            shards = [n for topic, n in self.showing.partitions if topic == self._settings.by_id]
            if shards:
                self.messenger.tell_time(shards, self._survey.read_up_to)
            host = self._host
            # Waiting for Kafka, or reading a changelog, is not being stuck.
            if host is None or host.is_recovering or not self._survey.reachable:
                self.showing.pulse.beat()
            self._stop.wait(_SURVEY_SECONDS)
        deadline = time.monotonic() + _STOP_SECONDS
        while not hosting.done() and time.monotonic() < deadline:
            if host := self._host:
                host.stop()  # Again and again, since a host that is only starting forgets it.
            time.sleep(0.1)
        if hosting.done():
            hosting.result()

    def health(self) -> Health:
        survey, showing, writers = self._survey, self.showing, self._follower.writers
        return Health(
            survey.reachable,
            survey.trouble.current or self._trouble.current,
            survey.missing,
            survey.lag(showing.partitions),
            showing.read_up_to,
            showing.pulse.age(),
            self._outlets.failures(),
            {name: n for name, n in writers.foreign_documents.items() if name in showing.models},
            {
                name: other
                for name, other in writers.others(time.time()).items()
                if name in showing.models
            },
        )

    def close(self) -> None:
        self._survey.close()
        self._outlets.close()

    def _keep_hosting(self) -> None:
        """After any trouble with Kafka, memory is dropped and the worker joins as a new one."""
        while not self._stop.wait(_SURVEY_SECONDS / 4):
            if not self._survey.reachable or self._survey.missing:
                continue
            try:
                host = Host(self._surroundings, self._settings, self.showing, self._committed)
                # Revisions and pins that an earlier monitor published must be known first.
                while not self._follower.has_read_past.wait(_SURVEY_SECONDS):
                    if self._stop.is_set():
                        return
                self._host = host
                host.serve()
            except (BrokerError, KafkaException, QuixException) as error:
                self._trouble.report(f"{error}; joining again")
                self.messenger.reconnect()
                self._stop.wait(_SURVEY_SECONDS)
            finally:
                self._host = None
                self.showing.hand_on(None)

    def _committed(self, output: Output) -> None:
        self._trouble.clear("working again")
        for line in output.news:
            log.warning("%s", line)
        for refused in output.refused:
            self._outlets.reject(refused)


def _in_thread(work: Callable[[], None]) -> "Future[None]":
    """Unlike an executor's, the thread cannot hold up the exit while Kafka is away."""
    outcome: Future[None] = Future()

    def settle() -> None:
        try:
            work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=settle, daemon=True).start()
    return outcome
