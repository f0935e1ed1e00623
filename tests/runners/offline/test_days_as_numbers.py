"""A day that is written as a number is not a time in 1970."""

import pytest

from monitor.formats.errors import Failure
from tests.support.core import config_of
from tests.support.offline import Calibrate, Replay

CONFIG = config_of({"task": "interval"})


def log(times):
    return [{"id": n, "point": 0, "value": n, "ts": ts} for n, ts in enumerate(times)]


@pytest.mark.parametrize(("first", "form"), [(46023.5, "spreadsheet"), (20260101, "no separators")])
def test_replay_refuses_them_and_calibrate_needs_no_times(first, form):
    rows = log(first + day for day in range(20))
    with pytest.raises(Failure, match=f"{form}.*such as {first}"):
        Replay(CONFIG, rows)
    with pytest.raises(Failure, match=form):
        Replay(CONFIG, log(range(1_700_000_000, 1_700_000_020)), rows)
    assert Calibrate(CONFIG, rows).labels == 20


def test_a_log_that_counts_seconds_from_zero_may_end_among_them():
    run = Replay(CONFIG, log(range(0, 50_000, 2500)))
    assert (run.labels, run.warnings) == (20, "")
