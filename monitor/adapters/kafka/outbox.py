"""Sends to Kafka from a bounded queue, on a thread of its own, so that no caller ever waits."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import count, islice
from typing import Any, NamedTuple

from kafka.errors import (
    InvalidRecordError,
    InvalidTimestampError,
    InvalidTopicError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
    TopicAuthorizationFailedError,
)

from monitor.adapters.kafka.broker import broker_errors, describe_topics
from monitor.adapters.kafka.connect import BrokerError, Connection
from monitor.adapters.kafka.private import last_failure
from monitor.adapters.kafka.topics import WantedTopic, create_missing
from monitor.adapters.logs import ProblemLog
from monitor.formats.errors import printable

log = logging.getLogger(__name__)

_SEND_AT_ONCE = 2000
_RETRY_SECONDS = 1.0
_ACK_SECONDS = 10.0
_LOOK_AGAIN_SECONDS = 2.0
_REFUSALS = (
    InvalidRecordError,
    InvalidTimestampError,
    InvalidTopicError,
    TopicAuthorizationFailedError,
)


class Message(NamedTuple):
    """A record to send to Kafka."""

    topic: str
    key: bytes | None
    value: bytes
    headers: tuple[tuple[str, bytes], ...] = ()
    time: float | None = None
    """When it happened, which may be long before it can be sent."""
    on_done: Callable[[str | None], None] | None = None
    """Called on the outbox's thread: with None once Kafka has it, or with why Kafka refused it."""


