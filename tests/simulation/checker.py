"""Recounts the broker's logs up to the offsets on disk. It imports nothing of the product."""

import json
import math
import re
from collections import Counter
from functools import cache

from msgspec import msgpack

from tests.simulation.recount import recount

_JUDGE_SUMS = ("judge_labels", "judge_misses", "pairs", "disagreements")


class Violation(Exception):
    pass


def require(condition, rule, detail):
    if not condition:
        raise Violation(f"{rule}: {detail}")


class Checker:
    def __init__(self, logs, disk, models):
        self._logs, self._disk, self._models = logs, disk, models
        self._weights = {}
        self._had_their_turn = {}
        """By id: whether the prediction was so old by then that its pick may have been dropped."""
        self._revisions = {}
        self._recounted = None, None
        self._parse = cache(_parse)

    def published(self, raw):
        document = json.loads(raw)
        model, revision = document["model"], document["revision"]
        last, stored = self._revisions.get(model, 0), self._stored()["revisions"].get(model, 0)
        require(revision > last, "revisions rise", f"{model} went from {last} to {revision}")
        require(revision <= stored, "committed first", f"revision {revision}, {stored} on disk")
        self._revisions[model] = revision
        self._check_window(document, finished=False)

    def rejected(self, origin):
        topic, partition, offset = re.fullmatch(r"(.+)\[(\d+)]@(\d+)", origin).groups()
        stored = self._offsets().get((topic, int(partition)), 0)
        require(int(offset) < stored, "committed first", f"rejected {origin}, {stored} on disk")

    def offsets_told(self, positions):
        stored = self._offsets()
        for partition, offset in positions.items():
            require(offset <= stored.get(partition, 0), "committed first", f"{partition}@{offset}")

    def picked(self, pick):
        """Returns the prediction, unless it was picked before."""
        key, weight = int(pick["id"]), pick["weight"]
        prediction = self._recount().predictions.get(key)
        require(prediction, "committed first", f"picked {key}, which is not on disk")
        is_new = key not in self._weights
        first = self._weights.setdefault(key, weight)
        require(weight == first, "a pick stands", f"{key} weighed {first}, and now {weight}")
        return prediction if is_new else None

    def no_picks_left(self, old_before):
        for key, prediction in self._recount().predictions.items():
            self._had_their_turn.setdefault(key, prediction["made_at"] < old_before)

    def shown(self, summary, finished=False):
        """The totals must be those of exactly the records before the offsets on disk."""
        streams, totals, _ = self._recount()
        holding = not finished and summary["held_labels"] > 0
        held = {each["model"]: each["held_labels"] for each in summary["label_waits"]}
        shown = dict(_streams_of(summary))
        for key in shown.keys() | streams.keys():
            self._check_stream(
                key, shown.get(key, {}), streams.get(key, Counter()), held.get(key[0], 0)
            )
        for reviews in summary["reviews"]:
            self._check_reviews(reviews, finished)
        expected = {name: totals[name] for name in ("duplicate_predictions", "rejected")}
        if not holding:
            expected["unlabelled"] = totals["unlabelled"]
        if finished:
            expected |= {"pending": 0, "waiting_labels": 0, "held_labels": 0, "lost_offsets": 0}
            expected["expired_predictions"] = totals["unlabelled"]
            expected["expired_labels"] = totals["orphans"]
        summary = summary | {"rejected": sum(summary["rejected"].values())}
        for name, true in expected.items():
            require(summary[name] == true, "exact totals", f"{name} is {summary[name]}, not {true}")

    def finished(self, summary):
        unread = self.unread()
        require(not unread, "all is read", f"{len(unread)} records are not")
        self.shown(summary, finished=True)
        on_topic = (json.loads(record.value) for record in self._logs["thresholds", 0])
        latest = {document["model"]: document for document in on_topic}
        for model, revision in self._revisions.items():
            sent = latest.get(model, {}).get("revision")
            require(sent == revision, "the last is sent", f"{model} has {sent}, not {revision}")
            self._check_window(latest[model], finished=True)

    def unread(self):
        offsets = self._offsets()
        return [
            record
            for partition, log in self._logs.items()
            if partition[0] != "thresholds"
            for record in log[offsets.get(partition, 0) :]
        ]

    def _check_stream(self, key, shown, true, held):
        model, kind, _ = key
        # Each label of a held batch can put a total off by one. Those that only wait are counted.
        uncounted = held * bool(self._models[model].get("label_batch"))
        sums = shown | _judge_sums(shown.get("judge"))
        for name in ("predictions", "labels", "misses", *_JUDGE_SUMS):
            may_lag = name in ("labels", "misses", "pairs", "disagreements")
            if abs(sums.get(name, 0) - true[name]) > uncounted * may_lag:
                raise Violation(f"exact totals: {key} {name} is {sums.get(name)}, not {true[name]}")
        if kind == "class" or not shown:
            return
        learnt = shown["window_labels"]
        right = true["labels"] - held <= learnt <= true["labels"]
        require(right, "learnt once", f"{key} has {learnt} of {true['labels']}, and {held} held")
        if true["labels"] and not uncounted:
            coverage, weighted = (
                1 - true["missed_weight"] / true["weight"],
                shown["weighted_coverage"],
            )
            right = math.isclose(weighted, coverage, abs_tol=1e-9)
            require(right, "exact totals", f"{key} weighs to {weighted}, not {coverage}")

    def _check_reviews(self, shown, finished):
        model, predictions = shown["model"], self._recount().predictions
        answered = self._trusted_labels(model)
        require(shown["answered"] == answered, "exact totals", f"{shown}, not {answered} answered")
        own = {key for key, each in predictions.items() if each["model"] == model}
        unsent = shown["picked"] - len(own & self._weights.keys())
        require(unsent >= 0, "committed first", f"{-unsent} more picks were sent than {shown}")
        if finished:
            old = sum(self._had_their_turn.get(key, False) for key in own - self._weights.keys())
            require(unsent <= old, "every pick is sent", f"{unsent} of {model} were not")
            require(shown["waiting"] == 0, "exact totals", f"{shown} has some waiting")

    def _trusted_labels(self, model):
        return self._recount().streams.get((model, "group", "*"), Counter())["labels"]

    def _check_window(self, document, finished):
        """A revised label is never a second score, and a judge's is never one at all."""
        model = document["model"]
        true = self._trusted_labels(model)
        shown = sum(entry["labels"] for entry in document["thresholds"] if entry["group"] == "*")
        settings = self._models[model]
        holds = settings.get("label_batch", "auto") or "label_wait" in settings
        right = shown <= true if holds and not finished else shown == true
        require(right, "exact totals", f"{model} published {shown} labels, not {true}")

    def _stored(self):
        packed = self._disk.get(b"service")
        return msgpack.decode(packed) if packed else {"offsets": {}, "revisions": {}}

    def _offsets(self):
        return {
            (topic, partition): max(offset, 0)  # It is -1 until the partition first has a leader.
            for topic, stored in self._stored()["offsets"].items()
            for partition, offset in enumerate(stored["next"])
        }

    def _recount(self):
        offsets = self._offsets()
        if offsets != self._recounted[0]:
            events = [
                (partition[0], self._parse(record.value))
                for partition, offset in offsets.items()
                for record in self._logs[partition][:offset]
                if not record.aborted
            ]
            self._recounted = offsets, recount(events, self._models, self._weights)
        return self._recounted[1]


def _parse(value):
    try:
        return json.loads(value)
    except ValueError:
        return None


def _streams_of(summary):
    for stream in summary["streams"]:
        yield (stream["model"], "group", stream["group"]), stream
        for each in stream.get("classes", []):
            yield (stream["model"], "class", each["class"]), each
    for stream in summary["segments"]:
        yield (stream["model"], stream["segment"], stream["value"]), stream


def _judge_sums(judge):
    if judge is None:
        return {}
    misses = round(judge["labels"] * (1 - (judge["coverage"] or 0)))
    disagreements = round(judge["pairs"] * (1 - (judge["agreement"] or 0)))
    return dict(
        zip(_JUDGE_SUMS, (judge["labels"], misses, judge["pairs"], disagreements), strict=True)
    )
