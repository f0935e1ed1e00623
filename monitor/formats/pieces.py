"""A thresholds document that is too large for one Kafka record, as several."""

import zlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from monitor.formats import limits

_PIECE_BYTES = 600_000  # As base64, it fits a broker's default limit.
_MOST_PIECES = limits.THRESHOLDS_BYTES // _PIECE_BYTES + 2
_SEPARATOR = b"\0"


class _Piece(Struct):
    """A run of the bytes of a document, compressed by zlib."""

    piece_of: str
    checksum: int
    """Of the whole, which tells its pieces from those of another revision."""
    index: Annotated[int, Meta(ge=0, lt=_MOST_PIECES)]
    count: Annotated[int, Meta(ge=1, le=_MOST_PIECES)]
    data: bytes


def split(model: str, document: bytes) -> list[tuple[bytes, bytes]]:
    """Keys and values. Each piece has a key of its own, so that compaction keeps them all."""
    packed = zlib.compress(document, 1)
    runs = [packed[at : at + _PIECE_BYTES] for at in range(0, len(packed), _PIECE_BYTES)]
    checksum = zlib.crc32(packed)
    return [
        (
            model.encode() + _SEPARATOR + b"%d" % index,
            msgspec.json.encode(_Piece(model, checksum, index, len(runs), run)),
        )
        for index, run in enumerate(runs)
    ]


class Assembler:
    """Takes a topic's records in order. It holds the pieces of one document for each model."""

    def __init__(self) -> None:
        self._partial: dict[str, tuple[int, dict[int, bytes]]] = {}

    def take(self, key: bytes | None, value: bytes) -> bytes | None:
        """The document that this record is, or completes. Raises `ValueError`."""
        if _SEPARATOR not in (key or b""):
            return value
        piece = msgspec.json.decode(value, type=_Piece)
        checksum, runs = self._partial.pop(piece.piece_of, (None, {}))
        runs = (runs if checksum == piece.checksum else {}) | {piece.index: piece.data}
        if len(runs) < piece.count:
            if len(self._partial) < limits.MODELS:
                self._partial[piece.piece_of] = piece.checksum, runs
            return None
        try:
            packed = b"".join(runs[index] for index in sorted(runs))
            return zlib.decompressobj().decompress(packed, limits.THRESHOLDS_BYTES + 1)
        except zlib.error as error:
            raise ValueError(f"its pieces do not fit together: {error}") from None
