"""The core in memory, and closed loops of serving and late labels around it."""

import json
import math
from collections import deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

from monitor.adapters.config_file import build_config
from monitor.adapters.readers.rows import FileRow
from monitor.core.engine import Engine
from monitor.core.facts import Labelled, Labeller, Served
from monitor.core.ingest.ingest import Refused
from monitor.core.models.commit import StoredModels
from monitor.core.models.model import Model
from monitor.core.models.state import ModelState
from monitor.formats.errors import Refusal
from monitor.formats.events import Kind
from monitor.reporting.summary import summarise
from monitor.reporting.view import view_of_engine
from monitor.runners.offline.calibration_file import apply_calibration_file
from monitor.runners.offline.examples import read_examples
from monitor.tasks.base import Outcome

NOW = 1_800_000_000.0
DAY = 86_400.0
_TRUSTED = Labeller.TRUSTED


class MemoryStore(dict):
    def write(self, changes):
        for key, value in changes.items():
            if value is None:
                self.pop(key, None)
            else:
                self[key] = value


def config_of(model=None, **settings):
    models = {"quiz": {"task": "classification", **(model or {})}}
    return build_config({"models": models, **settings}, "test")


def summary_of(view, now):
    """As its JSON, but with infinite thresholds as numbers."""
    return msgspec.to_builtins(summarise(view, now))


def model_of(**settings):
    config = config_of({"score": "given", **settings})
    quiz = config.models["quiz"]
    return Model("quiz", quiz, ModelState.blank(quiz, "test"), config.label_horizon)


class Core:
    def __init__(self, model=None, store=None, config=None, **settings):
        self.config = config or config_of({"min_labels": 1, **(model or {})}, **settings)
        self.store = MemoryStore() if store is None else store
        self._open()

    def _open(self):
        self.stored = StoredModels(
            self.config,
            self.config.models,
            self.store,
            epoch="test",
            revisions={},
            writer="test",
            calibrate=partial(apply_calibration_file, self.config),
            now=NOW,
        )
        self.models = self.stored.by_name
        self.engine = Engine(self.config, self.stored, self.store, NOW)

    def predict(self, event_id, time=NOW, **fields):
        self.take(Kind.PREDICTION, {"id": event_id, **fields}, time)

    def label(self, event_id, time=NOW, **fields):
        self.take(Kind.LABEL, {"id": event_id, **fields}, time)

    def score(self, event_id, score, time=NOW, **fields):
        """A prediction and its label, for a model with `score: given`."""
        self.predict(event_id, time, scores={"A": score}, **fields)
        self.label(event_id, time, label="A")

    def take(self, kind, fields, time=NOW):
        try:
            self.engine.ingest.join(self.engine.ingest.check(kind, fields, time))
        except Refusal as refusal:
            self.engine.ingest.refuse(Refused(refusal, "test", None, kind is Kind.LABEL))

    def record(self, topic, value, **headers):
        """A Kafka record. A value of None is a tombstone."""
        raw = None if value is None else json.dumps(value).encode()
        place = {"topic": topic, "partition": 0, "offset": 0, "timestamp": NOW * 1000}
        pairs = [(name, text.encode()) for name, text in headers.items()]
        self.engine.ingest.take_record(SimpleNamespace(**place, key=None, value=raw, headers=pairs))

    def commit(self):
        self.engine.report_unused()
        self.store.write(self.engine.drain_changes() | self.stored.drain_changes())

    def restart(self):
        self.commit()
        self._open()

    def summary(self, now=NOW):
        self.engine.report_unused()
        return summary_of(view_of_engine(self.engine), now)

    def stream(self, group="*", **named):
        wanted = {"group": group, **named}.items()
        (stream,) = (stream for stream in self.summary()["streams"] if wanted <= stream.items())
        return stream

    def totals(self, *names):
        merged = self.summary()
        merged |= merged["streams"][0] if merged["streams"] else {}
        return tuple(merged[name] for name in names)

    def last_refusal(self):
        return self.engine.ingest.totals.recent[-1].detail


def judged(score, serving, draw=0.5, group="", time=NOW):
    """The first label of a prediction that was served so, at the same moment."""
    threshold, controller, learnt = serving.threshold, serving.controller, serving.learnt
    served = Served(
        "quiz", "", group, None, time, 0.0, threshold, controller, learnt, draw, 1, False
    )
    return Labelled(served, time, _TRUSTED, None, Outcome(score <= threshold, score, score), time)


@dataclass
class Run:
    thresholds: np.ndarray
    covered: np.ndarray

    @property
    def coverage(self):
        return self.covered.mean()

    @property
    def infinite_share(self):
        return np.mean(self.thresholds == math.inf)

    def __str__(self):
        return f"coverage {self.coverage:.4f}, worst {self.worst_block()}, inf {self.infinite_share:.4f}"

    def worst_block(self, size=1000):
        whole = len(self.covered) // size * size
        return self.covered[:whole].reshape(-1, size).mean(axis=1).min()


def closed_loop(model, scores, in_flight=0, batch=1):
    """Serve each score at the threshold in force. Labels come late, in shuffled batches."""
    rng = np.random.default_rng([len(scores), in_flight, batch])  # Apart from the scores' own.
    waiting, thresholds = deque(), []
    for score, draw in zip(scores.tolist(), rng.random(len(scores)).tolist(), strict=True):
        serving = model.serving("", "")
        thresholds.append(serving.threshold)
        waiting.append(judged(score, serving, draw))
        if len(waiting) >= in_flight + batch:
            due = [waiting.popleft() for _ in range(batch)]
            if batch > 1:
                rng.shuffle(due)
            for fact in due:
                model.apply(fact)
    return Run(np.array(thresholds), scores <= np.array(thresholds))


def examples_of(config, rows):
    def fail(refusal, origin):
        raise refusal

    numbered = (FileRow(Path("rows"), number, row) for number, row in enumerate(rows))
    return read_examples(config.model_copy(update={"inputs": None}), [numbered], None, fail)[0]
