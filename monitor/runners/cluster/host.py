"""Hosts a worker in a Quix application, which owns partitions, state, recovery and transactions.

Quix has no public hook for a commit or a rebalance. Its private names are used only here and in
`topics.py`.
"""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from confluent_kafka import OFFSET_BEGINNING, Producer, TopicPartition
from msgspec import Struct
from quixstreams import Application, message_context
from quixstreams.kafka.configuration import ConnectionConfig
from quixstreams.models.topics import TopicConfig
from quixstreams.state.rocksdb import RocksDBOptions

from monitor.adapters.kafka.broker import Partition
from monitor.adapters.kafka.connect import BrokerError
from monitor.adapters.kafka.reader import MADE_AGAIN
from monitor.formats.errors import Failure
from monitor.formats.records import Record
from monitor.formats.wire import dumps
from monitor.runners.cluster.chunked_store import ChunkedStore
from monitor.runners.cluster.committed_view import CommittedView
from monitor.runners.cluster.settings import Settings
from monitor.runners.cluster.topics import Topics
from monitor.runners.cluster.worker import Output, Worker, WorkerContext
from monitor.runners.documents import DocumentRecords
from monitor.runners.needs import MESSAGE_BYTES

if TYPE_CHECKING:
    from monitor.adapters.registry.schemas import Schemas

log = logging.getLogger(__name__)

_DEFAULT_REPLICAS = -1
_MIB = 1 << 20
_PAUSE_SECONDS = 0.5
_CONSUMER = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "topic.metadata.refresh.interval.ms": 10_000,
    # Each stage's records wait in one queue, behind the others'.
    "queued.max.messages.kbytes": 16 << 10,
    "queued.min.messages": 5000,
    "fetch.queue.backoff.ms": 20,
    "fetch.wait.max.ms": 100,
    # librdkafka decompresses a whole fetch at once.
    "max.partition.fetch.bytes": 128 << 10,
}
_PRODUCER = {
    "transaction.timeout.ms": 20_000,  # Readers wait this long for a worker that died in a commit.
    "message.max.bytes": MESSAGE_BYTES,
    "compression.type": "lz4",
    "retry.backoff.ms": 10,
}


