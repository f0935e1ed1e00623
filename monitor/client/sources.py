"""The HTTP and file sources of a client's thresholds, and the protocol for all sources."""

import os
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from monitor.client.table import Table, read_bundle
from monitor.formats import limits

Wait = Callable[[float], object]
"""Sleeps, unless the client is closed."""

_LONG_POLL_SECONDS = 25
_BETWEEN_POLLS_SECONDS = 0.05


class Fetched(NamedTuple):
    """The result of one fetch: any new documents, and any problem met."""

    tables: list[Table]
    problem: str | None = None


class Source(Protocol):
    """Somewhere that thresholds can be fetched from."""

    def fetch(self) -> Fetched:
        """Wait a while for new documents. It may raise anything, and will be called again."""

    def close(self) -> None: ...


class HttpSource:
    """Long-polls `/v1/thresholds` on a monitor or a relay."""

    def __init__(self, url: str, wait: Wait) -> None:
        self._url = url.rstrip("/").removesuffix("/v1/thresholds") + "/v1/thresholds"
        self._wait = wait
        self._etag: str | None = None
        self._is_failing = False
        self._next_at = 0.0
        # Ignore proxy settings: the monitor is on the local network, which a proxy may not reach.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(self) -> Fetched:
        # After a failure, ask for an answer at once, so that recovery is known at once.
        wait, self._is_failing = 0 if self._is_failing else _LONG_POLL_SECONDS, True
        request = urllib.request.Request(f"{self._url}?wait={wait}")
        if self._etag is not None:
            self._wait(max(self._next_at - time.monotonic(), 0))  # The server may ignore `wait`.
            request.add_header("If-None-Match", self._etag)
        self._next_at = time.monotonic() + _BETWEEN_POLLS_SECONDS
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
        return Fetched(tables)

    def close(self) -> None:
        """No connection is kept."""


class FileSource:
    """Polls a thresholds file, and reads it when it changes."""

    def __init__(self, path: Path, wait: Wait) -> None:
        self._path = path
        self._wait = wait
        self._seen: tuple[int, ...] | None = None

    def fetch(self) -> Fetched:
        if self._seen is not None:
            self._wait(_BETWEEN_POLLS_SECONDS)
        # Opened by name each time, which follows a swapped symlink as a watch would not.
        with self._path.open("rb") as file:
            stat = os.fstat(file.fileno())
            identity = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            if identity == self._seen:
                return Fetched([])
            tables = read_bundle(file.read(limits.THRESHOLDS_BYTES + 1))
        self._seen = identity
        return Fetched(tables)

    def close(self) -> None:
        """No file is kept open."""
