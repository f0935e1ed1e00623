"""Coverage by true class, and `by_class`, against the truth of a simulation."""

import numpy as np
import pytest

from monitor.core.facts import Forget, Pin, Pinned
from monitor.core.models.commands import refuse_impossible
from monitor.formats.errors import ConfigError
from monitor.formats.slices import CLASS, GROUP, POOL, Slice
from tests.support.core import NOW, Core, config_of
from tests.support.data import data_rows
from tests.support.slices import SlicesLoop, is_on_target, uneven_rows

BY_CLASS = {"by_class": True}


def pool(loop):
    return loop.summary()["streams"][0]


def classes(loop):
    return {each["class"]: each for each in pool(loop)["classes"]}


def counts(loop):
    return {name: (each["labels"], each["misses"]) for name, each in classes(loop).items()}


def true_counts(loop):
    return {name: (len(each), (~each).sum()) for name, each in loop.by_class().items()}


def thresholds(loop):
    (entry,) = loop.document().thresholds
    return entry.classes, entry.other_classes


def test_a_weak_class_is_named_first_and_leaves_the_verdict_alone_unless_it_is_promised():
    loop = SlicesLoop().run(uneven_rows(4000)).finish()
    assert loop.by_class()["0"].mean() < 0.75
    assert counts(loop) == true_counts(loop)
    listed = pool(loop)["classes"]
    assert (listed[0]["class"], listed[0]["verdict"]) == ("0", "broken")
    assert [each["coverage"] for each in listed] == sorted(each["coverage"] for each in listed)
    assert (pool(loop)["verdict"], pool(loop)["reasons"]) == ("kept", ["weak_class"])
    assert "class '0' at 0." in pool(loop)["explanations"]["weak_class"]
    assert not [each for each in loop.summary()["alarms"] if "class" in each]
    assert thresholds(loop) == (None, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "score",
    [{"score": "lac"}, {"score": "aps"}, {"score": "aps", "randomize": False}, {"score": "raps"}],
    ids=str,
)
def test_by_class_covers_each_class(score):
    loop = SlicesLoop(**BY_CLASS, **score).run(uneven_rows(5000, classes=4)).finish()
    assert all(map(is_on_target, loop.by_class(start=1000).values()))
    assert counts(loop) == true_counts(loop)
    assert pool(loop)["mean_size"] == pytest.approx(loop.size())
    assert pool(loop)["verdict"] == "kept"


@pytest.mark.slow
def test_a_promised_class_that_gets_harder_breaks_the_model_and_the_adaptive_rule_mends_it():
    rows = uneven_rows(4000, classes=4), uneven_rows(6000, 1, classes=4, harder=[2])
    frozen = SlicesLoop(**BY_CLASS, adapt="frozen", window=400).run(rows[0]).run(rows[1][:1200])
    assert frozen.by_class(start=4000)["2"].mean() < 0.8
    assert pool(frozen)["verdict"] == classes(frozen)["2"]["verdict"] == "broken"
    assert "class '2'" in pool(frozen)["explanations"]["weak_class"]
    (alarm,) = (a for a in frozen.summary()["alarms"] if a["kind"] == "coverage" and "class" in a)
    assert alarm["class"] == "2" and "group" not in alarm
    adaptive = SlicesLoop(**BY_CLASS).run(rows[0]).run(rows[1])
    assert adaptive.by_class(start=6000)["2"].mean() > 0.9 - 4 * 0.3 / np.sqrt(1000)


def test_clients_that_serve_the_pooled_threshold_break_a_promised_class():
    core = Core({**BY_CLASS, "min_labels": 100})
    for number, row in enumerate(uneven_rows(3000, classes=4)):
        threshold = min(core.models["quiz"].serving("", "").threshold, 1)
        core.predict(number, probs=row["probs"], served={"threshold": threshold})
        core.label(number, label=row["label"])
    assert (core.stream()["verdict"], core.stream()["reasons"]) == ("broken", ["weak_class"])


def test_what_is_judged_is_the_list_that_was_served():
    core = Core(BY_CLASS)
    for number, listed in enumerate((["B"], ["A", "B"], [])):
        core.predict(
            number, probs={"A": 0.9, "B": 0.1}, served={"threshold": 0.5, "classes": listed}
        )
        core.label(number, label="B")
    assert core.totals("labels", "misses", "mean_size") == (3, 1, 1.0)
    core.predict(3, probs={"A": 0.9, "B": 0.1}, served={"threshold": 0.5, "classes": ["C"]})
    assert "`served.classes`" in core.last_refusal()


