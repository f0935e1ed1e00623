"""Traffic with a judge on every request and a few late reviews, and the truth of each request."""

from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from monitor.core.facts import Predicted
from monitor.core.models.estimate import Estimator
from monitor.formats.thresholds import make_token
from monitor.formats.wire import spell
from monitor.tasks.base import Outcome
from tests.support.core import DAY, NOW, Core, judged, model_of
from tests.support.timed import START

TRUSTED = 1


@dataclass
class Requests:
    """A pool to draw requests from. `judged` is what a fair judge answers."""

    probs: np.ndarray
    labels: np.ndarray
    judged: np.ndarray

    @classmethod
    def made_up(cls, count=6000, classes=12):
        """A calibrated model that is right two times in three, and a judge that is right in nine of ten."""
        rng = np.random.default_rng(0)
        logits = rng.normal(size=(count, classes)) * rng.uniform(1.5, 6, size=(count, 1))
        probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        labels, others = (np.argmax(logits + rng.gumbel(size=logits.shape), axis=1) for _ in "ab")
        return cls(probs, labels, np.where(rng.random(count) < 0.75, labels, others))

    @classmethod
    def of_rows(cls, rows):
        return cls(*(np.array([row[name] for row in rows]) for name in ("probs", "label", "judge")))

    def draw(self, rng, count, is_hard=False):
        """In the hard mix, a request that the model gets wrong is three times as likely."""
        chances = 1 + 2 * is_hard * (self.probs.argmax(axis=1) != self.labels)
        return rng.choice(len(self.labels), count, p=chances / chances.sum())

    def answers(self, judge, rng, drawn):
        own, truth = self.probs[drawn].argmax(axis=1), self.labels[drawn]
        chance, wild = rng.random(len(drawn)), rng.integers(self.probs.shape[1], size=len(drawn))
        return {
            "fair": self.judged[drawn],
            "half lenient": np.where(chance < 0.5, own, truth),
            "15% random": np.where(chance < 0.15, wild, truth),
            "all random": wild,
            "lenient": own,
        }[judge]


@dataclass
class Days:
    """The truth of each day. `sizes` of an `answer` are the shares shown."""

    coverage: list = field(default_factory=list)
    sizes: list = field(default_factory=list)


