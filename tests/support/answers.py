"""A closed loop of answers that are shown or handed over, in which the truth of each is known."""

import math
from collections import deque

import numpy as np

from monitor.formats.thresholds import make_token
from monitor.formats.wire import spell
from monitor.reporting.summary import summarise
from monitor.reporting.view import view_of_engine
from tests.support.core import Core, config_of
from tests.support.timed import START


class Answers:
    """Confidences, each with its chance of being right, which for a real answer is 0 or 1."""

    def __init__(self, confidences, chances):
        self.confidences, self.chances = np.asarray(confidences), np.asarray(chances, float)

    @classmethod
    def calibrated(cls, low=0.5, high=1.0):
        return cls(*[np.linspace(low, high, 20_001)[:-1]] * 2)

    @classmethod
    def of_rows(cls, rows):
        if "confidence" in rows[0]:
            return cls([row["confidence"] for row in rows], [row["correct"] for row in rows])
        probs = np.array([row["probs"] for row in rows])
        return cls(probs.max(axis=1), probs.argmax(axis=1) == [row["label"] for row in rows])

    def __getitem__(self, rows):
        return Answers(self.confidences[rows], self.chances[rows])

    def __add__(self, other):
        return Answers(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def drawn(self, count, rng):
        return self[rng.integers(len(self.chances), size=count)]

    def harder(self, count, rng):
        """Four in five are from the less sure 60%."""
        unsure = self[self.confidences <= np.quantile(self.confidences, 0.6)]
        mixed = unsure.drawn(count * 4 // 5, rng) + self.drawn(count - count * 4 // 5, rng)
        return mixed[rng.permutation(count)]

    def best(self, alpha):
        """The fixed threshold that shows the most within alpha, and the share that it shows."""
        values, tie = np.unique(-self.confidences, return_inverse=True)
        shown, wrong = np.bincount(tie).cumsum(), np.bincount(tie, 1 - self.chances).cumsum()
        within = np.flatnonzero(wrong <= alpha * shown)
        if not len(within):
            return math.inf, 0.0
        return math.nextafter(-values[within[-1]], -math.inf), shown[within[-1]] / shown[-1]


class HandingOver:
    """One request a second. A label comes `in_flight` requests after its own."""

    def __init__(self, seed=0, of_shown=0.05, of_hidden=1.0, in_flight=50, **settings):
        model = {"task": "answer", "promise": "shown", "alpha": 0.05, **settings}
        self.core, self.rng = Core(config=config_of(model)), np.random.default_rng(seed)
        self.chances, self.in_flight = (of_hidden, of_shown), in_flight
        self.thresholds, self.shown, self.risks, self.readings = [], [], [], []
        self._due = deque()

    @property
    def now(self):
        return START + len(self.shown)

    def labels(self, is_shown, is_right):
        """The fields of each label that a request gets."""
        return [{"correct": is_right}] * (self.rng.random() < self.chances[is_shown])

    def run(self, answers, fields=None, read_every=1000, restarts=False):
        """`fields` are more of each prediction's, such as its group."""
        core, rights = self.core, self.rng.random(len(answers.chances)) < answers.chances
        rows = zip(
            answers.confidences.tolist(), answers.chances.tolist(), rights.tolist(), strict=True
        )
        for at, (confidence, chance, is_right) in enumerate(rows):
            more, number = fields[at] if fields else {}, len(self.shown)
            version, group = more.get("model_version", ""), more.get("group", "")
            serving = core.models["quiz"].serving(version, group, more.get("segments"))
            token = make_token(serving.controller, serving.learnt, self.now)
            served = {"threshold": spell(serving.threshold), "token": token}
            core.predict(number, self.now, confidence=confidence, served=served, **more)
            self.thresholds.append(serving.threshold)
            self.shown.append(confidence > serving.threshold)
            self.risks.append(1 - chance)
            self._due.extend((number, each) for each in self.labels(self.shown[-1], is_right))
            while self._due and self._due[0][0] <= number - self.in_flight:
                labelled, label = self._due.popleft()
                core.label(labelled, self.now, **label)
            while not number % 10 and core.engine.advance(self.now):
                pass
            if not len(self.shown) % read_every:
                (core.restart if restarts else core.commit)()
                self.readings.append((len(self.shown), self.stream()))
        return self

    def stream(self):
        return summarise(view_of_engine(self.core.engine), self.now, is_live=True).streams[0]

    def share(self, part=slice(None)):
        return float(np.mean(np.array(self.shown)[part]))

    def error(self, part=slice(None)):
        """The true share of the shown answers that are wrong."""
        risks = np.array(self.risks)[part][np.array(self.shown)[part]]
        return float(risks.mean()) if len(risks) else 0.0
