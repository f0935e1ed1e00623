"""Chooses the source of thresholds that an address names."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from monitor.client.sources import FileSource, HttpSource, Source, Wait


def source_opener(
    where: str | os.PathLike[str], kafka: Mapping[str, Any]
) -> Callable[[Wait], Source]:
    """Validate the address, and return a function with which each process opens its own source."""
    if not isinstance(where, str) or "://" not in where:
        return partial(FileSource, Path(where).absolute())
    parts = urlsplit(where)
    if "@" in parts.netloc:
        raise ValueError("the source must hold no user name or password; for Kafka, pass `kafka=`")
    if parts.scheme in ("http", "https") and parts.netloc:
        return partial(HttpSource, where)
    if parts.scheme == "kafka" and parts.netloc:
        from monitor.adapters.kafka.connect import Connection
        from monitor.client.topic import TopicSource

        return partial(
            TopicSource, Connection(parts.netloc, kafka), parts.path.strip("/") or "thresholds"
        )
    raise ValueError(
        f"the source {where!r} is not a path, an http(s) address, or kafka://host:port/topic"
    )
