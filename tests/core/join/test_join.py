import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import read_time
from monitor.formats.wire import parse_object
from tests.support.core import DAY, NOW, Core

SERVED = {"probs": {"A": 0.8, "B": 0.2}, "served": {"threshold": 0.5}}
TWO_MODELS = {"quiz": {"task": "classification"}, "shadow": {"task": "classification"}}


@given(
    st.permutations([(kind, number) for kind in "ppll" for number in range(6)]), st.integers(0, 23)
)
def test_any_order_with_repeats_and_a_restart_gives_the_same_totals(events, restart_at):
    core = Core()
    for at, (kind, number) in enumerate(events):
        if at == restart_at:
            core.restart()
        if kind == "p":
            core.predict(number, **SERVED)
        else:
            core.label(str(number), label="B" if number < 2 else "A")
    names = (
        "predictions",
        "labels",
        "misses",
        "duplicate_predictions",
        "duplicate_labels",
        "pending",
        "orphan_labels",
    )
    assert core.totals(*names) == (6, 6, 2, 6, 6, 0, 0)


@pytest.mark.parametrize("early", [False, True])
def test_the_later_of_two_labels_that_disagree_wins(early):
    core = Core()
    if not early:
        core.predict(1, **SERVED)
    core.label(1, label="B")
    core.label(1, label="A")
    if early:
        core.predict(1, **SERVED)
    assert core.totals(
        "labels", "misses", "conflicting_labels", "window_labels", "orphan_labels"
    ) == (1, 0, 0, 1, 0)


def test_a_label_judges_every_model_with_its_id_even_one_that_comes_later():
    core = Core(models=TWO_MODELS)
    core.predict(1, model="quiz", **SERVED)
    core.predict(1, model="quiz", model_version="next", **SERVED)
    core.label(1, label="A")
    core.predict(1, model="shadow", **SERVED)
    assert [stream["labels"] for stream in core.summary()["streams"]] == [1, 1, 1]
    assert core.totals("duplicate_labels", "pending") == (0, 0)


def test_a_label_that_names_a_model_judges_only_that():
    core = Core(models=TWO_MODELS)
    for model in TWO_MODELS:
        core.predict(1, model=model, **SERVED)
    core.label(1, model="shadow", label="A")
    assert [core.stream(model=model)["labels"] for model in TWO_MODELS] == [0, 1]


def test_a_judgement_of_one_output_is_ambiguous_between_two():
    core = Core(models=TWO_MODELS)
    for model in TWO_MODELS:
        core.predict(1, model=model, **SERVED)
    core.label(1, correct=True)
    assert core.totals("rejected", "pending") == ({"ambiguous": 1}, 2)


def test_coverage_is_of_the_labelled_predictions_alone():
    core = Core()
    for number in range(100):
        core.predict(number, **SERVED)
    for number in range(10):
        core.label(number, label="A" if number else "B")
    assert core.totals("coverage", "labels", "pending") == (0.9, 10, 90)


def test_a_null_label_is_counted_and_a_real_one_still_joins():
    core = Core()
    core.predict(1, **SERVED)
    core.label(1, label=None)
    assert core.totals("labels", "rejected") == (0, {"null_label": 1})
    core.label(1, label="A")
    assert core.totals("labels", "misses") == (1, 0)


@pytest.mark.parametrize("early", [False, True])
def test_a_label_of_the_wrong_kind_is_refused_and_the_right_one_joins(early):
    core = Core()
    if not early:
        core.predict(1, **SERVED)
    core.label(1, value=3.5)
    core.label(1, label="A")
    if early:
        core.predict(1, **SERVED)
    assert core.totals("labels", "rejected", "orphan_labels") == (1, {"invalid_label": 1}, 0)
    assert "takes `label`" in core.last_refusal()


