"""Records as other programs write them: batches, and their spellings of fields."""

import json

import pytest

from monitor.formats import limits
from monitor.formats.errors import ConfigError, Reason, Refusal
from monitor.formats.events import read_time
from monitor.reporting.summary import summarise
from monitor.reporting.view import view_of_engine
from monitor.reporting.wording import conflicts
from tests.support.core import Core, config_of

SERVED = {"served": {"threshold": 0.5}}
TENSORS = {
    "topic": "log",
    "kind": "prediction",
    "each": "zip(value.ids, chunks(value.data, `2`))",
    "fields": {"id": "item[0]", "probs": "item[1]"},
}


def read(inputs, *values, topic="log"):
    core = Core(inputs=inputs)
    for value in values:
        core.record(topic, value)
    return core


def test_a_bad_element_refuses_only_itself_and_its_record_is_kept_once():
    batch = {"ids": list("abcd"), "data": [0.9, 0.1, 7, 0.1, 0.2, 0.8, "x", 0]}
    core = read([TENSORS], batch)
    assert core.totals("predictions", "rejected") == (2, {"invalid_prediction": 2})
    refused = core.engine.ingest.drain_refused()
    assert [each.origin for each in refused] == ["log[0]@0, event 1", "log[0]@0, event 3"]
    assert [each.value and json.loads(each.value) for each in refused] == [batch, None]


def test_where_and_fields_see_each_element_and_its_position():
    batch = {
        "topic": "log",
        "kind": "prediction",
        "each": "value.rows",
        "where": "abs(item.p) > `0.5`",
        "fields": {"id": "join('-', [value.id, to_string(index)])", "probs": "item.p"},
    }
    core = read([batch], {"id": "b", "rows": [{"p": 0.9}, {"p": 0.1}, {"p": "x"}, {"p": 0.6}]})
    assert core.totals("predictions", "rejected") == (2, {"mapping": 1})
    assert core.last_refusal().startswith("element 2: ")
    for event_id in ("b-0", "b-3"):
        core.label(event_id, label=1)
    assert core.totals("labels") == (2,)


def test_a_record_may_be_a_list_of_events():
    inputs = [{"topic": "log", "kind": "prediction", "each": "value"}]
    core = read(inputs, [{"id": 1, "probs": 0.5}, 7, {"id": 2, "probs": 0.5}], [], {"id": 3})
    assert core.totals("predictions", "rejected", "skipped") == (2, {"mapping": 2}, 1)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"ids": [1, 2, 3], "data": [0.5] * 4}, "the lengths of the lists differ: 3, 2"),
        ({"ids": [1, 2], "data": [0.5] * 5}, "5 values do not make chunks of 2"),
        ({"ids": [1, 2]}, "the lengths of the lists differ: 2, 0"),
        ({"ids": 1, "data": [0.5] * 2}, "invalid type"),
        (
            {"ids": [0] * (limits.ELEMENTS + 1), "data": [0] * (2 * limits.ELEMENTS + 2)},
            "over 10,000",
        ),
    ],
)
def test_a_batch_whose_lists_do_not_fit_is_refused_whole(value, cause):
    core = read([TENSORS], value)
    assert not core.summary()["streams"]
    assert cause in core.last_refusal()


def test_a_batch_at_the_limit_is_taken():
    value = {"ids": list(range(limits.ELEMENTS)), "data": [0.5] * 2 * limits.ELEMENTS}
    assert read([TENSORS], value).totals("predictions") == (limits.ELEMENTS,)


def test_records_of_another_kind_and_tombstones_are_skipped():
    typed = TENSORS | {"where": "value.type == 'scored'"}
    assert read([TENSORS], {"type": "ping"}, None).totals("skipped", "rejected") == (2, {})
    assert read([typed], {"type": "ping", "ids": 7}).totals("skipped", "rejected") == (1, {})
    assert read(None, None, topic="labels").totals("skipped", "rejected") == (0, {"tombstone": 1})


@pytest.mark.parametrize("change", [{"each": None}, {"each": "item.rows"}])
def test_an_element_outside_each_is_a_config_error(change):
    with pytest.raises(ConfigError, match="reads `item`, which only"):
        config_of(inputs=[TENSORS | change])


