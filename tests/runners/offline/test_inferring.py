"""`calibrate` on logs whose labels are not a fair sample, with no key set."""

import math

import pytest

from monitor.formats.errors import Failure
from tests.runners.offline.test_one_join import calibrated
from tests.support.core import config_of
from tests.support.labelling import CHOSEN, NOT_STEERABLE, STEERABLE, LabelledLoop, Labelling, Pool

POOL = Pool.made_up()


def logged(how, count=5000, **settings):
    return LabelledLoop(POOL, how, **settings).run(count).events.values()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "said", "share"),
    [
        ("Labelled: the sure half ten times as often", "labels are weighted", 0.18),
        ("A lenient judge, and 5% reviews", "as reviews of a judge", 0.05),
    ],
)
def test_the_threshold_covers_the_truth(case, said, share):
    result, skipped = calibrated(config_of(), *logged(STEERABLE[case], 10_000))
    error = math.sqrt(0.09 / (share * 10_000))
    assert POOL.coverage_at(result.streams[0].fit.threshold) == pytest.approx(0.9, abs=3.5 * error)
    assert any(said in each for each in skipped.warnings())


@pytest.mark.slow
def test_clicks_are_refused():
    with pytest.raises(Failure, match="can only name what was served"):
        calibrated(config_of(), *logged(NOT_STEERABLE["Clicks"]))


@pytest.mark.slow
def test_a_fair_sample_under_a_wide_threshold_is_not_refused():
    how = Labelling(chance=CHOSEN["a fair fifth"])
    files = logged(how, adapt="frozen", initial_threshold=0.9999)
    result, skipped = calibrated(config_of(), *files)
    error = math.sqrt(0.09 / 1000)
    assert POOL.coverage_at(result.streams[0].fit.threshold) == pytest.approx(0.9, abs=3.5 * error)
    assert "outside what was served" in skipped.warnings()[0]
