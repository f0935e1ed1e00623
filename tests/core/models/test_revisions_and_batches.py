"""Corrected labels, silence and held batches, in the engine alone."""

from itertools import permutations

import pytest

from monitor.formats.errors import ConfigError
from monitor.formats.events import Kind
from monitor.formats.hashing import tiebreak
from tests.support.core import DAY, NOW, Core

START, HOUR = NOW - 30 * DAY, 3600
SERVED = {"probs": {"A": 0.7, "B": 0.2, "C": 0.1}, "served": {"threshold": 0.5}}
SILENT = {"assume_correct_after": "1h", "initial_threshold": 0.5}


def window(core):
    stream = core.models["quiz"].state.versions[""].pooled
    return stream.window.count, stream.window.ranking.threshold(0.5)


def controller(core):
    return core.models["quiz"].state.versions[""].pooled.controller


@pytest.mark.parametrize("restarts", [False, True])
def test_the_highest_priority_gives_the_totals_and_the_score_in_every_order(restarts):
    events = [
        (Kind.PREDICTION, SERVED),
        (Kind.LABEL, {"label": "C", "weight": 3}),
        (Kind.LABEL, {"label": "A", "priority": 1}),
        (Kind.LABEL, {"label": "B", "priority": 2, "weight": 2}),
    ]
    for order in permutations(events):
        core = Core()
        for kind, fields in order:
            core.take(kind, {"id": 1, **fields})
            if restarts:
                core.restart()
        assert core.totals("labels", "misses", "weighted_coverage") == (1, 1, 0), order
        assert core.totals("orphan_labels", "unlabelled") == (0, 0), order
        assert window(core) == (1, 0.8), order


@pytest.mark.parametrize(("review", "overruled"), [("A", 0), ("B", 1)])
@pytest.mark.parametrize("judge_first", [True, False])
def test_the_judge_is_overruled_whichever_label_comes_first(review, overruled, judge_first):
    core, labels = Core(), [{"label": "A"}, {"label": review, "priority": 1}]
    core.predict(1, **SERVED)
    for label in labels if judge_first else reversed(labels):
        core.label(1, **label)
    assert core.totals("reviewed_labels", "overruled_labels") == (1, overruled)
    assert core.totals("labels", "misses", "revised_labels") == (1, overruled, judge_first)


@pytest.mark.parametrize("model", [{}, {"trust_priority": 2}], ids=["trusted", "a judge's"])
@pytest.mark.parametrize(
    ("sent", "stands"),
    [
        ([("A", None), ("B", None)], "B"),
        ([("A", None), ("B", None), ("A", None)], "B"),  # A redelivery.
        ([("A", 2), ("B", 1)], "A"),
        ([("A", 1), ("B", 1)], "B"),
        ([("A", 1), ("B", 1), ("A", 1)], "B"),
        ([("A", 1), ("B", 2), ("A", 1), ("B", 2)], "B"),
        *((sent, "A") for sent in permutations([("A", 1), ("B", 2), ("A", 3)])),
    ],
)
@pytest.mark.parametrize("early", [False, True])
def test_of_one_priority_the_later_label_stands_by_its_time_and_then_by_arrival(
    model, sent, stands, early
):
    core = Core(model)
    for turn, (label, ts) in enumerate(sent):
        if not early:
            core.predict(1, **SERVED)
        core.label(1, NOW + turn, label=label, ts=ts and NOW + ts, priority=1)
        core.restart()
    core.predict(1, **SERVED)
    counts = core.stream()["judge"] if model else core.stream()
    assert (counts["labels"], counts["coverage"]) == (1, stands == "A")


def test_a_revision_moves_the_debt_by_one_miss():
    core = Core({"score": "given"})
    for number in range(50):
        core.score(number, 0.5)
    core.predict("late", scores={"A": 0, "B": 2})
    core.label("late", label="A")
    debt = controller(core).debt
    core.label("late", label="B", priority=1)
    assert controller(core).debt == pytest.approx(debt + 1)


