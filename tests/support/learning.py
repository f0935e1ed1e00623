"""Rows through a real `Decider` and the core, with late labels. It keeps what was truly served."""

import json
from types import SimpleNamespace

import numpy as np

from monitor.client.deciding import Decider
from monitor.client.reloader import Held
from monitor.formats.events import Kind
from tests.support.core import Core, config_of
from tests.support.loop import ClosedLoop

_LABEL_FIELDS = ("label", "correct")


def tilted_rows(count, seed=0, classes=10, tilt=1.5, sharpness=2.0, tilt_seed=0):
    """A model that favours some classes by `tilt`, and is too sure by `sharpness`."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    logits = 2 * (rng.normal(size=(count, classes)) + 2 * np.eye(classes)[labels])
    bias = tilt * np.random.default_rng(tilt_seed).normal(size=classes)
    probs = np.exp(sharpness * (logits + bias))
    probs /= probs.sum(axis=1, keepdims=True)
    return [{"probs": p, "label": y} for p, y in zip(probs.tolist(), labels.tolist(), strict=True)]


def signalled_rows(count, seed=0, strength=1.5, missing=0.1):
    """Answers whose `agreement` says more than their confidence, by `strength`, beside pure noise."""
    rng = np.random.default_rng(seed)
    right = rng.random(count) < 0.6
    confidence = 1 / (1 + np.exp(-rng.normal(size=count) - right))
    agreement = rng.normal(size=count) + strength * right
    return [
        {
            "confidence": float(confidence[at]),
            "signals": {"noise": 1000 * rng.normal()}
            | ({} if rng.random() < missing else {"agreement": float(agreement[at])}),
            "correct": bool(right[at]),
        }
        for at in range(count)
    ]


class ServingLoop(ClosedLoop):
    """One request each `pause` seconds. The client reloads every `reload_every`, and may be made stale."""

    def __init__(self, in_flight=100, reload_every=50, pause=1, **model):
        super().__init__(Core(config=config_of(model)), in_flight)
        self.reload_every = reload_every
        self.rows, self.covered, self.sizes, self.transforms = [], [], [], []
        self._holder = SimpleNamespace(held={}, errors=0)
        self._pause = pause
        self._decider = Decider(self._holder)

    def run(self, rows, labels_of=lambda row, output: [row]):
        for row in rows:
            number, self.now = len(self.rows), self.now + self._pause
            if not number % self.reload_every:
                self._holder.held = {"quiz": Held(self._reload(), np.inf)}
            asked = {name: each for name, each in row.items() if name not in _LABEL_FIELDS}
            decision = self._decider.decide(asked | {"id": number, "ts": self.now}, True)
            event, output = json.loads(decision.event), decision.output
            self.core.take(Kind.PREDICTION, event, self.now)
            is_answer = isinstance(output, bool)
            self.covered.append(
                row["correct"] or not output if is_answer else row["label"] in output
            )
            self.sizes.append(int(output) if is_answer else len(output))
            self.rows.append(row)
            self.transforms.append(event["served"].get("transform"))
            kept = (*_LABEL_FIELDS, "priority", "weight")
            labels = [{k: each[k] for k in kept if k in each} for each in labels_of(row, output)]
            self._label_later(number, labels)
        return self

    def stream(self):
        return self.core.summary(self.now)["streams"][0]

    def size(self, start=0):
        return float(np.mean(self.sizes[start:]))

    def coverage(self, start=0):
        return float(np.mean(self.covered[start:]))

    def error_among_shown(self, start=0):
        return (1 - self.coverage(start)) / self.size(start)

    def worst(self, start=0, length=1000):
        return float(np.convolve(self.covered[start:], np.ones(length), "valid").min() / length)
