"""`forget` undoes a broken labeller's work, and keeps the totals."""

import numpy as np
import pytest

from monitor.core.facts import Forget
from tests.support.core import NOW, Core

BROKE_AT = NOW - 5000


def feed(core, count, start, is_broken=False, **fields):
    for n, score in enumerate(np.random.default_rng(int(start)).random(count).tolist()):
        event_id = f"{start}-{n}"
        core.predict(event_id, start + n, scores={"A": score, "B": 2 + score}, **fields)
        core.label(event_id, start + n, label="B" if is_broken and n % 2 else "A", priority=1)


def forget(core, version=None):
    core.stored.apply(Forget("quiz", version, BROKE_AT, "bad export", NOW))


def broken(**settings):
    core = Core({"score": "given", "min_labels": 100, **settings})
    feed(core, 1000, BROKE_AT - 2000)
    feed(core, 600, BROKE_AT, is_broken=True)
    return core


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"adapt": "rolling"}, {"trust_priority": 1}])
def test_the_threshold_and_the_alarms_are_those_of_the_good_labels(settings):
    core = broken(**settings)
    before = core.stream()
    assert before["threshold"] > 2 and before["alarms"]
    forget(core)
    core.restart()
    after = core.stream()
    # The 0.9 quantile of 1,000 uniform scores has a standard error of 0.0095.
    assert after["threshold"] == pytest.approx(0.9, abs=0.04)
    assert (after["window_labels"], after["alarms"], after["verdict"]) == (1000, [], "unknown")
    assert (after["labels"], after["misses"]) == (before["labels"], before["misses"])
    feed(core, 600, NOW - 600)
    assert core.stream()["verdict"] == "kept"


def test_held_labels_are_forgotten_too():
    core = broken(label_wait=1000)
    core.engine.advance(BROKE_AT - 1)
    forget(core)
    core.engine.advance(NOW)
    assert core.totals("labels", "window_labels", "held_labels") == (1600, 1000, 0)


def test_another_version_is_left_alone():
    core = broken()
    feed(core, 200, BROKE_AT + 1000, model_version="v2")
    forget(core, "")
    assert [stream["window_labels"] for stream in core.summary()["streams"]] == [1000, 200]


def test_the_correction_of_a_forgotten_label_is_learnt_as_a_new_one():
    core = broken()
    forget(core)
    for n in range(600):
        core.label(f"{BROKE_AT}-{n}", label="A", priority=2)
    core.models["quiz"].end_log(NOW)
    assert core.totals("labels", "window_labels") == (1600, 1600)
    assert not any(each["kind"] == "judge" for each in core.summary()["inferred"])
    assert core.stream()["threshold"] < 1
