"""Seeded traffic that takes every path of a label: early, late, corrected, outranked and a judge's."""

import random

_SMALL = {"window": 40, "min_labels": 10, "false_alarm_labels": 1000}
_CLASSES = {"task": "classification", **_SMALL}

MODELS = {
    "plain": _CLASSES,
    "grouped": {**_CLASSES, "groups": True, "max_groups": 2, "max_classes": 3},
    "by_class": {**_CLASSES, "by_class": True, "alpha": 0.2},
    "segmented": {**_CLASSES, "segments": ["tier", "class"], "groups": True},
    "judged": {**_CLASSES, "trust_priority": 1},
    "picked": {**_CLASSES, "review": {"per_day": 2000}, "label_wait": "3m"},
    "waiting": {**_CLASSES, "label_wait": "3m", "by_class": True, "adapt": "rolling"},
    "nightly": {**_CLASSES, "label_batch": "4m", "trust_priority": 1, "adapt": "frozen"},
    "silent": {"task": "answer", "assume_correct_after": "3m", "initial_threshold": 0.5, **_SMALL},
    "tags": {"task": "items", "min_recall": "mean", "max_age": "10m", **_SMALL},
}


def _prediction(rng, model, event_id):
    event = {"id": event_id, "model": model, "model_version": rng.choice(["v1"] * 9 + ["v2"])}
    if model in ("grouped", "segmented", "judged"):
        event["group"] = rng.choice(["", "de", "de", "fr"])
    if model == "segmented":
        event["segments"] = {"tier": rng.choice(["free", "paid"]), "class": rng.choice(["x", None])}
    if model == "silent":
        return event | {"confidence": round(rng.random(), 3)}
    weights = [rng.random() ** 3 * share for share in (4, 3, 2, 1)]
    numbers = {name: round(w / sum(weights), 3) for name, w in zip("ABCD", weights, strict=True)}
    return event | {"items" if model == "tags" else "probs": numbers}


def _label(rng, prediction, priority, is_hard):
    event = {"id": prediction["id"], "priority": priority}
    if rng.random() < 0.1:
        event["weight"] = 2
    if "confidence" in prediction:
        return event | {"correct": rng.random() < prediction["confidence"]}
    if "items" in prediction:
        return event | {"relevant": rng.sample("ABCD", rng.randrange(3))}
    chances = [1] * 4 if is_hard else prediction["probs"].values()
    return event | {"label": rng.choices("ABCDE", [*chances, 0.02])[0]}


def rounds(seed, count, size, models=MODELS):
    """The predictions and the labels of each round. From the middle on, labels are harder."""
    rng = random.Random(seed)
    found = [([], []) for _ in range(count)]
    for turn, (predictions, _) in enumerate(found):
        for model in models:
            for number in range(size):
                predictions.append(_prediction(rng, model, f"{model}-{turn}-{number}"))
                for priority, chance in ((0, 0.8), (1, 0.5), (2, 0.1), (-1, 0.1), (0, 0.05)):
                    due = turn + rng.choice([-1, 0, 0, 0, 1, 1, 3])
                    if rng.random() < chance and 0 <= due < count:
                        label = _label(rng, predictions[-1], priority, 2 * turn >= count)
                        found[due][1].append(label)
    for _, labels in found:
        rng.shuffle(labels)
    return found
