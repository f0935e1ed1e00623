"""`relay`: follows the thresholds topic, and serves it to one pod over HTTP and as a file."""

import logging
import threading
from functools import partial

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.http.latest import LatestThresholds
from monitor.adapters.http.routes import serving_routes
from monitor.adapters.http.server import serving
from monitor.adapters.kafka.connect import Connection
from monitor.client.metrics import ReloadMetrics
from monitor.client.reloader import Reloader
from monitor.client.table import Table
from monitor.client.topic import TopicSource
from monitor.config import Config
from monitor.formats.errors import ConfigError

log = logging.getLogger(__name__)


def relay(config: Config, stop: threading.Event) -> None:
    kafka, latest, heartbeat, registry = (
        config.kafka,
        LatestThresholds(),
        Heartbeat(),
        CollectorRegistry(),
    )
    if kafka.thresholds_topic is None:
        raise ConfigError("kafka.thresholds_topic is null, so there is nothing to relay")

    def post(table: Table) -> None:
        latest.post({table.document.model: table.raw})

    source = partial(
        TopicSource, Connection(kafka.bootstrap_servers, kafka.client), kafka.thresholds_topic
    )
    # The file is also its cache, so a relay that restarts during an outage still serves.
    reloader = Reloader(source, config.thresholds_file, post)
    for held in reloader.held.values():
        post(held.table)
    registry.register(ReloadMetrics(reloader))
    ProcessCollector(registry=registry)
    app = Starlette(routes=serving_routes(latest, heartbeat, partial(generate_latest, registry)))
    with serving(app, config.http, latest) as address:
        log.info(
            "serving %s; following %s at %s",
            address,
            kafka.thresholds_topic,
            kafka.bootstrap_servers,
        )
        reloader.start()
        while not stop.wait(5):
            heartbeat.beat()
        reloader.close()
