"""Sends to Kafka from a bounded queue, on a thread of its own, so that no caller ever waits."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from kafka.errors import MessageSizeTooLargeError, TopicAlreadyExistsError

from monitor.adapters.kafka.broker import broker_errors, describe_topics
from monitor.adapters.kafka.connect import BrokerError, Connection
from monitor.adapters.logs import ProblemLog

log = logging.getLogger(__name__)

_SEND_AT_ONCE = 2000
_RETRY_SECONDS = 1.0
_ACK_SECONDS = 10.0


class Message(NamedTuple):
    """A record to send to Kafka."""

    topic: str
    key: bytes | None
    value: bytes
    headers: tuple[tuple[str, bytes], ...] = ()
    time: float | None = None
    """When it happened, which may be long before it can be sent."""


class Outbox:
    """A bounded send queue. A message stays until Kafka acknowledges it or finds it too large."""

    def __init__(
        self,
        connection: Connection,
        create: Mapping[str, Mapping[str, str]] | None = None,
        max_messages: int = 10_000,
        max_bytes: int = 64 << 20,
    ) -> None:
        self._connection = connection
        self._create = create or {}
        self._max_messages = max_messages
        self._max_bytes = max_bytes
        self._queue: OrderedDict[Hashable, Message] = OrderedDict()
        self._bytes = 0
        self._numbers = count()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._producer: Any = None
        self.problems = ProblemLog(log)
        self.sent = self.dropped = self.failures = 0
        self._thread = threading.Thread(target=self._run, name="conformal-outbox", daemon=True)
        self._thread.start()

    def put(self, message: Message, replaces: Hashable = None) -> bool:
        """Queue a message in place of any with the same `replaces`. Returns False if it was dropped."""
        with self._changed:
            self._remove(replaces)
            full = (
                len(self._queue) >= self._max_messages
                or self._bytes + len(message.value) > self._max_bytes
            )
            if full or self._closed.is_set():
                self.dropped += 1
                return False
            self._queue[next(self._numbers) if replaces is None else replaces] = message
            self._bytes += len(message.value)
            self._changed.notify_all()
        return True

    def send(self, topic: str, value: bytes, time: float) -> bool:
        return self.put(Message(topic, None, value, time=time))

    def flush(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, seconds)

    def close(self, seconds: float) -> None:
        self.flush(seconds)
        with self._changed:
            self._closed.set()
            self.dropped += len(self._queue)
            self._queue.clear()
            self._changed.notify_all()
        self._thread.join(0.5)

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                if self._producer is None:
                    self._create_topics()
                    self._producer = self._connection.producer()
                self._send(self._next_messages())
            except BrokerError as error:
                self.failures += 1
                self.problems.report(f"{error}; retrying")
                self._disconnect()
                self._closed.wait(_RETRY_SECONDS)
        self._disconnect()

    def _next_messages(self) -> list[tuple[Hashable, Message]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed.is_set())
            return [
                item for item, _ in zip(self._queue.items(), range(_SEND_AT_ONCE), strict=False)
            ]

    def _send(self, messages: list[tuple[Hashable, Message]]) -> None:
        sends = []
        for slot, message in messages:
            with broker_errors(f"send to the topic {message.topic}"):
                try:
                    future = self._producer.send(
                        message.topic,
                        key=message.key,
                        value=message.value,
                        headers=list(message.headers),
                        timestamp_ms=message.time and int(message.time * 1000),
                    )
                except MessageSizeTooLargeError:
                    self._drop_oversized(slot, message)
                else:
                    sends.append((slot, message, future))
        for slot, message, future in sends:
            with broker_errors(f"send to the topic {message.topic}"):
                try:
                    future.get(_ACK_SECONDS)  # `flush` returns normally after a failed send.
                except MessageSizeTooLargeError:
                    self._drop_oversized(slot, message)
                else:
                    self.sent += 1
                    self._dequeue(slot, message)
                    self.problems.clear("sending to Kafka again")

    def _drop_oversized(self, slot: Hashable, message: Message) -> None:
        self.problems.report(
            f"a message of {len(message.value):,} bytes is too large for the topic {message.topic}; "
            "raise its max.message.bytes, and max_request_size in the client's settings"
        )
        with self._changed:
            self.dropped += 1
        self.failures += 1
        self._dequeue(slot, message)

    def _dequeue(self, slot: Hashable, message: Message) -> None:
        """Remove a finished message, unless a newer one has taken its slot."""
        with self._changed:
            if self._queue.get(slot) is message:
                self._remove(slot)
            if not self._queue:
                self._changed.notify_all()

    def _remove(self, slot: Hashable) -> None:
        if (message := self._queue.pop(slot, None)) is not None:
            self._bytes -= len(message.value)

    def _create_topics(self) -> None:
        if not self._create:
            return
        with self._connection.admin() as admin:
            for topic in self._create.keys() - describe_topics(admin, list(self._create)).keys():
                with broker_errors(f"create the topic {topic}"), suppress(TopicAlreadyExistsError):
                    admin.create_topics(
                        {topic: {"num_partitions": 1, "configs": self._create[topic]}}
                    )
                    log.info("created the topic %s", topic)

    def _disconnect(self) -> None:
        if self._producer is not None:
            with suppress(Exception):
                self._producer.close(timeout=0)
        self._producer = None
