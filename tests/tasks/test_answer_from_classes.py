"""`answer` from a classifier's probabilities, judged by a `label`."""

import json
import math

import numpy as np
import pytest

import monitor
from monitor.core.packing import pack
from monitor.formats.errors import Refusal
from monitor.tasks import build_task
from tests.support.core import Core, config_of, examples_of

SHOWN = {"threshold": 0.5}
PROBS = {"a": 0.7, "b": 0.3}
PROMISES = pytest.mark.parametrize("promise", ["all", "shown"])


@pytest.mark.parametrize(
    ("options", "fields", "right", "wrong"),
    [
        ({}, {"probs": PROBS}, " A", "b"),
        ({}, {"probs": [0.3, 0.7]}, "1.0", "0"),
        ({}, {"probs": 0.3}, "false", "true"),
        ({}, {"logprobs": {"a": math.log(0.7), "b": -2}}, "a", "b"),
        ({}, {"probs": [{"label": "b", "score": 0.3}, {"label": "a", "score": 0.7}]}, "a", "b"),
        ({"classes": ["x", 5]}, {"probs": [0.3, 0.7]}, "5", "x"),
        ({}, {"confidence": 0.7, "probs": {"b": 0.5, "a": 0.5}}, "a", "b"),
    ],
)
def test_a_label_judges_the_top_class_as_correct_would(options, fields, right, wrong):
    task = build_task({"task": "answer", **options})
    features = task.unpack(pack(task.read(fields, "1")))
    assert task.signal(features) == pytest.approx(0.7)
    assert task.judge(features, 0.5, right) == task.judge(features, 0.5, True)
    assert task.judge(features, 0.5, wrong) == task.judge(features, 0.5, False)
    assert not task.judge(features, 0.5, wrong).covered


def test_a_prediction_with_no_confidence_of_any_kind_is_refused():
    with pytest.raises(Refusal, match="`confidence`, `probs` or `logprobs`"):
        build_task({"task": "answer"}).read({"scores": [1]}, "1")


def test_a_bare_confidence_is_stored_as_it_always_was():
    task = build_task({"task": "answer"})
    assert pack(task.read({"confidence": 1}, "1")) == pack(1.0)
    assert task.judge(task.unpack(pack(0.9)), 0.5, False).score == 0.9


def test_delta_may_change_over_stored_state():
    core = Core({"task": "answer", "promise": "shown"})
    core.predict(1, probs=PROBS, served=SHOWN)
    core.commit()
    core = Core({"task": "answer", "promise": "shown", "delta": 0.2}, core.store)
    core.label(1, label="b")
    assert core.totals("labels", "misses") == (1, 1)


@PROMISES
def test_a_label_of_no_class_is_a_miss_and_unlisted(promise):
    core = Core({"task": "answer", "promise": promise})
    core.predict(1, probs=PROBS, served=SHOWN)
    core.label(1, label="z")
    assert core.totals("labels", "misses", "unlisted") == (1, 1, 1)


@PROMISES
def test_labels_of_either_kind_correct_each_other(promise):
    core = Core({"task": "answer", "promise": promise, "trust_priority": None})
    core.label(1, label="b")
    core.predict(1, probs=PROBS, served=SHOWN)
    misses = [core.totals("misses")]
    for priority, label in enumerate([{"correct": True}, {"label": "b"}, {"label": "a"}], 1):
        core.label(1, priority=priority, **label)
        misses.append(core.totals("misses"))
    assert misses == [(1,), (0,), (1,), (0,)]


@pytest.mark.parametrize("is_early", [False, True])
def test_a_label_for_a_bare_confidence_is_refused_with_the_cause(is_early):
    core = Core({"task": "answer"})
    events = [lambda: core.predict(1, confidence=0.7), lambda: core.label(1, label="a")]
    for event in events[:: -1 if is_early else 1]:
        event()
    assert "gave only `confidence`" in core.last_refusal()
    core.label(1, label="a", correct=True)
    assert core.totals("labels", "rejected") == (1, {"invalid_label": 1})
    with pytest.raises(Refusal, match="gave only `confidence`"):
        examples_of(config_of({"task": "answer"}), [{"id": 1, "confidence": 0.7, "label": "a"}])


def test_a_label_for_a_classifier_passes_over_a_bare_confidence_with_its_id():
    core = Core(models={"sets": {"task": "classification"}, "gate": {"task": "answer"}})
    core.predict(1, model="sets", probs=PROBS)
    core.predict(1, model="gate", confidence=0.7)
    core.label(1, label="a")
    assert core.totals("rejected", "pending") == ({}, 1)


def classified(count):
    """Each row from a classifier, and again as a confidence with `correct`."""
    rng = np.random.default_rng(0)
    for number, probs in enumerate(rng.dirichlet([0.1] * 3, count).tolist()):
        label, top = int(rng.choice(3, p=probs)), int(np.argmax(probs))
        yield (
            {"id": number, "probs": probs, "label": label},
            {"id": number, "confidence": probs[top], "correct": label == top},
        )


@pytest.mark.slow
@PROMISES
def test_a_csv_file_calibrates_and_replays_as_its_confidences_do(promise, tmp_path):
    rows, plain = zip(*classified(1200), strict=True)
    lines = (",".join(map(str, [row["id"], *row["probs"], row["label"]])) for row in rows)
    path = tmp_path / "rows.csv"
    path.write_text("\n".join(["id,probs.0,probs.1,probs.2,label", *lines]))
    options = {"task": "answer", "promise": promise, "alpha": 0.05}
    fit = monitor.calibrate(path, **options)
    assert 0 < fit.threshold == monitor.calibrate(list(plain), **options).threshold < 1
    assert fit.decide({"id": 1, "probs": [0, 1, 0]}).output is True
    ours, theirs = (monitor.replay(each, **options).summary for each in (path, list(plain)))
    for name in ("labels", "misses", "threshold"):
        assert ours["streams"][0][name] == theirs["streams"][0][name]


@PROMISES
def test_a_judge_and_its_reviews_may_give_labels(promise):
    def streams(form):
        core = Core({"task": "answer", "promise": promise, "trust_priority": 1})
        for number, row in enumerate(each[form] for each in classified(300)):
            core.predict(number, served={"threshold": 0.7}, **row)
            core.label(number, **row)
            if number % 3:
                core.label(number, priority=1, **row)
        assert core.totals("labels") > (100,)
        return json.dumps(core.summary()["streams"])

    assert streams(0) == streams(1)
