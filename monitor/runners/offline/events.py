"""Turns a file's rows into events, for `replay`, `calibrate` and `calibration_file` alike."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TypeVar

from monitor.adapters.readers.columns import read_mapped
from monitor.adapters.readers.dates import DateOrder, form_of_days, with_dates_read
from monitor.adapters.readers.rows import FileRow
from monitor.config import Config
from monitor.core.ingest.inputs import Events
from monitor.formats.errors import ConfigError, Failure, Reason, Refusal
from monitor.formats.events import CLOCK_SKEW_SECONDS, Kind, read_time
from monitor.formats.wire import Fields
from monitor.runners.offline.interval_forms import IntervalForms
from monitor.runners.offline.time_order import TimedEvent, in_time_order

_T = TypeVar("_T")

FileEvent = tuple[Kind, FileRow]
OnRefusal = Callable[[Refusal, str], None]
"""The text is where the row came from."""
MapRow = Callable[[Fields, Collection[Kind]], Events]

_ROWS_TO_FIND_A_TIME = _ROWS_AT_ONCE = 100
ODD_ID = re.compile(
    r"(?P<with_point>-?\d+\.0)"
    r"|(?P<rounded>\d(?:[.,]\d+)?[Ee]\+\d\d)"
    r"|(?P<summary>(?i:(?:grand |sub)?totals?|sum|average|mean):?)"
)


def ahead(rows: Iterator[_T]) -> Iterator[_T]:
    """Makes many at a time. Python runs one step over many rows far faster than many steps over each."""
    return chain.from_iterable(iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), []))


class FileEvents:
    """Applies the config's inputs, if `map_row` is given, reads dates, and merges files."""

    def __init__(
        self, config: Config, map_row: MapRow | None, date_order: DateOrder | None, now: float
    ) -> None:
        self._models = config.models
        self._now = now
        self._map_row = map_row
        self._date_order = date_order
        self._with_point: dict[Kind, FileRow] = {}
        self._without_point: set[Kind] = set()
        self.why_not_times: str | None = None
        """Set at the end of a file whose times are days, which were read as seconds."""

    def of_one_file(self, rows: Iterable[FileRow]) -> Iterator[TimedEvent]:
        """In order of time, if its first rows have times."""
        events = self._timed(self._of(rows, Kind.PREDICTION, *Kind))
        head = list(islice(events, _ROWS_TO_FIND_A_TIME))
        has_times = bool(head and head[-1][0])
        return self._settled(chain(head, events), sort=has_times or bool(self._map_row))

    def untimed(self, rows: Iterable[FileRow]) -> Iterator[TimedEvent]:
        """One file in its own order, with every time 0."""
        events = self._of(rows, Kind.PREDICTION, *Kind)
        return self._settled(((0.0, *each) for each in events), sort=False)

    def merged(
        self, predictions: Iterable[FileRow], *labels: Iterable[FileRow]
    ) -> tuple[Iterator[TimedEvent], float]:
        """The events in order of time, and a time near their start.

        If a file has no times, they come file by file, and that time is 0.
        """
        kinds = [(predictions, Kind.PREDICTION), *((rows, Kind.LABEL) for rows in labels)]
        files = [self._timed(self._of(rows, kind, kind)) for rows, kind in kinds]
        heads = [list(islice(file, _ROWS_TO_FIND_A_TIME)) for file in files]
        whole = chain(*(chain(head, file) for head, file in zip(heads, files, strict=True)))
        start = min((head[-1][0] for head in heads if head), default=0.0)
        return self._settled(whole, sort=bool(start)), start

    def why_unmatched(self) -> str | None:
        """The cause, if labels may have missed their predictions because one side wrote 17.0."""
        for kind, row in self._with_point.items():
            if self._without_point - {kind} and isinstance(row.fields, dict):
                written = row.fields["id"]
                return (
                    f"{row.origin} has the id {written!r}, which does not match {written[:-2]!r}; "
                    'pandas writes a column that has gaps so, unless it is `.astype("Int64")`'
                )
        return None

    def _of(self, rows: Iterable[FileRow], unmapped: Kind, *kinds: Kind) -> Iterator[FileEvent]:
        """The rows as they are, or what the inputs of these kinds make of them."""
        for kind, row in with_dates_read(self._mapped(rows, unmapped, kinds), self._date_order):
            if isinstance(row.fields, dict):
                event_id = row.fields.get("id")
                odd = ODD_ID.fullmatch(event_id) if isinstance(event_id, str) else None
                if odd is None:
                    self._without_point.add(kind)
                elif odd.lastgroup == "with_point":
                    self._with_point.setdefault(kind, row)
                else:
                    yield kind, row._replace(fields=_not_an_id(kind, odd))
                    continue
            yield kind, row

    def _settled(self, events: Iterator[TimedEvent], sort: bool) -> Iterator[TimedEvent]:
        """After the steps that need the whole log, which waits on disk for them."""
        forms = IntervalForms(self._models)
        if forms.models:
            events = forms.checked(in_time_order(forms.counted(events), sort))
        elif sort:
            events = in_time_order(events)
        return ahead(events)

    def _timed(self, events: Iterable[FileEvent]) -> Iterator[TimedEvent]:
        """Add each event's time. One with no plausible `ts` takes the previous row's, or else 0."""
        time, earliest, latest = 0.0, math.inf, 0.0
        for kind, row in events:
            if isinstance(row.fields, dict) and (ts := row.fields.get("ts")) is not None:
                with suppress(Refusal):  # Ingest refuses the row.
                    written = read_time(ts, Reason.INVALID_PREDICTION)
                    time = written if written <= self._now + CLOCK_SKEW_SECONDS else time
                    earliest, latest = min(earliest, written), max(latest, written)
            yield time, kind, row
        if form := form_of_days(earliest, latest):
            self.why_not_times = (
                f"every `ts` of {row.path.name} looks like {form}, such as {earliest:.10g}; write "
                "dates as 2026-12-25 10:00, or seconds since 1970"
            )

    def _mapped(
        self, rows: Iterable[FileRow], unmapped: Kind, kinds: Collection[Kind]
    ) -> Iterator[FileEvent]:
        for row in rows:
            if self._map_row is None or isinstance(row.fields, Refusal):
                yield unmapped, row
                continue
            try:
                mapped = self._map_row(row.fields, kinds)
            except Refusal as refusal:
                yield unmapped, row._replace(fields=refusal)
                continue
            yield from ((kind, row._replace(fields=_parsed(fields))) for kind, fields in mapped)