def test_served_classes_means_nothing_to_a_model_without_by_class():
    core = Core()
    core.predict(0, probs={"A": 0.9, "B": 0.1}, served={"threshold": 0.5, "classes": "theirs"})
    core.label(0, label="B")
    assert core.totals("labels", "misses") == (1, 1)


@pytest.mark.slow
def test_rare_classes_share_a_threshold_from_their_own_scores():
    """The pooled threshold would miss nearly all of them."""
    rng, rows = np.random.default_rng(0), []
    for label in np.where(rng.random(6000) < 0.8, 0, rng.integers(1, 100, 6000)).tolist():
        probs = np.full(100, 0.001)
        probs[label] = rng.uniform(0.002, 0.3) if label else rng.uniform(0.5, 0.9)
        rows.append({"probs": probs.tolist(), "label": label})
    loop = SlicesLoop(**BY_CLASS).run(rows).finish()
    assert list(thresholds(loop)[0]) == ["0"]
    rare = [each for name, each in loop.by_class(start=1000).items() if name != "0"]
    assert is_on_target(np.concatenate(rare))
    assert pool(loop)["other_classes"]["labels"] >= sum(row["label"] != 0 for row in rows)


def test_a_class_that_gets_its_own_threshold_is_no_longer_blamed_for_the_shared_one():
    core = Core({**BY_CLASS, "score": "given", "min_labels": 100})
    for number in range(30):
        assert bool(core.summary()["alarms"]) == (core.summary()["verdict"] == "broken")
        was = core.summary()["verdict"]
        core.predict(number, scores={"A": 0.9}, served={"threshold": 0.5, "classes": []})
        core.label(number, label="A")
    (own,) = core.stream()["classes"]
    assert (was, own["verdict"], own["threshold"]) == ("broken", "unknown", 0.9)
    assert core.stream()["other_classes"]["verdict"] == "unknown"
    assert all(each["cleared_at"] for each in core.summary()["alarms"] if "class" in each)


def test_classes_past_the_cap_are_pooled_and_counted():
    loop = SlicesLoop(**BY_CLASS, max_classes=3).run(uneven_rows(3000)).finish()
    truth, found = true_counts(loop), counts(loop)
    past = [truth.pop(name) for name in truth.keys() - found.keys()]
    assert found == truth | {"__overflow__": tuple(np.sum(past, axis=0))}
    assert (len(past), thresholds(loop)[0].keys()) == (5, truth.keys())


@pytest.mark.slow
def test_a_correction_moves_a_label_to_its_true_class():
    def first_wrong(row):
        wrong = [{"label": (row["label"] + 1) % 4}] * (row["segments"]["language"] == "fi")
        return [*wrong, {"label": row["label"], "priority": 1}]

    loop = SlicesLoop(**BY_CLASS).run(uneven_rows(5000, classes=4), first_wrong).finish()
    assert counts(loop) == true_counts(loop)
    assert all(map(is_on_target, loop.by_class(start=1000).values()))
    windows = loop.core.models["quiz"].state.versions[""].slices[CLASS]
    assert {name: each.window.count for name, each in windows.items()} == {
        name: labels for name, (labels, _) in true_counts(loop).items()
    }


@pytest.mark.slow
def test_with_a_judge_the_classes_rest_on_reviews_alone():
    def judged(row):
        review = [{"label": row["label"], "priority": 1}] * (row["segments"]["tier"] == "free")
        return [{"label": int(np.argmax(row["probs"]))}, *review]

    rows = uneven_rows(8000, classes=4)
    loop = SlicesLoop(**BY_CLASS, trust_priority=1).run(rows, judged).finish()
    loop.served = [each for each in loop.served if each[0]["segments"]["tier"] == "free"]
    assert counts(loop) == true_counts(loop)
    assert all(map(is_on_target, loop.by_class(start=400).values()))


@pytest.mark.slow
@pytest.mark.parametrize("model", [{}, BY_CLASS, {**BY_CLASS, "label_wait": "300s"}], ids=str)
def test_a_restart_changes_nothing(model):
    rows = uneven_rows(1500)
    steady, restarted = SlicesLoop(**model).run(rows), SlicesLoop(**model)
    for start in range(0, len(rows), 250):
        restarted.run(rows[start : start + 250]).core.restart()
    assert restarted.summary() == steady.summary()
    assert restarted.document() == steady.document()


