"""The suite that every task passes. A new task adds its examples to `EXAMPLES`."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.packing import pack
from monitor.tasks import TASKS, build_task, infer_options

UNIT = st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.floats(0, 1)
THRESHOLDS = st.sampled_from([-math.inf, math.inf]) | UNIT | st.floats(-3, 6)


@st.composite
def classification(draw):
    score = draw(st.sampled_from(["lac", "aps", "raps", "given"]))
    weights = draw(st.dictionaries(st.sampled_from("ABCDE"), UNIT, min_size=1))
    values = {name: weight / max(sum(weights.values()), 1) for name, weight in weights.items()}
    options = {"score": score, "randomize": draw(st.booleans()), "never_empty": draw(st.booleans())}
    return (
        options,
        {"scores" if score == "given" else "probs": values},
        draw(st.sampled_from("ABCDE")),
    )


@st.composite
def claims(draw):
    pairs = draw(st.lists(st.tuples(UNIT, st.booleans()), max_size=6))
    options = {"min_correct": draw(st.sampled_from([0.5, 0.7, 1]))}
    return (
        options,
        {"claims": [confidence for confidence, _ in pairs]},
        [right for _, right in pairs],
    )


@st.composite
def generation(draw):
    sample = st.fixed_dictionaries(
        {"score": UNIT | st.floats(-1, 0), "cluster": st.none() | st.integers(0, 2)}
    )
    samples = draw(st.lists(sample, min_size=1, max_size=5))
    options = {
        "set_confidence": draw(st.sampled_from(["count", "max", "sum"])),
        "min_quality": draw(st.none() | UNIT),
        "max_similarity": draw(st.none() | UNIT),
    }
    similarity = [[draw(UNIT) for _ in samples] for _ in samples]
    return (
        options,
        {"samples": samples, "similarity": similarity},
        [draw(st.booleans()) for _ in samples],
    )


@st.composite
def items(draw):
    """`mean` judges one item picked by the id, so `test_items.py` holds it to its promise."""
    values = draw(st.dictionaries(st.sampled_from("ABCDE"), UNIT | st.floats(-5, 5)))
    options = {"min_recall": draw(st.sampled_from([0.3, 0.5, 1]))}
    return options, {"items": values}, draw(st.lists(st.sampled_from("ABCDE"), unique=True))


REAL = UNIT | st.floats(-1e100, 1e100) | st.floats(-10, 10)
BANDS = st.fixed_dictionaries(
    {"point": REAL}, optional={"scale": st.floats(1e-100, 1e100) | st.floats(0.1, 3)}
) | st.fixed_dictionaries({"lower": REAL, "upper": REAL})


# For each task: its examples, whether an output keeps the promise, and an output's size.
EXAMPLES = {
    "classification": (
        classification(),
        lambda options, output, truth, threshold: truth in output or threshold == math.inf,
        lambda fields, output: len(output),
    ),
    "answer": (
        st.tuples(st.just({}), st.fixed_dictionaries({"confidence": UNIT}), st.booleans()),
        lambda options, output, truth, threshold: truth or not output,
        lambda fields, output: output,
    ),
    "claims": (
        claims(),
        lambda options, output, truth, threshold: (
            10 * sum(truth[at] for at in output) >= round(10 * options["min_correct"]) * len(output)
        ),
        lambda fields, output: len(output) / len(fields["claims"]) if fields["claims"] else 1,
    ),
    "generation": (
        generation(),
        lambda options, output, truth, threshold: any(truth[at] for at in output),
        lambda fields, output: len(output),
    ),
    "interval": (
        st.tuples(st.just({}), BANDS, REAL),
        lambda options, output, truth, threshold: bool(output) and output[0] <= truth <= output[1],
        lambda fields, output: output[1] - output[0] if output else 0,
    ),
    "items": (
        items(),
        lambda options, output, truth, threshold: (
            10 * len(set(truth) & set(output)) >= round(10 * options["min_recall"]) * len(truth)
        ),
        lambda fields, output: len(output),
    ),
}


def drawn(name, data):
    options, fields, truth = data.draw(EXAMPLES[name][0])
    task = build_task({"task": name, **options})
    return task, options, fields, task.read(fields, data.draw(st.text("abc", min_size=1))), truth


@pytest.mark.parametrize("name", TASKS)
class TestEveryTask:
    @given(data=st.data(), threshold=THRESHOLDS)
    def test_the_verdict_and_the_size_are_those_of_the_output(self, name, data, threshold):
        task, options, fields, features, truth = drawn(name, data)
        _, keeps_promise, size_of = EXAMPLES[name]
        output = task.output(features, threshold)
        assert task.judge(features, threshold, truth).covered == keeps_promise(
            options, output, truth, threshold
        )
        assert (
            task.covers(features, threshold, truth)
            == task.judge(features, threshold, truth).covered
        )
        assert task.size(features, threshold) == size_of(fields, output)

    @given(data=st.data(), above=st.just(0.0) | st.floats(0, 5))
    def test_every_threshold_from_a_finite_score_up_covers(self, name, data, above):
        task, _, _, features, truth = drawn(name, data)
        verdict = task.judge(features, 0.5, truth)
        assert verdict.covered_from <= verdict.score
        for least in (verdict.score, verdict.covered_from):
            if least < math.inf:
                assert task.judge(features, least + above, truth).covered
                assert task.judge(features, math.inf, truth).covered

    @given(data=st.data(), threshold=THRESHOLDS)
    def test_the_score_does_not_depend_on_what_was_served(self, name, data, threshold):
        task, _, _, features, truth = drawn(name, data)
        assert (
            task.judge(features, threshold, truth).score == task.judge(features, 0.0, truth).score
        )

    @given(data=st.data())
    def test_features_and_options_survive_storage(self, name, data):
        task, _, fields, features, _ = drawn(name, data)
        assert task.signal(task.unpack(pack(features))) == task.signal(features)
        assert task.unpack(pack(features)) == features
        assert build_task(task.model_dump(mode="json", exclude_none=True)) == task
        assert infer_options(fields)["task"] == name