class Outbox:
    """A bounded send queue. A message stays until Kafka acknowledges it or finds it too large.

    With `drops_refused`, any other that Kafka will not take is dropped too, so that the rest go on.
    """

    def __init__(
        self,
        connection: Connection,
        create: Sequence[WantedTopic] = (),
        max_messages: int = 10_000,
        max_bytes: int = 64 << 20,
        drops_refused: bool = False,
    ) -> None:
        self._connection = connection
        self._most_event_bytes = connection.most_event_bytes
        self._create = create
        self._max_messages = max_messages
        self._max_bytes = max_bytes
        self._queue: OrderedDict[Hashable, Message] = OrderedDict()
        self._bytes = 0
        self._numbers = count()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._producer: Any = None
        self._drops_refused = drops_refused
        self._singly = 0
        """How many messages to send one by one, to find which of them Kafka refused."""
        self._missing_at: dict[str, float] = {}
        """The topics that were found missing, and when."""
        self._refusals = ProblemLog(log)
        self._unqueued = ProblemLog(log)
        self.problems = ProblemLog(log)
        self.is_away = False
        """Whether the last try failed, and Kafka has not been reached since."""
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
            self._add(message, replaces)
        return True

    def put_all(self, messages: Sequence[Message]) -> bool:
        """Queue all of these events or none. If none, each is counted, and the cause is logged."""
        with self._changed:
            if (why := self._why_not(messages)) is None:
                for message in messages:
                    self._add(message)
                return True
            self.dropped += len(messages)
        self._unqueued.report(f"{why}; it is dropped, and more are counted")
        return False

    def restore(self, messages: Sequence[Message]) -> None:
        """Queue what an earlier process took on, even if the bounds are lower now."""
        with self._changed:
            for message in messages:
                self._add(message)

    def count_dropped(self, count: int) -> None:
        with self._changed:
            self.dropped += count

    def send(self, topic: str, value: bytes, at: float) -> bool:
        return self.put_all([Message(topic, None, value, time=at)])

    def why_too_large(self, value: bytes) -> str | None:
        if len(value) <= self._most_event_bytes:
            return None
        return (
            f"an event of {len(value):,} bytes is over the {self._most_event_bytes:,} that can be "
            "delivered; leave out fields that the monitor does not read"
        )

    def use(self, connection: Connection) -> None:
        """Send what is put from now on with other settings."""
        self._connection = connection

    def flush(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, seconds)

    def close(self, seconds: float) -> int:
        """Returns how many messages Kafka had not acknowledged."""
        self.flush(seconds)
        with self._changed:
            self._closed.set()
            self.dropped += (unsent := len(self._queue))
            self._queue.clear()
            self._changed.notify_all()
        self._thread.join(0.5)
        return unsent

    def _add(self, message: Message, slot: Hashable = None) -> None:
        self._queue[next(self._numbers) if slot is None else slot] = message
        self._bytes += len(message.value)
        self._changed.notify_all()

    def _why_not(self, messages: Sequence[Message]) -> str | None:
        size = 0
        for message in messages:
            if why := self.why_too_large(message.value):
                return why
            size += len(message.value)
        if self._closed.is_set():
            return "an event came after the queue for Kafka was closed"
        if (
            len(self._queue) + len(messages) > self._max_messages
            or self._bytes + size > self._max_bytes
        ):
            return f"an event does not fit in the queue for Kafka, which holds {len(self._queue):,}"
        return None

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                if self._producer is None:
                    self._create_topics()
                    connection = self._connection
                    self._producer = connection.producer(auto_creates=not self._create)
                    self.is_away = False
                messages = self._next_messages()
                if connection is self._connection:
                    self._send(messages)
                else:
                    self._disconnect()
            except BrokerError as error:
                self.failures += 1
                self.is_away = True
                self.problems.report(f"{error}; retrying")
                self._disconnect()
                self._closed.wait(_RETRY_SECONDS)
        self._disconnect()

    def _next_messages(self) -> list[tuple[Hashable, Message]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed.is_set())
            count, self._singly = 1 if self._singly else _SEND_AT_ONCE, max(self._singly - 1, 0)
            return list(islice(self._queue.items(), count))

    def _send(self, messages: list[tuple[Hashable, Message]]) -> None:
        """Every send is settled before an error is raised, so that none is repeated needlessly."""
        sends, errors, failures = [], [], self.failures
        is_alone = len(messages) == 1
        for slot, message in messages:
            try:
                if self._is_missing(message.topic):
                    self._drop(slot, message, f"the topic {message.topic} does not exist")
                else:
                    sends.append((slot, message, self._start_sending(message)))
            except Exception as error:
                if isinstance(error, KafkaTimeoutError) and self._is_missing(
                    message.topic, ask=True
                ):
                    continue
                if not self._drop_if_refused(slot, message, error, is_alone):
                    errors.append((message, error))
                    break
        deadline = time.monotonic() + max(_ACK_SECONDS, self._connection.request_seconds)
        for slot, message, future in sends:
            try:  # `flush` returns normally after a failed send.
                future.get(max(deadline - time.monotonic(), 0.001))
            except Exception as error:
                if not self._drop_if_refused(slot, message, error, is_alone):
                    errors.append((message, error))
            else:
                self.sent += 1
                self._dequeue(slot, message)
                self.problems.clear("sending to Kafka again")
        if self.failures > failures:
            if errors or last_failure(self._producer):  # What else it held goes again.
                self._disconnect()
        elif any(self._why_refused(message, error) for message, error in errors):
            self._singly = len(errors)
            self._disconnect()
        elif errors:
            with broker_errors(f"send to the topic {errors[0][0].topic}"):
                raise errors[0][1]

    def _start_sending(self, message: Message) -> Any:
        return self._producer.send(
            message.topic,
            key=message.key,
            value=message.value,
            headers=list(message.headers),
            timestamp_ms=message.time and int(message.time * 1000),
        )

    def _is_missing(self, topic: str, ask: bool = False) -> bool:
        """A send to a missing topic times out just as one to a missing broker does, so ask which it is."""
        found_at = self._missing_at.get(topic)
        is_due = found_at is not None and time.monotonic() - found_at > _LOOK_AGAIN_SECONDS
        if self._drops_refused and (ask or is_due):
            self._missing_at.pop(topic, None)
            with suppress(BrokerError), self._connection.admin() as admin:
                if not describe_topics(admin, [topic]):
                    self._missing_at[topic] = time.monotonic()
        return topic in self._missing_at

    def _drop_if_refused(
        self, slot: Hashable, message: Message, error: Exception, is_alone: bool
    ) -> bool:
        is_its_own = (
            is_alone or message.topic in error.args or error is not last_failure(self._producer)
        )
        if is_its_own and (why := self._why_refused(message, error)):
            self._drop(slot, message, why)
            return True
        return False

    def _why_refused(self, message: Message, error: Exception) -> str | None:
        if isinstance(error, MessageSizeTooLargeError):
            return (
                f"a message of {len(message.value):,} bytes is too large for the topic {message.topic}; "
                "raise its max.message.bytes, and max_request_size in the client's settings"
            )
        if self._drops_refused and isinstance(error, _REFUSALS):
            return f"the topic {message.topic} refused a message: {printable(str(error)[:300])}"
        return None

    def _drop(self, slot: Hashable, message: Message, why: str) -> None:
        self._refusals.report(f"{why}; it is dropped, and more of its kind are counted")
        self.count_dropped(1)
        self.failures += 1
        self._dequeue(slot, message, why)

    def _dequeue(self, slot: Hashable, message: Message, why_not: str | None = None) -> None:
        """Remove a finished message, unless a newer one has taken its slot."""
        if message.on_done is not None:
            message.on_done(why_not)
        with self._changed:
            if self._queue.get(slot) is message:
                self._remove(slot)
            if not self._queue:
                self._changed.notify_all()

    def _remove(self, slot: Hashable) -> None:
        if (message := self._queue.pop(slot, None)) is not None:
            self._bytes -= len(message.value)

    def _create_topics(self) -> None:
        if self._create:
            with self._connection.admin() as admin:
                create_missing(admin, self._create)

    def _disconnect(self) -> None:
        if self._producer is not None:
            with suppress(Exception):
                self._producer.close(timeout=0)
        self._producer = None
