"""One version's pool, group, segment or class: its totals, its window, its controller and its alarms."""

from msgspec import Struct, field

from monitor.config import ModelConfig
from monitor.core.calibration.controllers import AnyController
from monitor.core.calibration.controllers.base import Feedback, Offer, Revision
from monitor.core.calibration.window import Window
from monitor.core.drift import AlarmKind
from monitor.core.drift.agreement import AgreementAlarm
from monitor.core.drift.bias import BiasAlarm
from monitor.core.drift.coverage import CoverageAlarm
from monitor.core.drift.incidents import Alarm
from monitor.core.drift.shift import ShiftAlarm
from monitor.core.drift.shortfall import Shortfall
from monitor.core.drift.stakes import Stakes
from monitor.core.facts import Judged, JudgeLabel, Outcome, Predicted, Revised
from monitor.core.models.evidence import Evidence
from monitor.core.models.history import MARKS_PER_WINDOW, History, Mark
from monitor.core.models.judge import Judge
from monitor.core.models.tally import Tally
from monitor.formats.events import POOLED
from monitor.formats.parts import StreamName

NO_KEY = -1.0
FORMER_KEPT = 8

_SIGNALS_KEPT = 2000
_FORGET_HEAVIEST = 0.9999


class Terms(Struct, gc=False):
    """What one label is held to in one stream."""

    alpha: float
    """The one that its prediction was served under."""
    steers: bool
    """False for a group that is served the pooled threshold."""
    allowance: float
    """What the controller that served it may miss beyond alpha."""
    limit: float
    """The evidence that shows a shortfall."""
    in_flight: int | None
    """The labels learnt since it was served. None unless this stream's controller answers for it."""
    score: float | None
    """What the fast loop holds against its threshold."""
    keeps_scores: bool = True


