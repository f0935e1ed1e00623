"""A line of progress on long work, which a terminal and Jupyter both redraw in place."""

import sys
import time
from collections.abc import Iterator
from typing import TypeVar

_T = TypeVar("_T")

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.25


def with_progress(rows: Iterator[_T], name: str, total: int | None) -> Iterator[_T]:
    if not ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        yield from rows
        return
    due, line = time.monotonic() + _QUIET_SECONDS, ""
    try:
        for count, row in enumerate(rows):
            if time.monotonic() >= due:
                line = f"{name}: {count:,}{f' of {total:,}' if total else ''} rows"
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
                due = time.monotonic() + _REDRAW_SECONDS
            yield row
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
