"""Pseudo-random numbers derived from an event's id, so that every reader gets the same ones."""

import struct
from hashlib import sha256

_two_words = struct.Struct(">QQ").unpack_from


def uniform(event_id: str) -> float:
    """The top 53 bits of SHA-256 of the id, over 2^53. Serving computes this too."""
    word: int = _two_words(sha256(event_id.encode()).digest())[0]
    return (word >> 11) / 2**53


def tiebreak(event_id: str) -> float:
    """A second draw, independent of `uniform`, which randomised scores already contain."""
    word: int = _two_words(sha256(event_id.encode()).digest())[1]
    return (word >> 11) / 2**53
