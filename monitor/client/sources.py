"""Where a client gets its thresholds from."""

import os
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from monitor import limits
from monitor.thresholds import Table, read_bundle

Wait = Callable[[float], object]

_LONG_POLL_SECONDS = 25
_FILE_POLL_SECONDS = 0.25


class Source(Protocol):
    def fetch(self) -> list[Table]:
        """Wait a while for news, and return it. Raises if the source is unusable just now."""


class HttpSource:
    def __init__(self, url: str, wait: Wait) -> None:
        self._url = url.rstrip("/").removesuffix("/v1/thresholds") + "/v1/thresholds"
        self._wait = wait
        self._etag: str | None = None

    def fetch(self) -> list[Table]:
        request = urllib.request.Request(f"{self._url}?wait={_LONG_POLL_SECONDS}")
        if self._etag is not None:
            self._wait(0.05)  # A server that ignores `wait` must not be asked in a tight loop.
            request.add_header("If-None-Match", self._etag)
        try:
            with urllib.request.urlopen(request, timeout=_LONG_POLL_SECONDS + 10) as response:
                tables = read_bundle(response.read(limits.THRESHOLDS_BYTES + 1))
                self._etag = response.headers.get("ETag", "")
        except urllib.error.HTTPError as error:
            error.close()
            if error.code != 304:
                raise
            return []
        return tables


class FileSource:
    def __init__(self, path: Path, wait: Wait) -> None:
        self._path = path.absolute()
        self._wait = wait
        self._seen: tuple[int, ...] | None = None

    def fetch(self) -> list[Table]:
        if self._seen is not None:
            self._wait(_FILE_POLL_SECONDS)
        with self._path.open("rb") as file:
            stat = os.fstat(file.fileno())
            identity = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            if identity == self._seen:
                return []
            tables = read_bundle(file.read(limits.THRESHOLDS_BYTES + 1))
        self._seen = identity
        return tables


def open_source(where: str | os.PathLike[str], wait: Wait) -> Source:
    if isinstance(where, str) and where.startswith(("http://", "https://")):
        return HttpSource(where, wait)
    return FileSource(Path(where), wait)
