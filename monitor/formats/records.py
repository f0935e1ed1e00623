"""What the core needs of a record, whichever library or file it comes from."""

from typing import Protocol


class Content(Protocol):
    """A record's topic and payload, which is all that a mapping reads."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Record(Content, Protocol):
    """A record with its position, and its timestamp in milliseconds."""

    partition: int
    offset: int
    timestamp: int
