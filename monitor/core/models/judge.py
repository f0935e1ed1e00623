"""What a stream keeps of its judge: the judge's scores, and how they compare with the reviews."""

from typing import Self

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers.base import Controller, Feedback, Offer
from monitor.core.calibration.judge_scores import JudgeScores
from monitor.core.calibration.ranks import Ranks
from monitor.core.calibration.window import Window
from monitor.core.facts import Labelled, Moment, Served
from monitor.core.models.estimate import Estimator
from monitor.core.models.evidence import STALE_SECONDS
from monitor.tasks.base import Outcome

_LEAST_SILENCE_SECONDS = 15 * 60


class Judge(Struct):
    """Part of each stream of a model with `trust_priority` or `review`."""

    ranks: Ranks
    scores: JudgeScores = field(default_factory=JudgeScores)
    estimator: Estimator = field(default_factory=Estimator)
    latest: Moment | None = None
    """When its last label came."""
    predictions: int = 0
    """The stream's count of them then."""

    @classmethod
    def new(cls, config: ModelConfig) -> Self:
        return cls(Ranks(config.alpha))

    def offer(self, controller: Controller, trusted: Window, config: ModelConfig) -> Offer | None:
        """None while the reviews steer alone."""
        today = self.scores.today
        return self.ranks.offer(today, controller, trusted, config) if today else None

    def add(self, fact: Labelled, outcome: Outcome, predictions: int, config: ModelConfig) -> None:
        """Take one of the judge's own labels."""
        served, before, now = fact.served.moment, fact.judge_before, (fact.time, fact.joined)
        self.latest, self.predictions = max(now, self.latest or now), predictions
        if before is None:
            self.estimator.make_room(served, config.window)
        else:
            self.estimator.add(served, None, before.covered, before.weight, -1)
        self.estimator.add(served, None, outcome.covered, outcome.weight, 1)

    def add_score(
        self, fact: Labelled, score: float, trusted: Window, config: ModelConfig, horizon: float
    ) -> None:
        """A correction is left out, as one score barely moves the distribution."""
        if fact.judge_before is None and self.scores.add(score, config.window):
            now = fact.time, fact.joined
            self.scores.make(now, trusted, config.window, config.min_labels, horizon)

    def check_silence(self, time: float, predictions: int, config: ModelConfig) -> None:
        """Set its scores aside if the judge has stopped, since they are of traffic that has passed."""
        unjudged = predictions - self.predictions
        if self.latest is None or unjudged < config.min_labels or not self.scores.latest.values:
            return
        silence = time - self.latest[0]
        # On a busy stream a window of predictions takes a moment. A log with no times has no moments.
        if silence > STALE_SECONDS or (
            unjudged >= config.window and (silence >= _LEAST_SILENCE_SECONDS or not time)
        ):
            self.scores.set_aside((time, self.latest[1] + unjudged))

    def rank(
        self,
        served: Served,
        outcome: Outcome,
        feedback: Feedback,
        controller: Controller,
        trusted: Window,
        config: ModelConfig,
    ) -> None:
        """Learn a trusted label's rank, before the `trusted` window takes its score."""
        ranks = self.ranks
        ranks.window.drop_before(trusted.oldest_time)
        if outcome.score is None or (then := self.scores.at(served.moment)) is None:
            return
        if feedback.score is not None:
            ranks.steer(then, feedback.score, feedback.weight, controller, trusted, config)
        rank = then.rank(outcome.score)
        ranks.window.add(rank, outcome.weight, feedback.time, served.tiebreak, config.window)

    def add_trusted(self, fact: Labelled, config: ModelConfig) -> None:
        """Take a prediction's trusted outcome beside the judge's, in place of any pair before."""
        served, before, after = fact.served.moment, fact.before, fact.after
        if before is None:
            self.estimator.make_room(served, config.window)
        else:
            self._count_pair(served, before, fact.judge_before, -1)
        if after is not None:
            self._count_pair(served, after, fact.judge_after, 1)
            is_corrected = before is not None and after != before
            if is_corrected and after.score is not None and (then := self.scores.at(served)):
                self.ranks.window.replace(
                    fact.served.tiebreak, then.rank(after.score), after.weight
                )

    def forget(self, since: float, config: ModelConfig) -> None:
        self.ranks = Ranks(config.alpha, self.ranks.window.until(since))
        self.scores.forget(since)
        self.estimator = Estimator()

    def _count_pair(self, served: Moment, trusted: Outcome, own: Outcome | None, sign: int) -> None:
        judged = None if own is None else own.covered
        self.estimator.add(served, trusted.covered, judged, trusted.weight, sign)
