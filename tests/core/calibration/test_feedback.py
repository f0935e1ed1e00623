"""Labels as teams get them: of only what was served, or of an uneven sample."""

import math
from collections import deque

import numpy as np
import pytest

from tests.support.core import Core


def serve(core, predictions, label_of, in_flight=0):
    """Returns each threshold served. `label_of(number, threshold)` may give no label."""
    model, waiting, thresholds = core.models["quiz"], deque(), []
    for number, fields in enumerate(predictions):
        thresholds.append(model.serving("", "").threshold)
        core.predict(number, **fields)
        if label := label_of(number, thresholds[-1]):
            waiting.append((number, label))
        if len(waiting) > in_flight:
            labelled, label = waiting.popleft()
            core.label(labelled, **label)
        if number % 5000 == 0:
            core.commit()
    return np.array(thresholds)


@pytest.mark.long
def test_a_long_good_spell_does_not_pay_for_a_fall():
    rng, good, after = np.random.default_rng(0), 50_000, 6000
    confidence = rng.random(good + after)
    right = rng.random(good + after) < np.repeat([0.99, 0.7], [good, after])
    thresholds = serve(
        Core({"task": "answer", "min_labels": 100}),
        ({"confidence": each} for each in confidence.tolist()),
        lambda number, _: {"correct": bool(right[number])},
    )
    true_coverage = 1 - 0.3 * (1 - np.clip(thresholds[good:], 0, 1))
    corrected = int(np.argmax(true_coverage >= 0.9))
    print(f"{corrected=}, then {true_coverage[1000:].mean():.4f}")
    assert 0 < corrected <= 1000
    assert true_coverage[1000:].mean() >= 0.9 - 4.5 * math.sqrt(0.09 / (after - 1000))


@pytest.mark.long
def test_labels_of_shown_answers_alone_find_nearly_the_best_threshold():
    rng, count = np.random.default_rng(0), 150_000
    confidence = rng.random(count)
    right = rng.random(count) < 0.6 + 0.4 * confidence  # Error among those over t is 0.2 * (1 - t).
    thresholds = serve(
        Core({"task": "answer", "feedback": "served", "initial_threshold": 0.1, "min_labels": 100}),
        ({"confidence": each} for each in confidence.tolist()),
        lambda number, threshold: (
            confidence[number] > threshold and {"correct": bool(right[number])}
        ),
        in_flight=1000,
    )
    shown = (confidence > thresholds)[count // 2 :]
    error = 1 - right[count // 2 :][shown].mean()
    print(f"{error=:.4f}, shown {shown.mean() / 0.5:.3f} of the best")
    assert error == pytest.approx(0.1, abs=0.015)
    assert shown.mean() >= 0.8 * 0.5


@pytest.mark.parametrize("confidences", [[0.2, 0.4, 0.6, 0.8], [1.0]])
def test_a_model_that_is_always_wrong_saturates_but_is_still_shown(confidences):
    core = Core({"task": "answer", "feedback": "served", "initial_threshold": 5, "min_labels": 20})
    predictions = [{"confidence": confidences[number % len(confidences)]} for number in range(3000)]
    thresholds = serve(
        core, predictions, lambda n, at: predictions[n]["confidence"] > at and {"correct": False}
    )
    assert core.stream()["status"] == "saturated"
    assert max(confidences) > thresholds[-1] >= max(confidences) - 0.2


@pytest.mark.long
@pytest.mark.parametrize("task", ["classification", "interval"])
def test_covered_alone_steers_any_task(task):
    rng, count = np.random.default_rng(0), 30_000
    scores = (
        rng.random((count, 4)) if task == "classification" else np.abs(rng.normal(size=(count, 4)))
    )
    options = {"score": "given"} if task == "classification" else {}
    thresholds = serve(
        Core({"task": task, **options, "feedback": "served", "initial_threshold": 0.5}),
        ({"scores": row, "point": 0} for row in scores.tolist()),
        lambda number, threshold: {"covered": bool(scores[number, 0] <= threshold)},
        in_flight=200,
    )
    covered = (scores[:, 0] <= thresholds)[count // 3 :]
    assert covered.mean() == pytest.approx(0.9, abs=4.5 * math.sqrt(0.09 / len(covered)))


@pytest.mark.long
def test_weights_undo_a_sample_that_favours_doubtful_predictions():
    rng, count = np.random.default_rng(0), 80_000
    top = rng.uniform(0.5, 1, count)
    wrong = rng.random(count) > top
    chance = np.where(top < 0.7, 1, 0.1)
    labelled = rng.random(count) < chance

    def true_coverage(weighted):
        thresholds = serve(
            Core({"min_labels": 100}),
            ({"probs": [p, 1 - p]} for p in top.tolist()),
            lambda n, _: (
                labelled[n]
                and {"label": int(wrong[n]), "weight": float(1 / chance[n]) if weighted else 1}
            ),
        )
        return np.mean(np.where(wrong, top, 1 - top) <= thresholds)

    weighted, unweighted = true_coverage(weighted=True), true_coverage(weighted=False)
    print(f"{weighted=:.4f} {unweighted=:.4f}")
    assert weighted == pytest.approx(0.9, abs=0.01)
    assert abs(unweighted - 0.9) > 0.01


@pytest.mark.parametrize(
    ("model", "field"),
    [({"task": "claims"}, "claims"), ({"task": "items"}, "items"), ({"score": "given"}, "scores")],
)
def test_other_traffic_does_not_move_a_threshold_that_labels_have_set(model, field):
    core = Core({**model, "feedback": "served", "initial_threshold": 0.5, "min_labels": 100})
    numbers = np.random.default_rng(0).random((3000, 3))
    numbers[1000:] **= 3
    thresholds = serve(
        core,
        ({field: each} for each in numbers.tolist()),
        lambda number, _: number < 500 and {"covered": bool(number % 5)},
    )
    assert thresholds[500] != 0.5
    assert set(thresholds[500:]) == {thresholds[500]}
