"""Rewrites a `ts` as RFC 3339, from the dates that people and spreadsheets write."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import islice, product
from typing import Literal, NamedTuple

from monitor.adapters.readers.rows import FileRow
from monitor.formats.errors import Failure, Reason, Refusal
from monitor.formats.events import Kind, read_time

DateOrder = Literal["dmy", "mdy", "either"]
"""`either` is for a reader that makes no use of the times."""

DATE_ROWS_AHEAD = 1000
DATE_CHARS = 80

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
# dateutil is given only the day, which can be cached. With the time it takes four times as long
# for each row, and reads GMT+01:00 as an hour behind.
_CLOCK = re.compile(
    r"(?:,? at |,? |t)(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?P<second>:\d\d(?:[.,]\d+)?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?:(?:utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)|utc|gmt|z))?(?= |$)"
)
_YEAR_AT_EITHER_END = re.compile(r"\d\d?-\d\d?-\d\d")  # Such as 26-12-25.
_DAYS_AS_NUMBERS = {  # The years 2000 to 2099.
    (36_526, 73_051): "a spreadsheet's number for a day",
    (20_000_101, 21_000_101): "a date with no separators",
}


class _Spelled(NamedTuple):
    """A date, by each order in which it makes sense, and the time of day that goes with it."""

    days: dict[str, date]
    clock: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.days.values())) > 1

    @property
    def order_shown(self) -> str | None:
        return next(iter(self.days)) if len(self.days) == 1 else None


def with_dates_read(
    events: Iterable[tuple[Kind, FileRow]], given: DateOrder | None
) -> Iterator[tuple[Kind, FileRow]]:
    """The events of one file. Unless it is given, the order is the first that a date shows."""
    source, order = ((kind, row, _spelled(row)) for kind, row in events), str(given or "")
    ahead: deque[tuple[Kind, FileRow, _Spelled | None]] = deque()
    while event := ahead.popleft() if ahead else next(source, None):
        kind, row, spelled = event
        if spelled is None or isinstance(row.fields, Refusal):
            yield kind, row
            continue
        order, written = order or spelled.order_shown or "", row.fields["ts"]
        if not order and spelled.is_ambiguous:
            for later in islice(source, DATE_ROWS_AHEAD):
                ahead.append(later)
                if order := (later[2] and later[2].order_shown) or "":
                    break
            else:
                # Skipping such rows would drop the first twelve days of every month.
                raise Failure(
                    f"{row.origin}: `ts` is {written!r}, which may have its day or its month "
                    "first; give --date-order dmy or --date-order mdy"
                )
        day = spelled.days.get(next(iter(spelled.days)) if order in ("", "either") else order)
        if day is None:
            reason = Reason.INVALID_LABEL if kind is Kind.LABEL else Reason.INVALID_PREDICTION
            detail = f"`ts` is {written!r}, and the file's dates are {order}; see --date-order"
            yield kind, row._replace(fields=Refusal(reason, detail))
        else:
            yield kind, row._replace(fields={**row.fields, "ts": f"{day}T{spelled.clock}"})


def form_of_days(earliest: float, latest: float) -> str | None:
    """What a file's times are, if all look like days. A log that counts from 0 only passes through."""
    for (least, most), form in _DAYS_AS_NUMBERS.items():
        if least <= earliest <= latest < most:
            return form
    return None


def _spelled(row: FileRow) -> _Spelled | None:
    """None for a `ts` that the event's own checks will take, or refuse."""
    ts = None if isinstance(row.fields, Refusal) else row.fields.get("ts")
    if not isinstance(ts, str) or len(ts) > DATE_CHARS:
        return None
    with suppress(Refusal):
        read_time(ts, Reason.INVALID_PREDICTION)
        return None
    text, clock = _WEEKDAY.sub("", " ".join(ts.lower().split())), "00:00"
    if found := _CLOCK.search(text):
        hour = int(found["hour"])
        if found["half"] and hour <= 12:
            hour = hour % 12 + 12 * (found["half"] == "p")
        clock = f"{hour:02}:{found['minute'] or '00'}{found['second'] or ''}{found['offset'] or ''}"
        text = text[: found.start()] + text[found.end() :]
    days = None if _YEAR_AT_EITHER_END.fullmatch(text) else _days(text)
    return _Spelled(days, clock) if days else None


@lru_cache(maxsize=256)
def _days(text: str) -> dict[str, date]:
    """The day that the text names, by each order in which it names one."""
    from dateutil.parser import parse  # Most files never need it.

    days = {}
    for order in ("dmy", "mdy"):
        parts = "ymd" if text[:4].isdigit() else order
        with suppress(ValueError, ArithmeticError):
            day = parse(text.replace(",", " "), dayfirst=parts == "dmy").date()
            if day.year >= 2069 and str(day.year) not in text:  # 1/1/70 is the epoch.
                day = day.replace(year=day.year - 100)
            if _is_written(day, parts, text):
                days[order] = day
    return days


def _is_written(day: date, parts: str, text: str) -> bool:
    """dateutil fills in a part that is missing, and tries other orders to make a date fit."""
    if f"{day:%b}".lower() in text:
        parts = parts.replace("m", "")
    spellings = {
        "d": (str(day.day), f"{day.day:02}"),
        "m": (str(day.month), f"{day.month:02}"),
        "y": (f"{day.year:04}", f"{day.year % 100:02}"),
    }
    return tuple(re.findall(r"\d+", text)) in product(*(spellings[part] for part in parts))