def test_what_waits_out_the_horizon_is_counted_and_leaves_the_disk():
    core = Core()
    core.predict("unlabelled", NOW - 8 * DAY, **SERVED)
    core.label("orphan", NOW - 8 * DAY, label="A")
    core.predict("matched", NOW - 8 * DAY, **SERVED)
    core.label("matched", NOW - 2 * DAY, label="A")
    core.restart()
    core.engine.advance(NOW - 1.5 * DAY)
    assert core.totals("pending", "waiting_labels") == (1, 1)
    core.engine.advance(NOW)
    core.commit()
    assert core.totals("pending", "expired_predictions", "expired_labels", "labels") == (0, 1, 1, 1)
    assert not [key for key in core.store if key.startswith((b"e/", b"x/"))]


def test_a_label_past_the_horizon_is_an_orphan_whether_or_not_timers_have_run():
    core = Core()
    core.predict(1, NOW - 8 * DAY, **SERVED)
    core.label(1, NOW, label="A")
    assert core.totals("labels", "unlabelled", "orphan_labels") == (0, 1, 1)


def test_a_record_dated_next_year_expires_nothing_and_still_joins():
    core = Core()
    core.predict(1, NOW - 30 * DAY, **SERVED)
    core.predict(2, NOW + 365 * DAY, **SERVED)
    core.label(1, NOW + 365 * DAY, label="A")
    core.label(2, NOW - 29 * DAY, label="A")
    assert core.totals("labels", "unlabelled") == (2, 0)


def test_past_max_pending_the_oldest_are_evicted():
    core = Core(max_pending=10)
    for number in range(25):
        core.predict(number, **SERVED)
        if number % 7 == 0:
            core.restart()
    core.label(14, label="A")
    core.label(24, label="A")
    assert core.totals("labels", "evicted_predictions", "pending") == (1, 16, 8)


def test_one_id_cannot_hold_unbounded_rows_or_labels():
    core = Core()
    for number in range(limits.PREDICTIONS_PER_ID + 1):
        core.predict("busy", model_version=number, **SERVED)
    for number in range(limits.LABELS_PER_ID + 1):
        core.label("early", label=f"class {number}")
    assert core.totals("rejected") == ({"crowded_id": 2},)


@pytest.mark.parametrize(
    ("fields", "reason", "cause"),
    [
        ({"group": "*"}, "invalid_prediction", "reserved"),
        ({"model": "quizz"}, "unknown_model", "quizz"),
        ({"ts": "yesterday"}, "invalid_prediction", "RFC 3339"),
        ({"served": {}}, "invalid_prediction", "threshold"),
        ({"served": {"threshold": float("nan")}}, "invalid_prediction", "a finite number"),
    ],
)
def test_a_bad_prediction_is_refused_with_its_cause(fields, reason, cause):
    core = Core()
    core.predict(1, **{**SERVED, **fields})
    assert core.totals("rejected", "pending") == ({reason: 1}, 0)
    assert cause in core.last_refusal()


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (None, "tombstone"),
        (b"\xff\xfe", "invalid_json"),
        (b'{"p":NaN}', "invalid_json"),
        (b"[1]", "invalid_json"),
        (b'{"id":1}{"id":2}', "invalid_json"),
        (b'{"id":"\xff"}', "invalid_json"),
        (b"", "invalid_json"),
    ],
)
def test_bytes_that_are_no_event_are_refused(raw, reason):
    with pytest.raises(Refusal) as refused:
        parse_object(raw)
    assert refused.value.reason == reason


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
@pytest.mark.parametrize(
    "ts",
    [
        "2026-12-25T10:00:00",
        "2026-12-25t10:00:00z",
        "2026-12-25T19:00:00+09:00",
        1798192800,
        1798192800000,
    ],
)
def test_every_spelling_of_a_time_is_one_moment_in_any_zone(ts, zone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        seconds = read_time(ts, Reason.INVALID_LABEL)
    time.tzset()
    assert seconds == 1798192800
