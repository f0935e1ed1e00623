"""Where a client gets its thresholds from."""

import os
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from monitor import limits
from monitor.thresholds import Table, read_bundle

Wait = Callable[[float], object]
"""Sleeps, unless the client is closed."""

_LONG_POLL_SECONDS = 25
_BETWEEN_POLLS_SECONDS = 0.05
_FILE_POLL_SECONDS = 0.25


class News(NamedTuple):
    tables: list[Table]
    problem: str | None = None


class Source(Protocol):
    def fetch(self) -> News:
        """Wait a while for news. It may raise anything, and be asked again."""

    def close(self) -> None: ...


class HttpSource:
    def __init__(self, url: str, wait: Wait) -> None:
        self._url = url.rstrip("/").removesuffix("/v1/thresholds") + "/v1/thresholds"
        self._wait = wait
        self._etag: str | None = None
        self._is_failing = False
        # The monitor is a neighbour, and a proxy meant for the outside world would hide it.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(self) -> News:
        # After a failure, ask for an answer at once, so that recovery is known at once.
        wait, self._is_failing = 0 if self._is_failing else _LONG_POLL_SECONDS, True
        request = urllib.request.Request(f"{self._url}?wait={wait}")
        if self._etag is not None:
            self._wait(_BETWEEN_POLLS_SECONDS)  # In case the server ignores `wait`.
            request.add_header("If-None-Match", self._etag)
        tables = []
        try:
            with self._opener.open(request, timeout=wait + 10) as response:
                tables = read_bundle(response.read(limits.THRESHOLDS_BYTES + 1))
                self._etag = response.headers.get("ETag", "")
        except urllib.error.HTTPError as error:
            error.close()
            if error.code != 304:
                raise
        self._is_failing = False
        return News(tables)

    def close(self) -> None:
        """No connection is kept."""


class FileSource:
    def __init__(self, path: Path, wait: Wait) -> None:
        self._path = path
        self._wait = wait
        self._seen: tuple[int, ...] | None = None

    def fetch(self) -> News:
        if self._seen is not None:
            self._wait(_FILE_POLL_SECONDS)
        # Opened by name each time, which follows a swapped symlink as a watch would not.
        with self._path.open("rb") as file:
            stat = os.fstat(file.fileno())
            identity = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            if identity == self._seen:
                return News([])
            tables = read_bundle(file.read(limits.THRESHOLDS_BYTES + 1))
        self._seen = identity
        return News(tables)

    def close(self) -> None:
        """No file is kept open."""


def source_opener(
    where: str | os.PathLike[str], kafka: Mapping[str, Any]
) -> Callable[[Wait], Source]:
    """Checks the address now. Each process opens a source of its own."""
    if not isinstance(where, str) or "://" not in where:
        return partial(FileSource, Path(where).absolute())
    parts = urlsplit(where)
    if "@" in parts.netloc:
        raise ValueError("the source must hold no user name or password; for Kafka, pass `kafka=`")
    if parts.scheme in ("http", "https") and parts.netloc:
        return partial(HttpSource, where)
    if parts.scheme == "kafka" and parts.netloc:
        from monitor.client.topic import TopicSource
        from monitor.kafka.connect import Connection

        return partial(
            TopicSource, Connection(parts.netloc, kafka), parts.path.strip("/") or "thresholds"
        )
    raise ValueError(
        f"the source {where!r} is not a path, an http(s) address, or kafka://host:port/topic"
    )