def fail_on_shared_id(refusal: Refusal, row: FileRow) -> None:
    """For a prediction with its own label. Such rows are no retries, so leaving them out would bias."""
    if refusal.reason is Reason.AMBIGUOUS:
        raise Failure(f"{row.origin}: {refusal}, or remove the repeats")


def _not_an_id(kind: Kind, odd: re.Match[str]) -> Refusal:
    cause = (
        "was rounded by a spreadsheet; export the ids again, as text"
        if odd.lastgroup == "rounded"
        else "marks a row that sums up the others; if it is an event, give it another id"
    )
    reason = Reason.INVALID_LABEL if kind is Kind.LABEL else Reason.INVALID_PREDICTION
    return Refusal(reason, f"the id {odd[0][:40]!r} {cause}")


def _parsed(fields: Fields | Refusal) -> Fields | Refusal:
    try:
        return fields if isinstance(fields, Refusal) else read_mapped(fields)
    except Refusal as refusal:
        return refusal


def refuse_ids_outside_the_value(config: Config) -> None:
    for at, each in enumerate(config.inputs or ()):
        if each.fields is not None and not (path := each.fields["id"]).parts - {"key", "headers"}:
            raise ConfigError(
                f"inputs.{at}.fields.id: {path.text!r} finds nothing in a file, whose rows have no "
                f"key or headers; put the id in each row, and write {path.text + ' || value.id'!r}"
            )