def test_a_score_that_has_left_the_window_is_revised_in_the_totals_alone():
    core = Core({"score": "given", "window": 1, "alpha": 0.5})
    core.predict(1, scores={"A": 0.1, "B": 0.9}, served={"threshold": 0.5})
    core.label(1, label="A")
    core.score(2, 0.2, served={"threshold": 0.5})
    core.label(1, label="B", priority=1)
    assert (core.totals("labels", "misses"), window(core)) == ((2, 1), (1, 0.2))


def test_an_alarm_keeps_the_first_verdicts():
    core = Core()
    for priority, label in enumerate("BA"):
        for number in range(100):
            core.predict(number, **SERVED)
            core.label(number, label=label, priority=priority)
    assert core.stream()["coverage"] == 1
    assert "coverage" in core.stream()["alarms"]


def test_a_complaint_is_told_no_sooner_than_silence_and_a_later_one_revises():
    core = Core(SILENT)
    for name in ("prompt", "late", "never"):
        core.predict(name, START, **SERVED)
    core.label("prompt", START + 60, covered=False)
    core.restart()
    core.engine.advance(START + HOUR - 1)
    assert core.totals("labels", "misses") == (0, 0)
    core.engine.advance(START + HOUR + 1)
    assert core.totals("labels", "misses", "unlabelled") == (3, 1, 0)
    core.restart()
    core.label("late", START + DAY, covered=False)
    assert core.totals("labels", "misses", "revised_labels", "overruled_labels") == (3, 2, 1, 0)


def test_a_complaint_after_the_horizon_is_an_orphan():
    core = Core(SILENT, label_horizon="2h")
    core.predict(1, START, **SERVED)
    core.label(1, START + 3 * HOUR, covered=False)
    assert core.totals("labels", "misses", "orphan_labels") == (1, 0, 1)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({**SILENT, "feedback": "full"}, "needs `feedback: served`"),
        ({"assume_correct_after": "1h"}, "finite `initial_threshold`"),
        ({**SILENT, "assume_correct_after": "7d"}, "under `label_horizon`"),
    ],
)
def test_silence_that_cannot_work_is_a_config_error(model, cause):
    with pytest.raises(ConfigError, match=cause):
        Core(model)


def test_a_batch_is_held_until_a_pause_and_applied_in_the_order_of_id_hashes():
    core = Core({"score": "given", "label_batch": "10m", "window": 1, "alpha": 0.5})
    for number in range(20):
        core.score(number, number, START + number)
    core.engine.advance(START + 19 + 599)
    assert core.totals("labels", "held_labels") == (0, 20)
    core.engine.advance(START + 19 + 600)
    assert core.totals("labels", "held_labels") == (20, 0)
    assert window(core) == (1, max(range(20), key=lambda number: tiebreak(str(number))))


@pytest.mark.parametrize(("limit", "minutes"), [(None, 200), ("30m", 30)])
def test_labels_that_never_pause_wait_no_longer_than_the_limit(limit, minutes):
    core = Core({"score": "given", "label_batch": "10m", "label_batch_limit": limit})
    for minute in range(minutes):
        core.score(minute, 0.5, START + 60 * minute)
    assert core.totals("labels") == (0,)
    core.engine.advance(START + 60 * minutes)
    assert core.totals("labels", "held_labels") == (minutes, 0)


def test_held_labels_and_their_revisions_survive_restarts():
    def run(between):
        core = Core({"label_batch": "10m"})
        for priority, label in enumerate("BA"):
            for number in range(30 - 10 * priority):
                core.predict(number, START + priority, **SERVED)
                core.label(number, START + priority, label=label, priority=priority)
                between(core)
        assert core.totals("labels", "held_labels") == (0, 50)
        core.engine.advance(START + HOUR)
        between(core)
        return core

    restarted, unbroken = run(Core.restart), run(Core.commit)
    assert restarted.totals("labels", "misses", "revised_labels", "held_labels") == (30, 10, 20, 0)
    assert restarted.summary() == unbroken.summary()


def test_held_labels_are_applied_once_label_batch_leaves_the_config():
    core = Core({"score": "given", "label_batch": "10m"})
    core.score(1, 0.5, START)
    core.commit()
    core = Core({"score": "given"}, core.store)
    core.engine.advance(START + 1)
    assert core.totals("labels", "held_labels") == (1, 0)
