"""Dates as people spell them."""

from pathlib import Path

import pytest

from monitor.adapters.readers.dates import DATE_ROWS_AHEAD, with_dates_read
from monitor.adapters.readers.rows import FileRow
from monitor.formats.errors import Failure, Reason, Refusal
from monitor.formats.events import Kind, read_time, rfc3339


def read(*written, order=None):
    rows = [(Kind.LABEL, FileRow(Path("log"), at, {"ts": ts})) for at, ts in enumerate(written, 1)]
    return [
        str(row.fields)
        if isinstance(row.fields, Refusal)
        else rfc3339(read_time(row.fields["ts"], Reason.INVALID_LABEL))[:-1].removesuffix(
            "T00:00:00"
        )
        for _, row in with_dates_read(rows, order)
    ]


DAYS = ["12/25/2026", "2026/12/25", "25 Dec 2026", "25-DEC-26", "25.12.26", "25. 12. 2026", "25-12-2026",
        "Friday, December 25th, 2026", "2026.12.25", "25DEC2026", "December 25,2026",
        "25/12/2026 Fri"]  # fmt: skip
TIMES = {
    "25.12.2026 10:00": "10:00:00",
    "12/25/26 9:05": "09:05:00",
    "12/25/2026, 12:30:01\u202fAM": "00:30:01",
    "2026-12-25 12:30 p.m.": "12:30:00",
    "Dec 25, 2026 at 9pm": "21:00:00",
    "Fri, 25 Dec 2026 10:00:00 GMT": "10:00:00",
    "Fri Dec 25 10:00:00 UTC 2026": "10:00:00",
    "2026/12/25 10:00:00.250 +0100": "09:00:00",
    "25 Dec 2026 10:00 GMT+01:00": "09:00:00",
}


@pytest.mark.parametrize("written", DAYS)
def test_a_day(written):
    assert read(written) == ["2026-12-25"]


@pytest.mark.parametrize("written", TIMES)
def test_a_time(written):
    assert read(written) == [f"2026-12-25T{TIMES[written]}"]


def test_a_year_that_comes_first_is_followed_by_the_month():
    assert read("2026/03/04", order="dmy") == ["2026-03-04"]


def test_a_year_of_two_digits_is_from_1969_to_2068():
    assert read("1/1/70", "1/1/68", "1/1/2070") == ["1970-01-01", "2068-01-01", "2070-01-01"]


@pytest.mark.parametrize(
    "written",
    ["25.12.2026 10:00 CET", "31/02/2026", "26-12-25", "Dec 2026", "12/25", "25 Dec", "Friday", "10:00",
     "32/01/26", "32 Dec 26", "2026/25/12", "25/12/6", "25.12.2026 10.30", "9" * 40 + "m"],
)  # fmt: skip
def test_what_would_be_a_guess_is_refused(written):
    with pytest.raises(Refusal, match=written):
        read(written)


def test_the_order_is_given_or_shown_by_another_row():
    assert read("03/04/2026", order="dmy") == ["2026-04-03"]
    assert read("03/04/2026", order="mdy") == ["2026-03-04"]
    assert read("03/04/2026", "1 May 2026", "25/04/2026") == [
        "2026-04-03",
        "2026-05-01",
        "2026-04-25",
    ]
    assert read("04/25/2026", "03/04/2026") == ["2026-04-25", "2026-03-04"]
    assert "the file's dates are dmy" in read("25/04/2026", "04/25/2026")[1]


def test_with_no_sign_of_the_order_it_is_asked_for():
    assert read(*["03/04/2026"] * DATE_ROWS_AHEAD, "25/04/2026")[0] == "2026-04-03"
    with pytest.raises(Failure, match=r"log line 2: `ts` is '03/04/2026'.*--date-order"):
        read("03/03/2026", *["03/04/2026"] * (DATE_ROWS_AHEAD + 1), "25/04/2026")
