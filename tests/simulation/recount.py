"""What the manual says that some events add up to. It imports nothing of the product."""

from collections import Counter, defaultdict
from typing import NamedTuple


class Recount(NamedTuple):
    streams: dict
    """Sums by model, kind of stream (group, class or a segment's name) and value."""
    totals: Counter
    predictions: dict


def recount(events, models, weights):
    """`events` are topics and events, with None for junk. `weights` are the picks', by id."""
    predictions, labels, totals = {}, defaultdict(dict), Counter()
    for topic, event in events:
        if event is None:
            totals["rejected"] += 1
        elif topic == "predictions":
            totals["duplicate_predictions"] += event["id"] in predictions
            predictions.setdefault(event["id"], event)
        else:
            said, priority = (event.get("ts", 0), event["label"]), event.get("priority", 0)
            labels[event["id"]][priority] = max(said, labels[event["id"]].get(priority, said))
    totals["unlabelled"] = len(predictions.keys() - labels.keys())
    totals["orphans"] = len(labels.keys() - predictions.keys())

    streams = defaultdict(Counter)
    for key, prediction in predictions.items():
        model = prediction["model"]
        least, given = models[model].get("trust_priority", 0), sorted(labels.get(key, {}).items())
        truth = {priority >= least: label for priority, (_, label) in given}  # The highest of each.
        sums = _sums(prediction, truth.get(True), truth.get(False), weights.get(key, 1))
        parts = [("group", "*"), ("group", prediction["group"])]
        if "segments" in models[model]:
            parts += prediction["segments"].items()
        for part in parts:
            streams[model, *part].update(sums)
        if True in truth:
            streams[model, "class", truth[True]].update(labels=1, misses=sums["misses"])
    return Recount(dict(streams), totals, predictions)


def _sums(prediction, trusted, judged, weight):
    sums = {"predictions": 1}
    if trusted:
        missed = _misses(prediction, trusted)
        sums |= {"labels": 1, "misses": missed, "weight": weight, "missed_weight": weight * missed}
    if judged:
        sums |= {"judge_labels": 1, "judge_misses": _misses(prediction, judged)}
    if trusted and judged:
        sums |= {"pairs": 1, "disagreements": int(sums["misses"] != sums["judge_misses"])}
    return sums


def _misses(prediction, label):
    served = prediction["served"]
    if "classes" in served:
        return int(label not in served["classes"])
    return int(prediction["scores"][label] > served["threshold"])
