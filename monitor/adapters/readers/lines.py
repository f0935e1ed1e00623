"""Reads a file's lines, with limits on a line's length and on runs of blank lines."""

from collections.abc import Callable, Iterator
from typing import AnyStr

from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import Fields

Numbered = tuple[int, Fields | Refusal]
"""The number of the line on which a row starts, and the row."""

SKIPPED_LINE_BYTES = 256 * limits.RECORD_BYTES
BLANK_LINES = 2_000_000  # A spreadsheet can end in a million blank rows.


class Unreadable(Exception):
    """The rest of the file cannot be read. The message gives the cause."""


def bounded_lines(
    readline: Callable[[int], AnyStr], newline: AnyStr
) -> Iterator[tuple[int, AnyStr]]:
    """A line that is too long is cut just past the limit, so that its reader refuses it."""
    number, blank_lines, blank_bytes, most = 0, 0, 0, limits.RECORD_BYTES
    while line := readline(most + 1):
        number += 1
        if len(line) > most:
            rest, length = line, len(line)
            while rest and not rest.endswith(newline):
                rest = readline(most)
                length += len(rest)
                if length > SKIPPED_LINE_BYTES:
                    raise Unreadable(f"line {number} is over {SKIPPED_LINE_BYTES:,} bytes long")
        elif line.isspace():
            blank_lines, blank_bytes = blank_lines + 1, blank_bytes + len(line)
            if blank_lines > BLANK_LINES or blank_bytes > SKIPPED_LINE_BYTES:
                raise Unreadable(f"the {blank_lines:,} lines up to line {number:,} are all blank")
        else:
            blank_lines = blank_bytes = 0
        yield number, line


def not_utf8(around: bytes) -> Refusal:
    shown = around.strip().decode(errors="backslashreplace")
    return Refusal(Reason.INVALID_JSON, f"`{shown}` is not UTF-8; save the file as UTF-8")
