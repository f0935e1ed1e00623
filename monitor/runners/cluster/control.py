"""Sends the stages the messages that do not come from the inputs: the watermark, and commands."""

import logging
from collections.abc import Iterable, Mapping

from confluent_kafka import KafkaError, Producer

from monitor.client.table import Table
from monitor.config import Config
from monitor.core.facts import Command
from monitor.core.models import commands, pins
from monitor.formats.errors import Failure
from monitor.runners.cluster.messages import ForModel, ForShard, Progress, partition_of, wrap
from monitor.runners.cluster.settings import Settings

log = logging.getLogger(__name__)

_SEND_SECONDS = 5


class ControlProducer:
    """Produces control messages to the internal topics, outside Quix's transactions."""

    def __init__(self, config: Config, settings: Settings, published: Mapping[str, Table]) -> None:
        self._config = config
        self._settings = settings
        self._published = published
        self._producer: Producer | None = None

    def send_watermark(self, shards: Iterable[int], time: float) -> None:
        """Send the watermark to these shards. A lost message is made up for by the next."""
        producer = self._producer = self._producer or self._connect()
        for shard in shards:
            items: list[ForShard] = [Progress(shard, time)]
            producer.produce(self._settings.by_id, next(wrap(items)), partition=shard)
        producer.poll(0)

    def reconnect(self) -> None:
        """Drop the producer, so that the next one reads the secret files again."""
        self._producer = None

    def carry_out(self, change: Command) -> None:
        if change.model not in self._config.models:
            raise LookupError(f"there is no model {change.model!r}")
        if change.model not in self._published:
            raise Failure("the model has no owner yet; try again")
        document = self._published[change.model].document
        versions = {entry.model_version for entry in document.thresholds}
        commands.refuse_impossible(
            change, self._config.models[change.model], pins.published(document.pins), versions
        )
        items: list[ForModel] = [change]
        errors: list[KafkaError | None] = []
        producer = self._connect()
        producer.produce(
            self._settings.by_model,
            next(wrap(items)),
            partition=partition_of(change.model, self._config.cluster.partitions),
            on_delivery=lambda error, _: errors.append(error),
        )
        producer.flush(2 * _SEND_SECONDS)
        if errors != [None]:
            raise Failure("Kafka did not confirm the change; look at `status`, and try again")
        log.warning("%s", commands.describe(change))

    def _connect(self) -> Producer:
        options = {"message.timeout.ms": 1000 * _SEND_SECONDS, "log_level": 0}
        return Producer(self._settings.librdkafka() | self._settings.producer_tuning() | options)
