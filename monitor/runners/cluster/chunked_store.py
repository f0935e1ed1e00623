"""Adapts Quix's state to the core's store interface.

Each value becomes one changelog record, so large values are split into chunks.
"""

from collections.abc import Callable
from typing import Protocol

from monitor.core.packing import Changes

CHUNK_BYTES = 512 << 10

_WHOLE, _SPLIT = b"w", b"s"


class Transaction(Protocol):
    """The methods that we use of a Quix state transaction."""

    def get_bytes(self, key: bytes, prefix: bytes) -> bytes | None: ...

    def set_bytes(self, key: bytes, value: bytes, prefix: bytes) -> object: ...

    def delete(self, key: bytes, prefix: bytes) -> object: ...


class ChunkedStore:
    """A key-value store that splits values over `CHUNK_BYTES` across several keys."""

    def __init__(self, current: Callable[[], Transaction]) -> None:
        self._current = current
        # Chunk counts, for deleting leftover chunks. The core reads a key before overwriting it.
        self._chunks: dict[bytes, int] = {}

    def get(self, key: bytes, /) -> bytes | None:
        state = self._current()
        stored = state.get_bytes(key, b"")
        if stored is None or stored.startswith(_WHOLE):
            return stored and stored[1:]
        self._chunks[key] = count = int(stored[1:])
        return b"".join(state.get_bytes(key, _prefix(number)) or b"" for number in range(count))

    def write(self, changes: Changes, /) -> None:
        state = self._current()
        for key, value in changes.items():
            before, count = self._chunks.pop(key, 0), 0
            if value is None:
                state.delete(key, b"")
            elif len(value) <= CHUNK_BYTES:
                state.set_bytes(key, _WHOLE + value, b"")
            else:
                self._chunks[key] = count = -(-len(value) // CHUNK_BYTES)
                state.set_bytes(key, _SPLIT + b"%d" % count, b"")
                for number in range(count):
                    chunk = value[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]
                    state.set_bytes(key, chunk, _prefix(number))
            for number in range(count, before):
                state.delete(key, _prefix(number))


def _prefix(number: int) -> bytes:
    return b"piece %d" % number
