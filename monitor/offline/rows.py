"""Reads the rows of a file, one at a time, whatever its size."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from rich.progress import Progress

from monitor import limits
from monitor.errors import Failure, Refusal
from monitor.wire import Fields, parse_object


class FileRow(NamedTuple):
    path: Path
    line: int
    fields: Fields | Refusal

    @property
    def origin(self) -> str:
        return f"{self.path.name} line {self.line}"


def read_rows(path: Path, progress: Progress | None = None) -> Iterator[FileRow]:
    try:
        with ExitStack() as stack:
            opened = (
                path.open("rb")
                if progress is None
                else progress.open(path, "rb", description=path.name)
            )
            file: IO[bytes] | gzip.GzipFile = stack.enter_context(opened)
            if path.suffix == ".gz":
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            number = 0
            while line := file.readline(limits.RECORD_BYTES + 1):
                number += 1
                rest = line
                while rest and not rest.endswith(b"\n"):
                    rest = file.readline(limits.RECORD_BYTES)
                if line.strip():
                    yield FileRow(path, number, _parsed(line))
    except (OSError, EOFError, zlib.error) as error:
        raise Failure(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _parsed(line: bytes) -> Fields | Refusal:
    try:
        return parse_object(line)
    except Refusal as refusal:
        return refusal