@pytest.mark.slow
def test_by_class_can_be_turned_on_and_off_over_stored_state():
    loop = SlicesLoop().run(uneven_rows(3000, classes=4))
    loop.core.commit()
    loop.core = Core({**BY_CLASS, "min_labels": 100}, loop.core.store)
    assert pool(loop)["verdict"] == "broken"
    assert [each["class"] for each in loop.summary()["alarms"] if "class" in each] == ["0"]
    loop.run(uneven_rows(4000, 1, classes=4)).core.commit()
    assert all(map(is_on_target, loop.by_class(start=3500).values()))
    assert pool(loop)["verdict"] == "kept"
    loop.core = Core({"min_labels": 100}, loop.core.store)
    assert thresholds(loop) == (None, None)
    assert counts(loop.finish()) == true_counts(loop)


def test_a_pin_holds_one_class_or_all_of_them():
    loop = SlicesLoop(**BY_CLASS).run(uneven_rows(1000, classes=4))
    model, (free, other) = loop.core.models["quiz"], thresholds(loop)

    def pin(name, threshold):
        model.apply(Pinned("quiz", None, name, Pin(None, name, threshold, "test", NOW, None)))

    pin(Slice(CLASS, "2"), 0.25)
    assert thresholds(loop) == (free | {"2": 0.25}, other)
    pin(POOL, 0.5)
    assert thresholds(loop) == ({"2": 0.25}, 0.5)
    pin(Slice(GROUP, "vip"), 0.8)
    loop.core.predict("assumed", probs=[0.25] * 4, group="vip")
    assert loop.core.stream("vip")["mean_size"] == 4


def test_a_class_that_is_not_promised_cannot_be_pinned():
    name = Slice(CLASS, "A")
    change = Pinned("quiz", None, name, Pin(None, name, 0.5, "test", NOW, None))
    with pytest.raises(ValueError, match="does not have `by_class`"):
        refuse_impossible(change, config_of().models["quiz"], [], [""])


@pytest.mark.slow
def test_forget_takes_a_broken_labellers_labels_out_of_each_class():
    loop = SlicesLoop(in_flight=0, **BY_CLASS).run(uneven_rows(3000, classes=4))
    before, since = thresholds(loop)[0], loop.now + 0.5
    loop.run(uneven_rows(600, 1, classes=4), lambda row: [{"label": (row["label"] + 1) % 4}])
    assert pool(loop)["verdict"] == "broken"
    loop.core.models["quiz"].apply(Forget("quiz", None, since, "test", loop.now))
    assert pool(loop)["verdict"] == "unknown"
    loop.run(uneven_rows(3000, 2, classes=4))
    assert all(map(is_on_target, loop.by_class(start=3650).values()))
    assert thresholds(loop)[0].keys() == before.keys()


@pytest.mark.parametrize(
    ("model", "why"),
    [
        ({"groups": True}, "cannot be set with `groups` or `segments`"),
        ({"segments": ["tier"]}, "cannot be set with `groups` or `segments`"),
        ({"task": "interval"}, "needs `task: classification`"),
        ({"feedback": "served", "initial_threshold": 0.5}, "needs the true class"),
    ],
)
def test_what_cannot_go_with_by_class_is_a_config_error(model, why):
    with pytest.raises(ConfigError, match=why):
        config_of(BY_CLASS | model)


@pytest.mark.long
def test_on_real_tickets_no_common_class_is_left_behind_and_sets_do_not_grow():
    rows = data_rows("tickets")
    pooled, own = (SlicesLoop(**model).run(rows) for model in ({}, BY_CLASS))
    coverages = [
        np.array([each.mean() for each in loop.by_class(start=2000).values() if len(each) >= 100])
        for loop in (pooled, own)
    ]
    for loop, each in zip((pooled, own), coverages, strict=True):
        print(
            f"weakest {each.min():.2f}, {(each < 0.8).sum()} under 0.8, size {loop.size(2000):.2f}"
        )
    assert coverages[0].min() < 0.6
    assert coverages[1].min() >= 0.8
    assert own.size(start=2000) <= 1.1 * pooled.size(start=2000)