class _Record(Struct, gc=False):
    """An input record from Quix, in the shape that the core reads."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class _SchemaAwaited(Exception):
    """Leaves Quix's step for a record before it stores the record's offset."""

    def __init__(self, position: TopicPartition) -> None:
        self.position = position


def _with_any_headers(topic: Any) -> Any:
    """A record with a header whose name is not UTF-8 is read as if it had no headers."""
    deserialize = topic.row_deserialize

    def forgiving(message: Any) -> Any:
        try:
            return deserialize(message)
        except (UnicodeDecodeError, SystemError):
            return deserialize(_WithoutHeaders(message))

    topic.row_deserialize = forgiving
    return topic


class _WithoutHeaders:
    """Stands in for a message of confluent-kafka."""

    def __init__(self, message: Any) -> None:
        self._message = message

    def __getattr__(self, name: str) -> Any:
        return getattr(self._message, name)

    def __len__(self) -> int:
        return len(self._message)

    def headers(self) -> None:
        return None


class Host(Application):
    """The Quix application that feeds a `Worker`, and commits its output with its state."""

    def __init__(
        self,
        context: WorkerContext,
        settings: Settings,
        committed_view: CommittedView,
        documents: DocumentRecords,
        committed: Callable[[Output], None],
        topic_ids: Callable[[], dict[str, str]],
        schemas: "Schemas | None" = None,
    ) -> None:
        config = context.config
        super().__init__(
            ConnectionConfig.from_librdkafka_dict(settings.librdkafka()),
            consumer_group=settings.group,
            processing_guarantee="exactly-once",
            auto_offset_reset="earliest",
            commit_interval=config.cluster.commit_interval,
            consumer_poll_timeout=config.cluster.commit_interval / 2,
            consumer_extra_config=_CONSUMER | settings.consumer_tuning(),
            producer_extra_config=_PRODUCER
            | settings.producer_tuning()
            | {"transactional.id": settings.new_transactional_id()},
            topic_manager=Topics(config, settings),
            state_dir=config.state_dir,
            rocksdb_options=RocksDBOptions(
                block_cache_size=128 * _MIB, write_buffer_size=16 * _MIB
            ),
            loglevel=None,
        )
        self._context = context
        self._settings = settings
        self._committed_view = committed_view
        self._committed = committed
        self._documents = documents
        self._topic_ids, self._known_ids = topic_ids, topic_ids()
        self._schemas = schemas
        self._paused: list[TopicPartition] = []
        self._resume_at = 0.0
        self._worker: Worker | None = None
        self._next_offsets: dict[Partition, int] = {}
        self._latest: tuple[str, int, int] | None = None
        self._has_read = False
        self._fault: Exception | None = None
        self._build_pipeline()
        self._commit_checkpoint = self._processing_context.commit_checkpoint
        self._processing_context.commit_checkpoint = self._commit  # type: ignore[method-assign]

    @property
    def is_recovering(self) -> bool:
        return bool(self._state_manager.recovery_required)

    def serve(self) -> None:
        """Run until stopped. After a failed rebalance, raise its error rather than Quix's.

        Such a rebalance leaves changelogs unpaused, so Quix may fail on them before we can raise.
        """
        if self._settings.connection.tokens:
            self._log_producer_in()
        try:
            self.run(collect=False)
        except Exception:
            if self._fault is None:
                raise
            raise self._fault from None

    def _log_producer_in(self) -> None:
        """A producer asks for its token only when polled, and Quix starts transactions before that."""
        wrapper = self._producer._producer
        wrapper._inner_producer = producer = Producer(wrapper._producer_config)
        producer.poll(0)
        producer.init_transactions()

    def _build_pipeline(self) -> None:
        config, settings = self._context.config, self._settings
        for name in (settings.thresholds, *config.review_topics):
            self._raw_topic(name)
        for name in config.topics:
            topic = _with_any_headers(self._raw_topic(name))
            self.dataframe(topic).update(self._take_input, metadata=True)
        for name in (settings.by_id, settings.by_model):
            self.dataframe(self._raw_topic(name)).update(self._take_message)
            changelog = TopicConfig(config.cluster.partitions, _DEFAULT_REPLICAS)
            self._state_manager.register_store(name, changelog_config=changelog)

    def _raw_topic(self, name: str) -> Any:
        return self.topic(name, value_deserializer="bytes", value_serializer="bytes")

    def _take_input(
        self, value: bytes | None, key: bytes | None, timestamp: int, headers: Any
    ) -> None:
        context = message_context()
        partition, offset = (context.topic, context.partition), context.offset
        record: Record | None = _Record(*partition, offset, timestamp, key, value, headers or [])
        if record and self._schemas:
            record = self._schemas.attach(record)
        if record is None:
            raise _SchemaAwaited(TopicPartition(*partition, offset))
        ingest = self._worker_for(*partition, offset).router.ingest
        if offset > self._next_offsets[partition] >= 0:
            ingest.totals.lost_offsets += self._lost_before(partition, offset)
        self._next_offsets[partition] = offset + 1
        ingest.take_record(record)

    def _process_message(self, dataframe_composed: Any) -> None:
        """Pause a partition whose next record lacks its schema. Polls and commits go on meanwhile."""
        if self._paused and time.monotonic() >= self._resume_at:
            self._resume()
        try:
            super()._process_message(dataframe_composed)  # type: ignore[no-untyped-call]
        except _SchemaAwaited as awaited:
            if not self._paused:
                self._resume_at = time.monotonic() + _PAUSE_SECONDS
            self._consumer.pause([awaited.position])
            self._consumer.seek(awaited.position)
            self._paused.append(awaited.position)

    def _resume(self) -> None:
        paused, self._paused = self._paused, []
        if paused:
            self._consumer.resume(paused)

    def _take_message(self, message: bytes) -> None:
        context = message_context()
        worker = self._worker_for(context.topic, context.partition, context.offset)
        take = worker.take_by_id if context.topic == self._settings.by_id else worker.take_by_model
        take(context.partition, message)

    def _lost_before(self, partition: Partition, offset: int) -> int:
        """Count the skipped offsets that retention deleted. Most gaps are only transaction markers."""
        expected = self._next_offsets[partition]
        first = min(
            offset, self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)[0]
        )
        if first > expected:
            log.error(
                "%s[%d]: offsets %d to %d were deleted before they were read; raise the topic's "
                "retention above the cluster's longest downtime",
                *partition, expected, first - 1,
            )  # fmt: skip
        return max(first - expected, 0)

    def _worker_for(self, topic: str, partition: int, offset: int) -> Worker:
        """Note the record being processed, and return the worker, creating it on first use."""
        if self._fault:
            raise self._fault
        self._latest, self._has_read = (topic, partition, offset), True
        if self._worker is None:  # Quix delivers nothing until it has recovered the state.
            by_id, by_model = (
                {
                    n: ChunkedStore(partial(self._state, name, n))
                    for t, n in self._next_offsets
                    if t == name
                }
                for name in (self._settings.by_id, self._settings.by_model)
            )
            self._worker = Worker(self._context, by_id, by_model, secrets.token_hex(4), time.time())
            self._committed_view.attach(self._worker)
        return self._worker

    def _state(self, topic: str, partition: int) -> Any:
        return self._processing_context.checkpoint.get_store_transaction(topic, partition)

    def _commit(self, force: bool = False, revoking: bool = False) -> None:
        """Replaces every Quix commit. It ignores `revoking`, as that fast path may abort silently."""
        if self._fault:
            raise self._fault
        checkpoint, worker = self._processing_context.checkpoint, self._worker
        if not force and not checkpoint.expired():
            return
        if worker is None or self._latest is None:
            self._commit_checkpoint(force=True)
            self._committed_view.committed(None)
            self._rewind_new_topics()
            return
        output = worker.store(time.time())
        self._produce(output)
        # Kafka fences a worker that has lost its partitions only as it commits offsets. So a commit
        # caused by timers alone commits the last offset again.
        if not self._has_read and (output.by_model or not checkpoint.empty()):
            checkpoint.store_offset(*self._latest)
        self._commit_checkpoint(force=True)
        self._has_read = False
        worker.router.ingest.now = time.time()
        self._committed_view.committed(worker)
        self._committed(output)
        self._rewind_new_topics()

    def _rewind_new_topics(self) -> None:
        """Read from its start an input that was deleted and made again. Repeats are known by their ids.

        It must follow a commit, since Quix refuses a lower offset within one.
        """
        ids = self._topic_ids()
        for topic in [
            each for each, known in self._known_ids.items() if ids.get(each, known) != known
        ]:
            log.error(MADE_AGAIN, topic)
            for place in [each for each in self._next_offsets if each[0] == topic]:
                self._next_offsets[place] = OFFSET_BEGINNING
                self._consumer.seek(TopicPartition(*place, OFFSET_BEGINNING))
        self._known_ids |= ids

    def _produce(self, output: Output) -> None:
        produce, settings = self._producer.produce, self._settings
        for topic, messages in (
            (settings.by_id, output.by_id),
            (settings.by_model, output.by_model),
        ):
            for partition, message in messages:
                produce(topic, message, partition=partition)
        for model, document in output.documents.items():
            for key, value in self._documents.of(model, document):
                produce(settings.thresholds, value, key=key)
        for pick in output.picks:
            produce(pick.topic, dumps(pick.event), key=pick.key)

    @contextmanager
    def _rebalancing(self) -> Iterator[None]:
        """librdkafka's callbacks must not raise, so an error waits for the loop's next step."""
        try:
            yield
        except Exception as error:
            self._fault = self._fault or error
            self.stop(fail=True)

    def _on_assign(self, consumer: Any, topic_partitions: list[TopicPartition]) -> None:
        with self._rebalancing():
            topics = self._topic_manager.non_changelog_topics
            ours = [each for each in topic_partitions if each.topic in topics]
            committed = self._consumer.committed(ours, timeout=30) if ours else []
            self._next_offsets = {(each.topic, each.partition): each.offset for each in committed}
            for each in committed:
                if each.error:
                    raise BrokerError(f"cannot read the group's offsets: {each.error.str()}")
                if each.topic in (self._settings.by_id, self._settings.by_model):
                    self._refuse_lost_messages(each)
            super()._on_assign(consumer, topic_partitions)
            self._committed_view.partitions = frozenset(self._next_offsets)
            shards = sorted(n for topic, n in self._next_offsets if topic == self._settings.by_id)
            log.info("holding partitions %s", shards)

    def _refuse_lost_messages(self, committed: TopicPartition) -> None:
        """Fail if retention deleted unread messages. Quix would drop the partition's state and go on."""
        if 0 <= committed.offset < self._consumer.get_watermark_offsets(committed, timeout=30)[0]:
            raise Failure(
                f"the cluster was down for longer than the retention of {committed.topic}, so what was "
                "between its stages may be lost. The state is untouched: to go on, stop all workers and "
                f"reset the group {self._settings.group} to the earliest offsets of that topic"
            )

    def _on_revoke(self, consumer: Any, topic_partitions: list[TopicPartition]) -> None:
        with self._rebalancing():
            self._resume()  # A pause must not outlive the assignment.
            super()._on_revoke(consumer, topic_partitions)
        self._committed_view.detach(None if self._failed else self._worker)
        self._worker = self._latest = None

    def _on_lost(self, consumer: Any, topic_partitions: list[TopicPartition]) -> None:
        with self._rebalancing():
            super()._on_lost(consumer, topic_partitions)
            # Quix would keep the open checkpoint, and commit it once it had joined again.
            raise BrokerError("this worker was silent for too long, and has lost its partitions")

    def _setup_signal_handlers(self) -> None:
        """Install none: the command has its own, and this is not the main thread."""
