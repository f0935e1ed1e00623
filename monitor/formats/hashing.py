"""Pseudo-random numbers derived from an event's id, so that every reader gets the same ones."""

import struct
from hashlib import sha256

_words = struct.Struct(">QQQ").unpack_from


def uniform(event_id: str) -> float:
    """The top 53 bits of SHA-256 of the id, over 2^53. Serving computes this too."""
    word: int = _words(sha256(event_id.encode()).digest())[0]
    return (word >> 11) / 2**53


def tiebreak(event_id: str) -> float:
    """A second draw, independent of `uniform`, which randomised scores already contain."""
    word: int = _words(sha256(event_id.encode()).digest())[1]
    return (word >> 11) / 2**53


def review_draw(event_id: str) -> float:
    """A third draw, which picks reviews. Ties among the picked must still break at random."""
    word: int = _words(sha256(event_id.encode()).digest())[2]
    return (word >> 11) / 2**53
