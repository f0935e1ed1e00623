import math

import numpy as np
import pytest

from monitor.core.models import journal
from monitor.core.packing import pack
from monitor.formats.errors import ConfigError
from tests.support.core import DAY, NOW, Core


def feed(core, restart_every=None):
    scores = np.random.default_rng(0).random(1500).tolist()
    for number, score in enumerate(scores):
        time = NOW - len(scores) + number
        core.predict(
            number,
            time,
            scores={"A": score},
            group="ab"[number % 2] * (number > 300),
            model_version=number % 3 // 2,
        )
        core.label(number - 40, time, label="A")
        if number % 50 == 0:
            core.engine.advance(time)
        if restart_every and number % restart_every == 0:
            core.restart()
    return core.summary()


@pytest.mark.slow
@pytest.mark.parametrize("journal_bytes", [0, 1 << 20])
@pytest.mark.parametrize(
    "settings", [{"adapt": "aci"}, {"adapt": "frozen"}, {"adapt": "rolling", "max_age": "100s"}]
)
def test_snapshot_restore_and_continue_equals_an_unbroken_run(settings, journal_bytes, monkeypatch):
    monkeypatch.setattr(journal, "_LEAST_JOURNAL_BYTES", journal_bytes)
    model = {"score": "given", "window": 200, **settings}
    assert feed(Core(model), restart_every=97) == feed(Core(model))


def stored(**model):
    core = Core({"score": "given", "adapt": "rolling", **model})
    for score in range(1, 100):
        core.score(score, score)
    core.commit()
    return core.store


def test_a_change_of_alpha_or_window_is_applied_to_stored_scores():
    assert Core({"score": "given", "adapt": "rolling", "alpha": 0.45}, stored()).totals(
        "threshold"
    ) == (55,)
    assert Core({"score": "given", "window": 19}, stored()).totals("threshold", "labels") == (
        98,
        99,
    )


def test_a_change_of_score_is_refused_with_the_remedy():
    with pytest.raises(ConfigError, match=r"`score` is 'lac'.*'given'.*new name"):
        Core({"score": "lac"}, stored())


def test_versions_are_capped_and_the_rest_share_a_series_and_the_default():
    core = Core({"score": "given", "max_versions": 3})
    for number in range(200):
        core.score(number, 0.5, model_version=f"v{number}")
    assert len(core.summary()["streams"]) == 4
    overflow = core.stream(model_version="__overflow__")
    assert (overflow["labels"], overflow["threshold"]) == (197, math.inf)


def test_an_idle_version_retires_but_a_quiet_model_keeps_its_last():
    core = Core({"score": "given"})
    core.score(1, 0.5, NOW - 30 * DAY, model_version="old")
    core.score(2, 0.5, NOW - 20 * DAY, model_version="new")
    core.engine.advance(NOW)
    summary = core.summary()
    assert [stream["model_version"] for stream in summary["streams"]] == ["new"]
    assert summary["retired"] == [{"model": "quiz", "predictions": 1, "labels": 1, "misses": 0}]


@pytest.mark.slow
def test_a_flood_of_groups_and_of_mistyped_models_leaves_series_and_memory_capped():
    core = Core({"score": "given", "window": 50})
    for number in range(100_000):
        core.predict(number, scores=[0.5], group=f"g{number}")
    for number in range(1000):
        core.predict(number, scores=[0.5], model=f"quiz{number}")
    assert len(core.summary()["streams"]) == 1 + 200 + 1
    assert core.totals("rejected", "predictions") == ({"unknown_model": 1000}, 100_000)
    assert len(pack(core.models["quiz"].state)) < 600_000
