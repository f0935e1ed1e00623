"""Labels whose delay depends on the outcome, and those whose delay does not."""

import math

import numpy as np
import pytest

from monitor.formats import limits
from monitor.formats.errors import ConfigError
from tests.support.core import Core, Run, closed_loop, model_of
from tests.support.timed import HOUR, LATE_MISSES, START, TimedLoop, office_hours

SERVED = {"probs": {"A": 0.7, "B": 0.3}, "served": {"threshold": 0.5}}


def looped(**settings):
    return TimedLoop(model_of(**settings), np.random.default_rng(0))


def assert_kept_from(start, run, loop):
    settled = Run(run.thresholds[start:], run.covered[start:])
    assert settled.coverage == pytest.approx(0.9, abs=0.01)
    # A threshold that follows late labels doubles the variance of a block's coverage.
    assert settled.worst_block() >= 0.9 - 4.5 * math.sqrt(2 * 0.09 / 1000)
    assert settled.infinite_share == 0
    assert [at for at in loop.paged_at if at >= start] == []


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "written"), [("fixed", 1000), ("spread", 3000)])
@pytest.mark.parametrize("is_written", [True, False])
def test_late_misses_neither_saturate_nor_page(kind, written, is_written):
    loop = looped(label_wait=written if is_written else "auto")
    run = loop.run(loop.rng.random(40_000), LATE_MISSES[kind](1000, loop.rng))
    assert_kept_from(written + 200 if is_written else 20_000, run, loop)
    assert 0.8 * written <= loop.model.hold.wait <= 1.5 * written


@pytest.mark.slow
def test_in_order_of_arrival_the_same_labels_break_the_controller():
    loop = looped(label_wait=0)
    run = loop.run(loop.rng.random(40_000), LATE_MISSES["fixed"](1000, loop.rng))
    assert Run(run.thresholds[20_000:], run.covered[20_000:]).infinite_share > 0.01
    assert loop.paged_at


@pytest.mark.slow
@pytest.mark.parametrize(("wait", "start"), [("5h", 2000), ("auto", 30_000)])
def test_corrections_five_hours_after_confirmations_through_nights_and_weekends(wait, start):
    loop, times = looped(label_wait=wait), office_hours(days=25, per_day=2000)
    run = loop.run(loop.rng.random(len(times)), lambda score, _: 5 * HOUR * (score > 0.7), times)
    assert_kept_from(start, run, loop)
    assert loop.model.hold.wait == pytest.approx(5 * HOUR)


@pytest.mark.slow
@pytest.mark.parametrize(
    "delay",
    [
        lambda loop: 1000,
        lambda loop: loop.rng.exponential(2000),
        lambda loop: loop.rng.choice([0, 5000]),
        lambda loop: -loop.now % 4000,
        lambda loop: -loop.now % 4000 + loop.rng.random() * 600,
    ],
    ids=["fixed", "spread", "two speeds", "batches", "shuffled batches"],
)
def test_auto_holds_nothing_while_coverage_swings_if_delay_ignores_the_outcome(delay):
    loop = looped(adapt="frozen", initial_threshold=0.9)
    hardness = np.tile(np.repeat([1.5, 0.95], [1000, 3000]), 8)
    loop.run(loop.rng.random(len(hardness)) * hardness, lambda *_: delay(loop))
    assert loop.longest_wait == 0


def test_auto_holds_nothing_where_misses_come_first():
    loop = looped()
    loop.run(loop.rng.random(6000), lambda _, missed: 0 if missed else 200)
    assert loop.longest_wait == 0


def test_auto_lets_go_once_misses_are_prompt_again():
    loop = looped(adapt="frozen", initial_threshold=0.9)
    loop.run(loop.rng.random(3000), LATE_MISSES["fixed"](500, loop.rng))
    assert loop.model.hold.wait == 500
    loop.run(loop.rng.random(9000))
    assert (loop.model.hold.wait, loop.model.state.held.queue) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_flood_of_labels_after_an_outage_leaves_the_threshold_finite(seed):
    rng, model = np.random.default_rng(seed), model_of()
    closed_loop(model, rng.random(5000))
    closed_loop(model, rng.random(40_000) * 1.005, batch=40_000)  # It leaves a debt of about 180.
    assert closed_loop(model, rng.random(3000)).infinite_share == 0


@pytest.mark.parametrize("between", [Core.commit, Core.restart])
def test_a_label_counts_at_once_and_is_learnt_when_its_prediction_is_old_enough(between):
    core = Core({"label_wait": "1h"})
    for number in range(10):
        core.predict(number, START + number, **SERVED)
        core.label(number, START + 60, label="AB"[number % 2])
    between(core)
    names = ("labels", "misses", "window_labels", "held_labels")
    assert core.totals(*names) == (10, 5, 0, 10)
    assert "60 minutes old" in core.summary()["label_waits"][0]["explanation"]
    core.engine.advance(START + HOUR + 3.5)
    between(core)
    assert core.totals(*names) == (10, 5, 4, 6)
    core.engine.advance(START + 2 * HOUR)
    between(core)
    assert core.totals(*names, "recent_coverage") == (10, 5, 10, 0, 0.5)


def test_labels_that_are_corrected_while_held_raise_no_alarm():
    core = Core({"label_wait": "1h"})
    for priority, label in enumerate("BA"):
        for number in range(100):
            core.predict(number, START, **SERVED)
            core.label(number, START + priority, label=label, priority=priority)
    core.engine.advance(START + 2 * HOUR)
    assert core.totals("misses", "window_labels", "recent_coverage", "alarms") == (0, 100, 1, [])


def test_past_the_bound_the_oldest_are_learnt_early_and_the_summary_says_so(monkeypatch):
    monkeypatch.setattr(limits, "HELD_LABELS", 20)
    core = Core({"score": "given", "label_wait": "1h"})
    for number in range(50):
        core.score(number, number, START + number)
    assert core.totals("labels", "held_labels", "window_labels") == (50, 20, 30)
    assert "learnt early" in core.summary()["label_waits"][0]["explanation"]


def test_held_labels_are_learnt_once_the_wait_leaves_the_config():
    core = Core({"score": "given", "label_wait": "1h"})
    core.score(1, 0.5, START)
    core.commit()
    core = Core({"score": "given"}, core.store)
    core.engine.advance(START + 1)
    assert core.totals("labels", "window_labels", "held_labels") == (1, 1, 0)


@pytest.mark.parametrize(
    ("wait", "cause"),
    [("soon", "write auto, 0, or"), (-1, "write auto"), ("8d", "over `label_horizon`")],
)
def test_a_wait_that_cannot_work_is_a_config_error(wait, cause):
    with pytest.raises(ConfigError, match=cause):
        Core({"label_wait": wait})
