"""Thresholds documents, written by hand as another program might."""

import json


def document(threshold=0.5, revision=1, task=None, entries=(), model="quiz", **more):
    return {
        "schema": 1, "model": model, "revision": revision, "task": task or {"task": "classification"},
        "default_threshold": threshold, "thresholds": list(entries), **more,
    }  # fmt: skip


def bundle(*documents):
    return json.dumps({"schema": 1, "models": {each["model"]: each for each in documents}})
