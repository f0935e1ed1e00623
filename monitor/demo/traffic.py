"""A simulated multiple-choice model, served through the real client, whose labels come late."""

import time
from collections import deque

import numpy as np

from monitor.client.client import Client
from monitor.client.reporter import Reporter
from monitor.formats.wire import Fields

MODELS = ("adaptive", "frozen")
JUDGED = "judged"
"""This model gets a lenient judge's label for every question, and the truth for only a few."""
TRUSTED = 1
REVIEWED_SHARE = 0.2
QUESTIONS_PER_SECOND = 300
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

    def __init__(self, client: Client, reporter: Reporter, has_judge: bool) -> None:
        self._client, self._reporter = client, reporter
        self._has_judge = has_judge
        client.wait_ready(10)
        self._rng = np.random.default_rng()
        self._late: deque[tuple[float, Fields]] = deque()
        self._prefix = f"q{time.time_ns():x}"
        self.asked = 0

    def serve(self, count: int, degraded: bool) -> None:
        now = time.monotonic()
        for _ in range(count):
            self.asked += 1
            asked, event_id = question(self._rng, degraded), f"{self._prefix}-{self.asked}"
            for model in MODELS:
                decision = self._client.decide(
                    {"id": event_id, "model": model, "probs": asked["probs"]}
                )
                self._reporter.decision(decision)
            self._late.append(
                (now + LABEL_DELAY_SECONDS, {"id": event_id, "label": asked["label"]})
            )
            if self._has_judge and self.asked % 2:  # Half the traffic is plenty to show it.
                self._serve_judged(f"{event_id}-j", asked, now + LABEL_DELAY_SECONDS)
        while self._late and self._late[0][0] <= now:
            self._reporter.label(self._late.popleft()[1])

    def _serve_judged(self, event_id: str, asked: Fields, review_at: float) -> None:
        probs, truth = asked["probs"], asked["label"]
        self._reporter.decision(
            self._client.decide({"id": event_id, "model": JUDGED, "probs": probs})
        )
        opinion = max(probs, key=probs.get) if self._rng.random() < 0.5 else truth
        self._reporter.label({"id": event_id, "label": opinion})
        if self._rng.random() < REVIEWED_SHARE:
            self._late.append((review_at, {"id": event_id, "label": truth, "priority": TRUSTED}))
