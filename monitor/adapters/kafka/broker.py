"""The Kafka operations that readers need: a protocol, and its kafka-python implementation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import NoError, UnknownTopicOrPartitionError, for_code

from monitor.adapters.kafka.connect import BrokerError, Connection
from monitor.adapters.kafka.private import limit_polls, set_fetch_wait
from monitor.formats.records import Record

Partition = tuple[str, int]

_OFFSETS_TIMEOUT_MS = 5000
# Both are of decompressed records. A reader holds at most one poll of each partition.
_POLL_BYTES = 4 << 20
_BUFFERED_BYTES = 32 << 20
# Empty fetches are most of an idle reader's cost. A record still ends a fetch's wait at once.
_EMPTY_POLLS_WHEN_IDLE = 10
_IDLE_FETCH_MS = 3000


class TopicInfo(NamedTuple):
    """A topic's id, its partition count, and the partitions that cannot be read just now."""

    id: str
    """Changes when a topic is deleted and made again. Empty before Kafka 2.8."""
    partitions: int
    leaderless: frozenset[int] = frozenset()


class Broker(Protocol):
    """A connection for reading topics and offsets. Every method may raise `BrokerError`."""

    def describe(self, topics: Sequence[str]) -> dict[str, TopicInfo]:
        """Those of the topics that exist."""

    def first_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """As far as they can be read, which is only up to a transaction that is still open."""

    def written_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """As far as they have been written."""

    def offsets_at(self, partitions: Collection[Partition], time: float) -> dict[Partition, int]:
        """The first offset at or after `time`. Partitions with no such record are left out."""

    def assign(self, positions: Mapping[Partition, int]) -> None: ...

    def poll(
        self, paused: Collection[Partition], seconds: float
    ) -> Mapping[Partition, list[Record]]: ...

    def position(self, partition: Partition) -> int | None: ...

    def commit(self, group: str, positions: Mapping[Partition, int]) -> None: ...

    def close(self) -> None: ...


@contextmanager
def broker_errors(doing: str) -> Iterator[None]:
    """Turn any exception into `BrokerError`: kafka-python raises codecs' errors and others too."""
    try:
        yield
    except BrokerError:
        raise
    except Exception as error:
        name = type(error).__name__
        raise BrokerError(
            f"cannot {doing}: {error if name in str(error) else f'{name}: {error}'}"
        ) from None


def describe_topics(admin: object, topics: Sequence[str]) -> dict[str, TopicInfo]:
    found = {}
    with broker_errors("describe topics"):
        for topic in admin.describe_topics(list(topics)):  # type: ignore[attr-defined]
            error = for_code(topic["error_code"])
            if error is NoError:
                parts = topic["partitions"]
                leaderless = frozenset(p["partition_index"] for p in parts if p["leader_id"] < 0)
                found[topic["name"]] = TopicInfo(
                    str(topic.get("topic_id") or ""), len(parts), leaderless
                )
            elif error is not UnknownTopicOrPartitionError:
                raise BrokerError(f"cannot use the topic `{topic['name']}`: {error.__name__}")
    return found


def readable(topics: Mapping[str, TopicInfo]) -> list[Partition]:
    return [
        (topic, number)
        for topic, info in topics.items()
        for number in range(info.partitions)
        if number not in info.leaderless
    ]


def without_leader(topics: Mapping[str, TopicInfo]) -> list[str]:
    return [f"{topic}[{n}]" for topic, info in topics.items() for n in sorted(info.leaderless)]


class KafkaBroker:
    """A `Broker` made of a kafka-python consumer and admin client."""

    def __init__(self, connection: Connection) -> None:
        self._admin = connection.admin()
        try:
            self._consumer = connection.consumer()
        except BrokerError:
            self._admin.close()
            raise
        self._paused: set[Partition] = set()
        self._budget = _POLL_BYTES
        limit_polls(self._consumer, lambda: self._budget)
        self._empty_polls = 0
        settings = self._consumer.config
        usual = settings["fetch_max_wait_ms"]
        self._fetch_waits = (
            usual,
            max(usual, min(_IDLE_FETCH_MS, settings["request_timeout_ms"] // 3)),
        )

    def describe(self, topics: Sequence[str]) -> dict[str, TopicInfo]:
        return describe_topics(self._admin, topics)

    def first_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        with broker_errors("read offsets"):
            return dict(self._consumer.beginning_offsets(_named(partitions), _OFFSETS_TIMEOUT_MS))

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        with broker_errors("read offsets"):
            return dict(self._consumer.end_offsets(_named(partitions), _OFFSETS_TIMEOUT_MS))

    def written_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        with broker_errors("read offsets"):
            latest = dict.fromkeys(_named(partitions), OffsetSpec.LATEST)
            found = self._admin.list_partition_offsets(latest, timeout_ms=_OFFSETS_TIMEOUT_MS)
        return {partition: at.offset for partition, at in found.items()}

    def offsets_at(self, partitions: Collection[Partition], time: float) -> dict[Partition, int]:
        with broker_errors("read offsets"):
            times = dict.fromkeys(_named(partitions), int(time * 1000))
            found = self._consumer.offsets_for_times(times, _OFFSETS_TIMEOUT_MS)
        return {partition: at.offset for partition, at in found.items() if at is not None}

    def assign(self, positions: Mapping[Partition, int]) -> None:
        self._budget = min(max(_BUFFERED_BYTES // max(len(positions), 1), 1 << 18), _POLL_BYTES)
        with broker_errors("assign partitions"):
            self._consumer.assign(_named(positions))
            for partition, offset in positions.items():
                self._consumer.seek(TopicPartition(*partition), offset)

    def poll(
        self, paused: Collection[Partition], seconds: float
    ) -> Mapping[Partition, list[Record]]:
        with broker_errors("read records"):
            wanted = set(paused)
            self._consumer.pause(*_named(wanted - self._paused))
            self._consumer.resume(*_named(self._paused - wanted))
            self._paused = wanted
            records: Mapping[Partition, list[Record]] = self._consumer.poll(seconds * 1000)
        self._empty_polls = 0 if records or paused else self._empty_polls + 1
        set_fetch_wait(
            self._consumer, self._fetch_waits[self._empty_polls >= _EMPTY_POLLS_WHEN_IDLE]
        )
        return records

    def position(self, partition: Partition) -> int | None:
        with broker_errors("read a position"):
            offset: int | None = self._consumer.position(TopicPartition(*partition), 100)
        return offset

    def commit(self, group: str, positions: Mapping[Partition, int]) -> None:
        offsets = {TopicPartition(*p): OffsetAndMetadata(at, "", -1) for p, at in positions.items()}
        with broker_errors("commit offsets"):
            for error in self._admin.alter_group_offsets(group, offsets).values():
                if error is not NoError:
                    raise error()

    def committed(self, group: str) -> dict[Partition, int]:
        with broker_errors("read the group's offsets"):
            offsets = self._admin.list_group_offsets(group)[group]
        return {partition: at.offset for partition, at in offsets.items()}

    def close(self) -> None:
        with suppress(Exception):
            self._consumer.close(autocommit=False, timeout_ms=1000)
        with suppress(Exception):
            self._admin.close()


def _named(partitions: Collection[Partition]) -> list[TopicPartition]:
    return [TopicPartition(*partition) for partition in partitions]