class JudgedLoop:
    """Events go through the whole core. Reviews are a random sample, or the model's own picks."""

    def __init__(self, requests, seed, per_day=5000, reviews=200, **model):
        self.requests, self.per_day, self.reviews = requests, per_day, reviews
        self.rng = np.random.default_rng(seed)
        self.core = Core(
            {"min_labels": 100, "trust_priority": TRUSTED, **model}, label_horizon="3d"
        )
        self.is_answer = model.get("task") == "answer"
        self.days, self.now, self._seed, self._count = Days(), START, seed, 0
        self.truth = []
        """For each request: whether it was covered, by the truth and by the judge, and was reviewed."""
        self._judge_labels, self._reviews = deque(), deque()

    def run(self, days, judge="fair", is_hard=False):
        """A judge of None labels nothing."""
        for _ in range(days):
            drawn = self.requests.draw(self.rng, self.per_day, is_hard)
            answers = self.requests.answers(judge or "fair", self.rng, drawn).tolist()
            is_sampled = (self.rng.random(self.per_day) < self.reviews / self.per_day).tolist()
            served = [
                self._serve(row, answer if judge else None, sampled)
                for row, answer, sampled in zip(drawn.tolist(), answers, is_sampled, strict=True)
            ]
            covered, size = np.mean(served, axis=0)
            self.days.coverage.append(covered)
            self.days.sizes.append(size)
            while self.core.engine.advance(self.now):
                pass
            self.core.commit()
        return self

    def finish(self):
        """Deliver the labels that are still on their way."""
        self.now += DAY
        self._deliver(0)
        return self

    def stream(self):
        return self.core.summary(self.now)["streams"][0]

    def alarms(self):
        return {alarm["kind"] for alarm in self.core.summary(self.now)["alarms"]}

    def _serve(self, row, answer, is_sampled):
        core, probs, label = self.core, self.requests.probs[row], int(self.requests.labels[row])
        self.now += DAY / self.per_day
        self._deliver(100)
        self._count += 1
        event_id, serving = f"{self._seed}-{self._count}", core.models["quiz"].serving("", "")
        threshold, own = serving.threshold, int(probs.argmax())
        served = {
            "threshold": spell(threshold),
            "token": make_token(serving.controller, serving.learnt, self.now),
        }
        if self.is_answer:
            core.predict(event_id, self.now, confidence=float(probs[own]), served=served)
            size = probs[own] > threshold
            covers = [not size or each == own for each in (label, answer)]
            truth, opinion = {"correct": label == own}, {"correct": answer == own}
        else:
            core.predict(event_id, self.now, probs=probs.tolist(), served=served)
            inside = 1 - probs <= threshold
            size, covers = inside.sum(), [inside[label], inside[answer or 0]]
            truth, opinion = {"label": label}, {"label": answer}
        if core.config.review_topics:
            is_sampled = bool(core.engine.pending.reviews.drain_picks())
        if is_sampled:
            self._reviews.append((self.now + DAY, event_id, {**truth, "priority": TRUSTED}))
        if answer is not None:
            self._judge_labels.append((event_id, opinion))
        elif self._judge_labels:
            self._deliver(0)
        self.truth.append((*covers, is_sampled))
        return covers[0], size

    def _deliver(self, judge_lag):
        while len(self._judge_labels) > judge_lag:
            event_id, fields = self._judge_labels.popleft()
            self.core.label(event_id, self.now, **fields)
        while self._reviews and self._reviews[0][0] <= self.now:
            _, event_id, fields = self._reviews.popleft()
            self.core.label(event_id, self.now, **fields)


def estimate_from(truth, opinions, is_reviewed):
    """The judge has labelled every request, and reviews have labelled some."""
    estimator, served = Estimator(), (0.0, 0)
    for opinion, count in Counter(opinions.tolist()).items():
        estimator.add(served, None, opinion, 1.0, count)
    pairs = zip(truth[is_reviewed].tolist(), opinions[is_reviewed].tolist(), strict=True)
    for pair, count in Counter(pairs).items():
        estimator.add(served, *pair, 1.0, count)
    return estimator.estimate(window=len(truth))


class ReviewedStream:
    """Facts alone, for long runs. A confident prediction has a lower score, and the judge errs."""

    def __init__(self, seed, **settings):
        self.model = model_of(trust_priority=TRUSTED, **settings)
        self.rng = np.random.default_rng(seed)
        self.labels, self.raised = 0, []
        """Each alarm's kind, and the labels by then."""
        self._previous = 0.5

    def run(self, count, chance=lambda signal: 1.0, is_weighted=False, passes=0.3, drift=0.0):
        """`passes` is the share of true misses that the judge lets by. The signal rises by `drift`."""
        model = self.model
        for at, (sure, noise, pick, opinion, draw) in enumerate(
            self.rng.random((count, 5)).tolist()
        ):
            signal, serving = sure + drift * at / count, model.serving("", "")
            model.apply(Predicted("quiz", "", "", NOW, 1, False, False, False, 0, signal, draw))
            if pick < chance(sure):
                fact = judged(1 - sure + noise, serving, draw)
                fact.served.signals = signal, self._previous
                fact.after.weight = 1 / chance(sure) if is_weighted else 1.0
                fact.judge_after = Outcome(opinion < (0.97 if fact.after.covered else passes))
                model.apply(fact)
                self.labels += 1
            self._previous = signal
            while model.news:
                news = model.news.popleft()
                if getattr(news, "cleared_at", 0) is None:
                    self.raised.append((news.kind, self.labels))
        return self

    def first(self, kind):
        return next((labels for raised, labels in self.raised if raised == kind), None)
