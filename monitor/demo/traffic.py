"""A simulated multiple-choice model, served through the real client, whose labels come late."""

import time
from collections import deque

import numpy as np

from monitor import Client, Reporter
from monitor.formats.wire import Fields

MODELS = ("adaptive", "frozen")
QUESTIONS_PER_SECOND = 400
LABEL_DELAY_SECONDS = 1.0

_OPTIONS = "ABCDEFGH"
_HEALTHY_SKILL, _DEGRADED_SKILL = 2.6, 1.4


def question(rng: np.random.Generator, degraded: bool) -> Fields:
    """The model's probabilities, and the right option. Degraded, it is overconfident."""
    truth = int(rng.integers(len(_OPTIONS)))
    logits = rng.normal(size=len(_OPTIONS))
    logits[truth] += _DEGRADED_SKILL if degraded else _HEALTHY_SKILL
    weights = np.exp(2 * logits)
    probs = (weights / weights.sum()).round(6).tolist()
    return {"probs": dict(zip(_OPTIONS, probs, strict=True)), "label": _OPTIONS[truth]}


class Traffic:
    """Serves simulated questions, reports each decision, and reports its label after a delay."""

    def __init__(self, client: Client, reporter: Reporter) -> None:
        self._client, self._reporter = client, reporter
        client.wait_ready(10)
        self._rng = np.random.default_rng()
        self._late: deque[tuple[float, Fields]] = deque()
        self._prefix = f"q{time.time_ns():x}"
        self._asked = 0

    def serve(self, count: int, degraded: bool) -> None:
        now = time.monotonic()
        for _ in range(count):
            self._asked += 1
            asked, event_id = question(self._rng, degraded), f"{self._prefix}-{self._asked}"
            for model in MODELS:
                decision = self._client.decide(
                    {"id": event_id, "model": model, "probs": asked["probs"]}
                )
                self._reporter.decision(decision)
            self._late.append(
                (now + LABEL_DELAY_SECONDS, {"id": event_id, "label": asked["label"]})
            )
        while self._late and self._late[0][0] <= now:
            self._reporter.label(self._late.popleft()[1])