class Stream(Struct):
    """All that is stored for one stream. A label is first counted, and then, maybe later, learnt."""

    id: str
    """Names the controller in tokens."""
    controller: AnyController
    tally: Tally
    window: Window = field(default_factory=Window)
    signals: Window = field(default_factory=Window)
    history: History = field(default_factory=History)
    mean_weight: float = 1.0
    heaviest: float = 0.0
    """The largest recent weight."""
    coverage: CoverageAlarm = field(default_factory=CoverageAlarm)
    score_drift: ShiftAlarm = field(default_factory=ShiftAlarm)
    input_drift: ShiftAlarm = field(default_factory=ShiftAlarm)
    learnt: int = 0
    """Rises with each label learnt, and with each new controller. Tokens carry it."""
    learnt_weight: float = 0.0
    learnt_weight_squares: float = 0.0
    learnt_missed_weight: float = 0.0
    former: list[tuple[int, float]] = field(default_factory=list)
    """Its earlier controllers, oldest first: the last `learnt` of each, and its alpha."""
    first_label_at: float | None = None
    stakes: Stakes | None = None
    shortfall: Shortfall = field(default_factory=Shortfall)
    evidence: Evidence = field(default_factory=Evidence)
    label_bias: BiasAlarm | None = None
    """Only a pooled stream has one."""
    judge: Judge | None = None
    name: StreamName = POOLED
    began_at: int = 0
    """The pooled stream's `learnt` when this one was added."""

    def offer(self, config: ModelConfig) -> Offer | None:
        """None while there are too few labels."""
        by_judge = self.judge.offer(self.controller, self.window, config) if self.judge else None
        return by_judge or self.controller.offer(self.window, config)

    def predicted(self, fact: Predicted, config: ModelConfig) -> bool:
        """Returns whether an alarm was raised or cleared."""
        self.tally.count_prediction(fact, config.task.size_buckets)
        if self.judge is not None:
            self.judge.check_silence(fact.time, self.tally.predictions, config)
        if fact.candidate is not None:
            self.window.add(fact.candidate, 1.0, fact.time, NO_KEY, config.window)
        if fact.signal is None:
            return False
        percentile = self.signals.rank_and_add(
            fact.signal, fact.tiebreak, 1.0, fact.time, NO_KEY, _SIGNALS_KEPT
        )
        return self.input_drift.update(percentile, 1.0, _SIGNALS_KEPT, config.false_alarm_labels)

    def count(self, fact: Judged) -> None:
        self.tally.count_label(fact)
        if self.first_label_at is None or fact.time < self.first_label_at:
            self.first_label_at = fact.time

    def judge_labelled(
        self, fact: JudgeLabel, steers: bool, config: ModelConfig, horizon: float
    ) -> None:
        self.tally.count_judge_label(fact)
        if self.judge is not None:
            self.judge.add(fact, self.tally.predictions, config)
            if steers and config.adapt != "frozen":
                self.judge.measure(fact, self.window, config, horizon)

    def has_counted(self, time: float | None) -> bool:
        """Whether a label of this time may be in its totals."""
        return self.first_label_at is not None and (time is None or self.first_label_at <= time)

    def learn(self, fact: Judged, time: float, terms: Terms, config: ModelConfig) -> bool:
        """Returns whether an alarm was raised or cleared."""
        weight, missed, window, alpha = fact.weight, not fact.covered, self.window, terms.alpha
        stake = 1.0 if weight == self.heaviest and self.stakes is None else self._stake(weight)
        if weight != self.mean_weight:
            self.mean_weight += (weight - self.mean_weight) / min(self.learnt + 1, config.window)
        if terms.steers:
            feedback = Feedback(
                missed, terms.score, weight / self.mean_weight, terms.in_flight, time
            )
            self.controller.learn(feedback, window, config)
            if self.judge is not None:
                self.judge.rank(fact, feedback, self.controller, window, config)
        self.learnt += 1
        self.learnt_weight += weight
        self.learnt_weight_squares += weight * weight
        self.learnt_missed_weight += weight * missed

        capped, limit = stake if stake < 1 else 1.0, config.false_alarm_labels
        changed = self.coverage.update(missed, stake, alpha, limit)
        shortfall_stake = (capped if missed else stake) * _tempering(fact, config)
        self.shortfall.update(missed, shortfall_stake, alpha, terms.allowance, terms.limit)
        is_calibrated = window.count >= config.min_labels
        self.evidence.update(
            fact, time, capped * (alpha <= config.alpha), config.alpha, is_calibrated
        )
        self.evidence.predictions = self.tally.predictions
        if self.judge is not None:
            changed |= self.judge.compare(fact, config)
        if self.label_bias is not None and fact.signals is not None:
            (own, other), rank = fact.signals, self.signals.ranking.percentile
            # No weight is capped here: a rare heavy label is just what makes up for a bias.
            changed |= self.label_bias.update(
                rank(own, 0.5) - rank(other, 0.5), weight / self.heaviest, config.window, limit
            )
        if fact.score is not None and terms.keeps_scores:
            draw, capacity = fact.tiebreak, config.window
            percentile = window.rank_and_add(fact.score, draw, weight, time, draw, capacity)
            changed |= self.score_drift.update(percentile, capped, capacity, limit)
        return changed

    def revise(self, fact: Revised, terms: Terms, config: ModelConfig) -> bool:
        """Returns whether an alarm was raised or cleared."""
        if fact.after is not None and fact.after != fact.before:
            self._replace(fact, fact.after, terms, config)
        return self.judge is not None and self.judge.revise(fact, config)

    def take_back(self, fact: Revised, terms: Terms, config: ModelConfig) -> None:
        """Drop a label that has turned out to be another class's."""
        self._replace(fact, Outcome(True, None, None, False, weight=0.0), terms, config)

    def _replace(self, fact: Revised, after: Outcome, terms: Terms, config: ModelConfig) -> None:
        """Replace a label that was learnt. The alarms keep the first, as bets cannot be taken back."""
        before = fact.before
        more_weight = after.weight - before.weight
        more_missed = after.weight * (not after.covered) - before.weight * (not before.covered)
        self.learnt_weight += more_weight
        self.learnt_weight_squares += after.weight**2 - before.weight**2
        self.learnt_missed_weight += more_missed
        excess = more_missed - terms.alpha * more_weight
        if excess:
            heaviest = max(self.heaviest, before.weight, after.weight)
            self.shortfall.revise(excess / heaviest * _tempering(fact, config), terms.limit)
        if after.unlisted != before.unlisted:
            self.evidence.revise_unlisted(after.unlisted, config.alpha)
        if terms.steers:
            revision = Revision(
                excess=excess / self.mean_weight * (terms.in_flight is not None),
                threshold=fact.threshold,
                key=fact.tiebreak,
                score=after.score,
                weight=after.weight,
            )
            self.controller.revise(revision, self.window, config)
        elif not after.weight:
            self.window.remove(fact.tiebreak)
        elif after.score is not None:
            self.window.replace(fact.tiebreak, after.score, after.weight)

    def alarms(self) -> dict[AlarmKind, Alarm]:
        alarms: dict[AlarmKind, Alarm] = {
            AlarmKind.COVERAGE: self.coverage,
            AlarmKind.SCORE_DRIFT: self.score_drift,
            AlarmKind.INPUT_DRIFT: self.input_drift,
        }
        if self.judge is not None:
            alarms[AlarmKind.JUDGE_DRIFT] = self.judge.drift
        if self.label_bias is not None:
            alarms[AlarmKind.LABEL_BIAS] = self.label_bias
        return alarms

    def reset_alarm(self, kind: AlarmKind) -> None:
        if kind is AlarmKind.JUDGE_DRIFT and self.judge is not None:
            self.judge.drift = AgreementAlarm()
        else:  # The others are kept under their kinds' names.
            setattr(self, kind.value, type(self.alarms()[kind])())

    def restart_verdict(self) -> None:
        """It is unknown again, until new labels show one."""
        self.coverage, self.shortfall = CoverageAlarm(), Shortfall()
        self.evidence.start_afresh()

    def disown_thresholds(self) -> None:
        """From now on, the controller does not answer for the thresholds that it has offered."""
        self.former = [*self.former, (self.learnt, self.controller.alpha)][-FORMER_KEPT:]
        self.learnt += 1  # So that no new token equals an old one.

    def is_due_a_mark(self, config: ModelConfig) -> bool:
        return not self.learnt % -(-config.window // MARKS_PER_WINDOW)

    def mark(self, time: float, threshold: float) -> Mark:
        return Mark(
            time=time,
            labels=self.learnt,
            weight=self.learnt_weight,
            weight_squares=self.learnt_weight_squares,
            missed_weight=self.learnt_missed_weight,
            sized=sum(self.tally.size_counts),
            size_sum=self.tally.size_sum,
            threshold=threshold,
        )

    def labels_since(self, controller: str, learnt: int) -> int | None:
        """Since it issued a token. None if that came from another controller, or a former one."""
        if controller != self.id or learnt > self.learnt:
            return None
        return None if self.former and learnt <= self.former[-1][0] else self.learnt - learnt

    def share_of(self, pooled: "Stream", labels: int | None) -> int | None:
        """About how many of these labels of the pool were this stream's."""
        return labels and round(labels * (self.learnt + 1) / max(pooled.learnt - self.began_at, 1))

    def _stake(self, weight: float) -> float:
        if self.stakes is None and self.learnt:
            self.stakes = Stakes.after(self.learnt, self.mean_weight, self.heaviest)
        self.heaviest = max(weight, self.heaviest * _FORGET_HEAVIEST)
        return self.stakes.stake(weight, self.heaviest) if self.stakes else 1.0


def _tempering(fact: Judged | Revised, config: ModelConfig) -> float:
    """A threshold that follows late labels up to doubles the variance of misses, so they count half."""
    return 0.5 if fact.controller and config.adapt != "frozen" else 1.0
