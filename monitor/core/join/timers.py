"""A queue of (time, id) on disk, in order of arrival. It needs only `get` of its store."""

from msgspec import Struct, field

from monitor.core.packing import Changes, Readable, pack, unpack

_CHUNK = 1024


class Cursor(Struct):
    """Where a queue of timers starts and ends in the store."""

    head: int = 0
    """The number of the oldest stored chunk."""
    taken: int = 0
    """How many timers of that chunk have fired."""
    tail: int = 0


class _Chunk(Struct, array_like=True):
    """Timers that are stored as one value."""

    times: list[float] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)


class Timers:
    """All timers of a queue run equally long, so the order of arrival is the order of firing.

    A record that is out of order only delays those behind it; nothing fires early.
    """

    def __init__(self, store: Readable, prefix: bytes, cursor: Cursor) -> None:
        self._store = store
        self._prefix = prefix
        self._cursor = cursor
        self._open = _Chunk()
        self._head: _Chunk | None = None
        self._changes: Changes = {}

    def push(self, time: float, event_id: str) -> None:
        chunk = self._open
        chunk.times.append(time)
        chunk.ids.append(event_id)
        if len(chunk.ids) >= _CHUNK:
            self._seal()

    def pop_before(self, time: float) -> tuple[float, str] | None:
        cursor = self._cursor
        if cursor.head == cursor.tail:
            if not self._open.ids or self._open.times[0] >= time:
                return None
            self._seal()
        if self._head is None:
            key = self._key(cursor.head)
            self._head = unpack(self._changes.get(key) or self._store.get(key) or b"", _Chunk)
        chunk, at = self._head, cursor.taken
        if chunk.times[at] >= time:
            return None
        cursor.taken += 1
        if cursor.taken == len(chunk.ids):
            self._changes[self._key(cursor.head)] = self._head = None
            cursor.head += 1
            cursor.taken = 0
        return chunk.times[at], chunk.ids[at]

    def drain_changes(self) -> Changes:
        if self._open.ids:
            self._seal()
        changes, self._changes = self._changes, {}
        return changes

    def _seal(self) -> None:
        self._changes[self._key(self._cursor.tail)] = pack(self._open)
        self._cursor.tail += 1
        self._open = _Chunk()

    def _key(self, number: int) -> bytes:
        return self._prefix + number.to_bytes(8)
