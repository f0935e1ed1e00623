"""Every use of kafka-python's private names. A test fails when a release moves one."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import lz4.frame
import zstandard
from kafka.errors import CorruptRecordError, KafkaConnectionError, SaslAuthenticationFailedError
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from monitor.formats import limits

# Snappy is left to the library, since it expands little.
_DECOMPRESSORS: dict[int, Callable[[BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda raw: zstandard.ZstdDecompressor().stream_reader(
        raw, read_across_frames=True
    ),
}


def cancel_exit_handler(producer: Any) -> None:
    """Remove the library's exit handler, which would close before we flush, and run in forks."""
    producer._unregister_cleanup()


def last_failure(producer: Any) -> Exception | None:
    """An idempotent producer fails all that it holds with the error of the one refused batch."""
    manager = producer._transaction_manager
    return manager.last_error if manager else None


def send_request(admin: Any, request: Any) -> Any:
    """Send any broker a request for which the admin client has no method."""
    return admin._manager.run(admin._manager.send, request)


def limit_polls(consumer: Any, budget: Callable[[], int]) -> None:
    """End a poll once one partition has given `budget()` bytes. The library counts compressed ones."""
    memory_records.DefaultRecordBatch = _CarefulBatch
    append = consumer._fetcher._append

    def append_within_budget(drained: Any, part: Any, most: int, update_offsets: bool) -> int:
        if not part:
            return 0
        records, stop = part.record_iterator, part.bytes_read + budget()

        def until_spent() -> Iterator[Any]:
            for record in records:
                yield record
                if part.bytes_read >= stop:
                    return

        part.record_iterator = until_spent()
        try:
            count: int = append(drained, part, most, update_offsets)
        finally:
            if part:
                part.record_iterator = records
        return most if part.bytes_read >= stop else count

    consumer._fetcher._append = append_within_budget


class _AnyText(bytearray):
    """A buffer whose slices decode whatever they hold."""

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _AnyText(found) if isinstance(at, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return super().decode(encoding, "backslashreplace")


class _CarefulBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Reads a header whose name is not UTF-8, and decompresses no more than `BATCH_BYTES`."""

    _decompressed: bool
    _buffer: bytearray
    _pos: int

    def __iter__(self) -> Iterator[Any]:
        if not self._decompressed and (opener := _DECOMPRESSORS.get(self.compression_type)):
            with opener(BytesIO(memoryview(self._buffer)[self._pos :])) as stream:
                plain = bytearray()
                while len(plain) <= limits.BATCH_BYTES and (chunk := stream.read(1 << 20)):
                    plain += chunk
            if len(plain) > limits.BATCH_BYTES:
                return self._too_large()
            self._buffer, self._pos, self._decompressed = plain, 0, True
        self._maybe_uncompress()
        return self._records()

    def _records(self) -> Iterator[Any]:
        while True:
            try:
                yield from iter(self.__next__, None)
                return
            except CorruptRecordError:  # The position has not moved.
                if isinstance(self._buffer, _AnyText):
                    raise
                self._buffer = _AnyText(self._buffer)

    def _too_large(self) -> Iterator[Any]:
        """Stand-ins for its records, with a value that is refused for its size."""
        value = b"a batch too large to decompress".ljust(limits.RECORD_BYTES + 1)
        last = self.base_offset + self.last_offset_delta
        for offset in range(last - self._num_records + 1, last + 1):
            yield DefaultRecord(0, offset, self.max_timestamp, 0, None, value, [])


class ConnectionAttempt:
    """Watches a client connect, to learn why it failed and to stop its I/O thread.

    A constructor that fails says only that it timed out, and leaves that thread running.
    """

    def __init__(self, network_class: Any, auto_creates: bool = False) -> None:
        self._auto_creates = auto_creates
        self._network_class = network_class
        self._network: Any = None
        self._cause: Exception | None = None
        self._is_logging_in = False

    def network(self, **config: Any) -> Any:
        """Build the client's network layer with our hooks in it. Pass this as `kafka_client`."""
        self._network = self._network_class(**config)
        manager = self._network._manager
        # The library takes `allow_auto_create_topics`, but never hands it on to here.
        manager.cluster.config["allow_auto_create_topics"] = self._auto_creates
        connect = manager._connect

        def watched(node: Any, connection: Any, **options: Any) -> Any:
            log_in = connection._sasl_authenticate

            async def watched_log_in(*arguments: Any, **named: Any) -> None:
                self._is_logging_in = True
                await log_in(*arguments, **named)
                self._is_logging_in = False

            connection._sasl_authenticate = watched_log_in
            connection.init_future.add_errback(self._failed)
            return connect(node, connection, **options)

        manager._connect = watched
        return self._network

    def abandon(self) -> Exception | None:
        """Stop the I/O thread, and return the first connection error, if there was one."""
        cause = self._cause
        with suppress(Exception):
            self._network.close()
        return cause

    def _failed(self, error: Exception) -> None:
        # The broker refuses a login and disconnects, and the library reports only the disconnect.
        if self._is_logging_in and isinstance(error, KafkaConnectionError):
            error = SaslAuthenticationFailedError()
        self._cause = self._cause or error
