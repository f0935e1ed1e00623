"""What the core needs of a record, whichever library or file it comes from."""

from typing import Protocol


class Content(Protocol):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Record(Content, Protocol):
    partition: int
    offset: int
    timestamp: int
