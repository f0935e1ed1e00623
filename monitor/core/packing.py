"""How state is stored: MessagePack of typed structs, never pickle."""

from typing import Any, Protocol, TypeVar

import msgspec

T = TypeVar("T")

Changes = dict[bytes, bytes | None]
"""Values to write together; None deletes."""


class Readable(Protocol):
    """All that the core asks of a store. It hands its writes back as `Changes`."""

    def get(self, key: bytes, /) -> bytes | None: ...


class Writable(Readable, Protocol):
    """A store that takes a set of changes as one atomic write."""

    def write(self, changes: Changes, /) -> None: ...


pack = msgspec.msgpack.Encoder(enc_hook=lambda part: part.snapshot()).encode


def unpack(packed: bytes, shape: type[T]) -> T:
    return msgspec.msgpack.decode(packed, type=shape, dec_hook=_restore)


def _restore(shape: Any, snapshot: bytes) -> Any:
    return shape.restore(snapshot)
