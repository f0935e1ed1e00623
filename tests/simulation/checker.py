"""Recounts the broker's logs up to the offsets on disk. It imports nothing of the product."""

import json
import re
from collections import Counter
from functools import cache

from msgspec import msgpack

HOLDING_MODEL = "batched"


class Violation(Exception):
    pass


def require(condition, rule, detail):
    if not condition:
        raise Violation(f"{rule}: {detail}")


class Checker:
    def __init__(self, logs, disk):
        self._logs, self._disk = logs, disk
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

    def shown(self, summary, finished=False):
        """The totals must be those of exactly the records before the offsets on disk."""
        counts, totals = self._recount()
        holding = not finished and summary["held_labels"] > 0
        streams = {(each["model"], each["group"]): each for each in summary["streams"]}
        for model, group in streams.keys() | {key[:2] for key in counts}:
            for name in ("predictions", "labels", "misses"):
                shown = streams.get((model, group), {}).get(name, 0)
                true = counts[model, group, name]
                # Each held label can put a total off by one, until it is applied.
                may_lag = holding and model == HOLDING_MODEL and name != "predictions"
                close = abs(shown - true) <= may_lag * summary["held_labels"]
                require(close, "exact totals", f"{model}/{group} {name} is {shown}, not {true}")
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

    def _check_window(self, document, finished):
        """A revised label is never a second score."""
        model = document["model"]
        true = self._recount()[0][model, "*", "labels"]
        shown = sum(entry["labels"] for entry in document["thresholds"] if entry["group"] == "*")
        right = shown <= true if model == HOLDING_MODEL and not finished else shown == true
        require(right, "exact totals", f"{model} published {shown} labels, not {true}")

    def _stored(self):
        packed = self._disk.get(b"service")
        return msgpack.decode(packed) if packed else {"offsets": {}, "revisions": {}}

    def _offsets(self):
        return {
            (topic, partition): offset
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
            self._recounted = offsets, _count(events)
        return self._recounted[1]


def _parse(value):
    try:
        return json.loads(value)
    except ValueError:
        return None


def _count(events):
    predictions, labels, counts, totals = {}, {}, Counter(), Counter()
    for topic, event in events:
        if event is None:
            totals["rejected"] += 1
        elif topic == "predictions":
            totals["duplicate_predictions"] += event["id"] in predictions
            predictions.setdefault(event["id"], event)
        elif event.get("priority", 0) > labels.setdefault(event["id"], event).get("priority", 0):
            labels[event["id"]] = event
    for key, prediction in predictions.items():
        for group in ("*", prediction["group"]):
            counts[prediction["model"], group, "predictions"] += 1
            if key in labels:
                score = prediction["scores"][labels[key]["label"]]
                counts[prediction["model"], group, "labels"] += 1
                missed = score > prediction["served"]["threshold"]
                counts[prediction["model"], group, "misses"] += missed
    totals["unlabelled"] = len(predictions.keys() - labels.keys())
    totals["orphans"] = len(labels.keys() - predictions.keys())
    return counts, totals
