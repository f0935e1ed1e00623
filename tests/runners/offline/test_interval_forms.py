"""Scores of two forms never share a threshold."""

import pytest

from tests.support.core import config_of
from tests.support.offline import Calibrate, Replay

SCALED = [{"id": n, "point": 0, "scale": 10, "value": n} for n in range(1, 20)]


@pytest.mark.parametrize("other", [{"point": 0}, {"lower": -1, "upper": 1}])
def test_rows_of_another_form_are_refused_wherever_they_are(other):
    config = config_of({"task": "interval"})
    odd = [{"id": f"x{n}", "value": n, **other} for n in (11, 12, 13)]
    for rows in (SCALED + odd, odd + SCALED):
        run, replay = Calibrate(config, rows), Replay(config, rows)
        assert (run.thresholds, len(run.refusals)) == ([1.8], 3)
        assert "others have `point` and `scale`" in run.refusals[0]
        assert (replay.labels, replay.refusals) == (19, run.refusals)


def test_each_version_has_its_own_form():
    plain = [{**row, "scale": None, "model_version": "b", "id": -row["id"]} for row in SCALED]
    assert Calibrate(config_of({"task": "interval"}), SCALED + plain).thresholds == [1.8, 18]
