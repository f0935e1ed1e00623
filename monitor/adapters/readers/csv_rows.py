"""Reads CSV: finds the header and the delimiter, and splits lines into cells."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterator
from itertools import chain, islice
from statistics import median_low
from typing import NamedTuple

from monitor.adapters.readers.columns import Columns
from monitor.adapters.readers.lines import Numbered, Unreadable, bounded_lines, not_utf8
from monitor.adapters.readers.spellings import field_named
from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import Fields

LINES_PER_ROW = 1000

_DELIMITERS = ",;\t|"
_LINES_LOOKED_AT = 50
_ROWS_READ_AHEAD = 20
_UNDECODED = re.compile("[\udc80-\udcff]")

_Line = tuple[int, str]


class Header(NamedTuple):
    """The header's line number, and the file's delimiter."""

    line: int
    delimiter: str


def find_header(head: str, before: int) -> Header | None:
    """The CSV header, if any. `before` is where the first line that looks like JSON starts."""
    lines = list(islice(io.StringIO(head[:before], newline=None), _LINES_LOOKED_AT))
    tables = {mark: [_loose_cells(line, mark) for line in lines] for mark in _DELIMITERS}
    headers = [Header(at + 1, mark) for at in range(len(lines)) for mark in _DELIMITERS]

    def fields_named(header: Header) -> int:
        cells = tables[header.delimiter][header.line - 1]
        named = {field_named(cell.partition(".")[0]) for cell in cells} - {None}
        return len(named) if "id" in named else len(named) - 1

    best = max(headers, key=fields_named, default=None)
    if best is not None and fields_named(best) > 1:
        return best
    if before < len(head):
        return None
    # No known field names, so a mapping must read them. Skip titles, which have fewer cells.
    for header in headers:
        width, *below = map(len, tables[header.delimiter][header.line - 1 :])
        if width > 1 and width >= median_low(list(filter(None, below)) or [0]) != 1:
            return header
    return None


def csv_rows(
    file: io.BufferedReader, header: Header, optional: Collection[str]
) -> Iterator[Numbered]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    # Bytes that do not decode are kept, so that only their own row is refused.
    with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
        lines = islice(bounded_lines(text.readline, "\n"), header.line - 1, None)
        records = _records(lines, header.delimiter)
        _, names = next(records, (0, list[str]()))
        if isinstance(names, Refusal):
            raise Unreadable(f"line {header.line}: {names}")
        columns = Columns(names, f"line {header.line}", optional)
        early = list(islice(records, _ROWS_READ_AHEAD))
        for _, cells in early:
            if not isinstance(cells, Refusal):
                columns.learn_decimal_mark(cells)
        for number, cells in chain(early, records):
            if isinstance(cells, Refusal):
                yield number, cells
            elif _trimmed(cells) != _trimmed(names):  # Joined files repeat their header.
                yield number, _fields(columns, cells, len(_trimmed(names)), header.delimiter)


def _fields(columns: Columns, cells: list[str], width: int, delimiter: str) -> Fields | Refusal:
    if len(cells) < columns.needed or any(cells[width:]):
        fix = f"put quotes round a cell that holds {delimiter!r}"
        detail = f"the row has {len(cells)} cells and the header {width}; "
        return Refusal(
            Reason.INVALID_JSON, detail + (fix if len(cells) > width else "add those it lacks")
        )
    try:
        return columns.fields(cells)
    except Refusal as refusal:
        return refusal


def _records(lines: Iterator[_Line], delimiter: str) -> Iterator[tuple[int, list[str] | Refusal]]:
    """The rows that are not blank.

    After a quote that is left open, `csv` takes every later line into that cell, and then reports
    the last one. So those lines are read again, and the error is given for the first.
    """
    again: deque[_Line] = deque()
    taken: list[_Line] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else next(lines, None):
            size = len(line[1]) + (size if taken else 0)
            taken.append(line)
            if size > limits.RECORD_BYTES or len(taken) > LINES_PER_ROW:
                raise csv.Error
            yield line[1].removeprefix("\ufeff")

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=True, strict=True
            ):
                number = taken[0][0]
                taken.clear()
                if any(cells := [cell.strip() for cell in cells]):
                    yield number, _undecoded(cells) or cells
            return
        except csv.Error:
            (number, line), *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            yield number, _broken(line)


def _broken(line: str) -> Refusal:
    if len(line) > limits.RECORD_BYTES:
        return Refusal(Reason.TOO_LARGE, f"the row is over {limits.RECORD_BYTES:,} characters")
    fix = "end a quoted cell with a quote, and double each quote inside it"
    return Refusal(Reason.INVALID_JSON, f"the quotes in {line[:80].strip()!r} do not pair; {fix}")


def _undecoded(cells: list[str]) -> Refusal | None:
    for cell in cells:
        if not cell.isascii() and (bad := _UNDECODED.search(cell)):
            around = cell[max(bad.start() - 20, 0) : bad.end() + 20]
            return not_utf8(around.encode(errors="surrogateescape"))
    return None


def _loose_cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return _trimmed([cell.strip() for cell in cells])


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
