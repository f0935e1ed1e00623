"""Reads thresholds documents, and looks up the threshold for a request."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from monitor.formats import limits
from monitor.formats.events import POOLED
from monitor.formats.thresholds import Document
from monitor.tasks import build_task


class _Bundle(Struct):
    """Every model's document, not yet decoded."""

    schema: Literal[1]
    models: dict[str, msgspec.Raw]


class Table:
    """One model's thresholds document, indexed for look-up. An invalid one raises `ValueError`."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.document: Document = _decode(raw, Document)
        document = self.document
        self.task = build_task(document.task)
        self._default = (float(document.default_threshold), None)
        self._entries = {
            (entry.model_version, entry.group): (float(entry.threshold), entry.token)
            for entry in document.thresholds
        }

    def lookup(self, version: str, group: str) -> tuple[float, str | None]:
        """The threshold to serve, and its token."""
        entries = self._entries
        return entries.get((version, group)) or entries.get((version, POOLED)) or self._default


def read_bundle(raw: bytes) -> list[Table]:
    """Raises `ValueError` unless every document is whole and valid."""
    tables = {name: Table(bytes(each)) for name, each in _decode(raw, _Bundle).models.items()}
    for name, table in tables.items():
        if name != table.document.model:
            raise ValueError(f"the document under {name!r} is for {table.document.model!r}")
    return list(tables.values())


def _decode(raw: bytes, shape: type) -> Any:
    if len(raw) > limits.THRESHOLDS_BYTES:
        raise ValueError(f"the thresholds are over {limits.THRESHOLDS_BYTES:,} bytes")
    try:
        raw.decode()  # Check the UTF-8: msgspec skips unknown fields, and we pass the bytes on.
        return msgspec.json.decode(raw, type=shape)
    except RecursionError:
        raise ValueError("the thresholds nest too deeply") from None