@pytest.mark.parametrize(
    ("model", "field", "numbers", "answer"),
    [
        ({}, "probs", (0.9, 0.1), {"label": "ham"}),
        ({}, "logprobs", (-0.1, -2.4), {"label": "ham"}),
        ({"task": "items"}, "items", (0.9, 0.1), {"relevant": ["ham"]}),
    ],
)
def test_a_list_of_labels_and_scores_is_those_classes(model, field, numbers, answer):
    core = Core(model)
    listed = [{"label": k, "score": v} for k, v in zip(("spam", "ham"), numbers, strict=True)]
    core.predict(0, **{field: listed}, **SERVED)
    core.label(0, **answer)
    assert core.totals("mean_size", "misses", "unlisted") == (1, 1, 0)
    twice = [] if field == "items" else [(listed * 2, "lists a label twice")]
    for bad, cause in (*twice, ([{"label": "a"}], "`score`")):
        core.predict(1, **{field: bad})
        assert f"`{field}`" in core.last_refusal()
        assert cause in core.last_refusal()


@pytest.mark.parametrize(
    ("label", "misses"), [(True, 0), (1, 0), ("True", 0), (False, 1), (0.0, 1)]
)
def test_one_number_is_the_chance_of_the_second_of_two_classes(label, misses):
    core = Core()
    core.predict(0, probs=0.83, **SERVED)
    core.label(0, label=label)
    assert core.totals("mean_size", "misses", "unlisted") == (1, misses, 0)


def test_one_number_must_be_a_chance_between_two_classes():
    core = Core({"classes": ["ham", "spam"]})
    for number, probs in enumerate((1, 1.5, True)):
        core.predict(number, probs=probs, **SERVED)
    core.label(0, label="spam")
    assert core.totals("predictions", "labels", "misses") == (1, 1, 0)


@pytest.mark.parametrize(
    "ts",
    [
        1767225600,
        1767225600000,
        1767225600000000,
        1767225600000000000,
        "1767225600000000000",
        "2026-01-01 00:00:00 UTC",
        "2026-01-01 00:00:00+00",
        "2026-01-01 00:00:00.000000000 +0000 UTC",
        "2026-01-01 01:00:00 +0100 CET",
        "2026-01-01T01:00:00+01:00[Europe/Paris]",
        "2026-01-01T00:00Z[UTC]",
    ],
)
def test_each_spelling_of_a_time_is_one_instant(ts):
    assert read_time(ts, Reason.INVALID_LABEL) == 1767225600


@pytest.mark.parametrize("ts", ["2026-01-01 01:00:00 CET", "2026-01-01T01:00[Europe/Paris]", 1e30])
def test_a_time_whose_offset_or_unit_is_unknown_is_refused(ts):
    with pytest.raises(Refusal, match="`ts`"):
        read_time(ts, Reason.INVALID_LABEL)


def test_whole_numbers_that_pandas_wrote_as_floats_are_integers():
    core = Core()
    core.predict(17.0, probs=0.8, group=0.0, model_version=3.0, **SERVED)
    core.label("17", label=1, model_version=3.0, priority=1.0)
    assert (core.stream("0")["model_version"], core.stream("0")["labels"]) == ("3", 1)
    for event_id in (17.5, 2.0**53):
        core.predict(event_id, probs=0.8)
    assert core.totals("rejected") == ({"invalid_prediction": 2},)


def test_an_update_time_serves_as_a_priority_through_a_restart():
    core = Core()
    core.predict(0, probs=0.8, **SERVED)
    for label, priority in ((0, 1767225600000), (1, 2**63 - 1), (0, -(2**63)), (0, 2**63)):
        core.label(0, label=label, priority=priority)
        core.restart()
    assert core.totals("labels", "misses", "rejected") == (1, 0, {"invalid_label": 1})


@pytest.mark.parametrize("model", [{}, {"trust_priority": 1}], ids=["trusted", "a judge's"])
@pytest.mark.parametrize("labels_first", [False, True])
def test_labels_that_come_after_their_correction_are_counted_apart_from_repeats(
    model, labels_first
):
    core = Core(model)
    if not labels_first:
        core.predict(0, probs=[0.6, 0.2, 0.2], **SERVED)
    for label, ts in ((1, 3), (1, 3), (2, 2), (0, 1)):
        core.label(0, label=label, ts=ts)
    if labels_first:
        core.predict(0, probs=[0.6, 0.2, 0.2], **SERVED)
    assert core.totals("duplicate_labels", "conflicting_labels") == (1, 2)
    assert "a later `ts`" in conflicts(summarise(view_of_engine(core.engine), 0))


def test_a_choice_may_be_typed_in_any_case():
    typed = {"task": "Classification", "score": "APS", "adapt": "Rolling", "classes": ["A", "b"]}
    config = config_of(typed, inputs=[{"topic": "Log", "kind": "Label"}])
    model = config.models["quiz"]
    assert (model.task.task, model.task.score, model.adapt) == ("classification", "aps", "rolling")
    assert (model.task.classes, config.inputs[0].topic) == (("A", "b"), "Log")
