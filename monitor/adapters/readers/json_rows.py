"""Reads JSON rows: one object a line, or an array of objects."""

import codecs
import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from monitor.adapters.readers import spellings
from monitor.adapters.readers.columns import Columns
from monitor.adapters.readers.json_frames import frame_rows
from monitor.adapters.readers.lines import Numbered, Unreadable, bounded_lines, not_utf8
from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.wire import Fields, dumps, parse_object

ARRAY_ROW_BYTES = 2 * limits.RECORD_BYTES
"""How far to search for the end of a row in an array, which is slower than finding a newline."""

_HAVE_PARTS = spellings.CLASS_FIELDS | spellings.OPTIONAL_FIELDS | {"claims", "correct", "samples"}
_CHUNK_BYTES = 64 * 1024
_BETWEEN_ROWS = re.compile(rb"(?:[\s,\]]|\xef\xbb\xbf)*+")
_NOT_A_ROW = re.compile(rb"[^\n{\[\]]*+")
_TO_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.?)*+"?)*+')


def json_lines(file: io.BufferedReader, optional: Collection[str]) -> Iterator[Numbered]:
    return _read(_lines(file), optional)


def json_array(file: io.BufferedReader, optional: Collection[str]) -> Iterator[Numbered]:
    """Also reads objects that follow one another, each spread over lines, as `jq` prints them."""
    return _read(_objects(file), optional)


def _read(raws: Iterator[tuple[int, bytes]], optional: Collection[str]) -> Iterator[Numbered]:
    read = _RowReader(optional).read
    for line, raw in islice(raws, 1):
        rows = None
        with suppress(Refusal):
            rows = frame_rows(parse_object(raw))
        if rows is None:
            yield line, read(raw)
        else:
            yield from ((line, read(dumps(row))) for row in rows)
    for line, raw in raws:
        yield line, read(raw)


def _as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    """Text has every kind of line end as LF, and Latin-1 gives the other bytes back unchanged."""
    return io.TextIOWrapper(file, "latin-1")


def _lines(file: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    readline = _as_text(file).readline
    for number, line in bounded_lines(lambda most: readline(most).encode("latin-1"), b"\n"):
        # Joined files have a byte-order mark wherever one of them began.
        if len(line) <= limits.RECORD_BYTES:
            line = line.removeprefix(codecs.BOM_UTF8)
            if not line or line.isspace():
                continue
        yield number, line


def _objects(file: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Cuts the rows apart, as `json` and msgspec hold a whole array, and refuse it for one bad row."""
    text, held, start, line, is_over = _as_text(file), b"", 0, 1, False
    while start < len(held) or not is_over:
        row_start = _end_of(_BETWEEN_ROWS, held, start)
        is_opening = held.startswith(b"[", row_start)
        end = row_start + 1 if is_opening else _row_end(held, row_start)
        if end >= len(held) and not is_over:
            held, start = held[start:], 0
            if len(held) > ARRAY_ROW_BYTES:
                raise Unreadable(f"no row ends within {ARRAY_ROW_BYTES:,} bytes of line {line}")
            more = text.read(max(_CHUNK_BYTES, min(len(held), ARRAY_ROW_BYTES + 1 - len(held))))
            held, is_over = held + more.encode("latin-1"), not more
            continue
        if is_opening and held.startswith(b"[" * (limits.NESTING + 1), row_start):
            raise Unreadable(f"line {line} nests over {limits.NESTING} levels deep")
        line += held.count(b"\n", start, row_start)
        if end > row_start and not is_opening:
            yield line, held[row_start:end]
        line, start = line + held.count(b"\n", row_start, end), end


def _row_end(held: bytes, at: int) -> int:
    if not held.startswith(b"{", at):
        return _end_of(_NOT_A_ROW, held, at)
    depth = 0
    while at < len(held):
        # Only braces count, so that a list left open spoils its own row alone.
        depth += held.startswith(b"{", at) - held.startswith(b"}", at)
        if not depth:
            return at + 1
        at = _end_of(_TO_BRACE, held, at + 1)
    return at


def _end_of(pattern: re.Pattern[bytes], held: bytes, at: int) -> int:
    match = pattern.match(held, at)
    return match.end() if match else at


class _RowReader:
    """Parses JSON rows. Most share their keys, so aliases and checks are reused until those change."""

    def __init__(self, optional: Collection[str]) -> None:
        self._optional = optional
        self._keys: list[str] = []
        self._aliases: list[tuple[str, str]] = []
        self._checks: list[tuple[str, Callable[[Any], bool]]] = []
        self._dotted: list[str] = []
        self._columns: Columns | None = None

    def read(self, raw: bytes) -> Fields | Refusal:
        try:
            fields = parse_object(raw)
        except Refusal as refusal:
            return _explained(refusal, raw)
        if list(fields) != self._keys:
            self._plan(fields)
        for written, name in self._aliases:
            fields.setdefault(name, fields[written])  # A mapping may read the key as written.
        try:
            for name, is_clean in self._checks:
                if not is_clean(fields[name]):
                    fields[name] = spellings.respelled(fields[name], name)
            if self._columns is not None:
                with suppress(Refusal):  # The keys may be meant for a mapping.
                    fields = self._columns.fields([fields[key] for key in self._dotted]) | fields
        except Refusal as refusal:
            return refusal
        return fields

    def _plan(self, fields: Fields) -> None:
        self._keys = list(fields)
        named = [
            (key, name) for key in fields if (name := spellings.field_in_use(key, self._optional))
        ]
        self._aliases = [(key, name) for key, name in named if key != name]
        self._checks = [(name, _CHECKS[name]) for _, name in named if name in _CHECKS]
        # A table saved as JSON keeps the names of its columns, such as `probs.A`.
        self._dotted, self._columns = [key for key in fields if _is_part(key, fields)], None
        if self._dotted:
            with suppress(Unreadable):
                self._columns = Columns(self._dotted, "the row", self._optional)


def _is_part(key: str, fields: Fields) -> bool:
    """Whether it names a part of a field that has parts. `model.name` does not."""
    first, dot, _ = key.partition(".")
    field = spellings.field_named(first) if dot else None
    return "served.threshold" in fields if field == "served" else field in _HAVE_PARTS


def _explained(refusal: Refusal, raw: bytes) -> Refusal:
    try:
        if refusal.reason is Reason.INVALID_JSON:
            raw.decode()
    except UnicodeDecodeError as error:
        return not_utf8(raw[max(error.start - 20, 0) : error.end + 20])
    return refusal


def _holds_numbers(value: Any) -> bool:
    if type(value) is float:
        return True
    try:
        sum(value.values() if type(value) is dict else value)  # The fastest type check.
    except (TypeError, OverflowError):
        return False
    return type(value) is not str


def _holds_truths(value: Any) -> bool:
    return type(value) is bool or (type(value) is list and set(map(type, value)) == {bool})


def _is_served(value: Any) -> bool:
    return type(value) is dict and type(value.get("threshold")) is float


def _holds_samples(value: Any) -> bool:
    try:
        return _holds_numbers([sample["score"] for sample in value])
    except (TypeError, KeyError):
        return False


_CHECKS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(spellings.NUMBER_FIELDS, _holds_numbers),
    **dict.fromkeys(spellings.TRUTH_FIELDS, _holds_truths),
    "similarity": lambda rows: type(rows) is list and all(map(_holds_numbers, rows)),
    "items": _holds_numbers,
    "served": _is_served,
    "samples": _holds_samples,
}
