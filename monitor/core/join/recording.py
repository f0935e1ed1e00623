"""What a label does to the prediction that it matched: a first judgement, a revision, or a judge's."""

from collections.abc import Callable, Mapping

from monitor.config import ModelConfig
from monitor.core.facts import Judged, JudgeLabel, Labelled, Outcome, Revised
from monitor.core.join.entries import Label, Row
from monitor.core.join.reviews import Reviews
from monitor.core.join.totals import JoinTotals
from monitor.core.join.unused import UnusedLabels
from monitor.formats import limits
from monitor.tasks.base import Judgement

OnLabel = Callable[[Labelled, str, Row], object]
"""The text is the event's id."""


class Recorder:
    """Writes judgements into rows, and reports each as a fact."""

    def __init__(
        self,
        models: Mapping[str, ModelConfig],
        totals: JoinTotals,
        unused: UnusedLabels,
        reviews: Reviews,
        labelled: OnLabel,
    ) -> None:
        self._models = models
        self._totals = totals
        self._unused = unused
        self._reviews = reviews
        self._labelled = labelled

    def record(
        self, event_id: str, row: Row, label: Label, judgement: Judgement, joined: int
    ) -> bool:
        """Returns whether the label is now the one in force, among the trusted or the judge's."""
        config, weight = self._models[row.model], label.weight
        if config.has_judge:
            if not is_trusted(config, row, label):
                if judgement.is_void:
                    return self._abstain(row)
                return self._record_judge(event_id, row, label, judgement, joined)
            weight = row.pick_weight or weight
        if row.is_asked_for:
            self._reviews.answered(row)
        seen, before = row.priorities, row.judgement
        if label.priority in seen or len(seen) >= limits.LABELS_PER_ID:
            return False
        row.priorities = (*seen, label.priority)
        old = before and _outcome(before, row.weight)
        prevails = not seen or label.priority > max(seen)
        if not old and (
            judgement.is_void or not prevails
        ):  # Only a void label can have come first.
            return prevails and self._abstain(row)
        if (
            judgement.is_void
        ):  # A counter cannot fall, so the label stays, with no miss and no weight.
            judgement, weight = Judgement(covered=True), 0.0
        if prevails:
            row.judgement, row.weight = judgement, weight
        time = max(row.time, label.time)
        if not old or row.is_young:
            if not old:
                row.delay = max(label.ts - row.ts, 0.0)
            row.is_young = False
            self.report(event_id, row, row.judgement or judgement, time, label)
        elif self.counts(row):
            # A lower priority that comes second changes nothing, but still shows if it was wrong.
            fact = _revised(row, old, time)
            fact.after = _outcome(judgement, weight) if prevails else None
            fact.reviewed, fact.overruled = (
                bool(seen),
                bool(seen and before and not judgement.agrees_with(before)),
            )
            self._labelled(fact, event_id, row)
        return prevails

    def report(
        self, event_id: str, row: Row, judgement: Judgement, time: float, label: Label | None = None
    ) -> None:
        """Report a row's first trusted judgement."""
        self._totals.pending -= row.judge is None and not row.is_void
        if not self.counts(row):
            self._totals.abstention_labels += 1
            return
        row.judged_at = time
        self._unused.joined[row.model] += 1
        # The first fields go by position, as Python builds a dict for over 15 keywords.
        fact = Judged(
            row.model,
            row.version,
            row.group,
            time,
            row.delay,
            judgement.covered,
            judgement.score,
            judgement.covered_from,
            judgement.unlisted,
            row.controller,
            row.learnt,
            row.tiebreak,
            row.weight,
            row.size > 0,
            row.ts,
            row.time,
            row.is_unrestricted,
            signals=row.signals,
            sequence=row.sequence,
            judge=_covered(row.judge),
            segments=row.segments,
            true_class=judgement.true_class,
            recall=judgement.recall,
        )
        if judgement.unlisted and label is not None:
            task = self._models[row.model].task
            fact.mismatch = task.describe_mismatch(task.unpack(row.features), label.label)
        self._labelled(fact, event_id, row)

    def counts(self, row: Row) -> bool:
        """Whether the row is inside the promise."""
        return row.size > 0 or not self._models[row.model].task.judges_only_shown

    def _abstain(self, row: Row) -> bool:
        """For a label that is outside the promise. Returns False for a repeat."""
        if row.is_void:
            return False
        self._totals.pending -= row.is_unlabelled
        self._totals.abstention_labels += 1
        row.is_void = True
        return True

    def _record_judge(
        self, event_id: str, row: Row, label: Label, judgement: Judgement, joined: int
    ) -> bool:
        before = row.judge
        if before is not None and label.priority <= row.judge_priority:
            return False
        self._totals.pending -= row.is_unlabelled
        row.judge, row.judge_priority = _outcome(judgement, label.weight), label.priority
        row.is_young = False
        if not self.counts(row):
            self._totals.abstention_labels += 1
            return True
        time = max(row.time, label.time)
        fact = JudgeLabel(
            model=row.model,
            version=row.version,
            group=row.group,
            time=time,
            joined=joined,
            served_at=row.time,
            sequence=row.sequence,
            outcome=row.judge,
            replaces=before,
            segments=row.segments,
        )
        self._labelled(fact, event_id, row)
        if row.judgement is not None:  # The review came first, and only now has its pair.
            paired = _revised(row, _outcome(row.judgement, row.weight), time)
            paired.judge_before = _covered(before)
            self._labelled(paired, event_id, row)
        return True


def is_trusted(config: ModelConfig, row: Row, label: Label) -> bool:
    was_picked = config.review is None or row.pick_weight > 0
    return was_picked and not config.is_below_trust(label.priority)


def has_seen(config: ModelConfig | None, row: Row, label: Label) -> bool:
    """Whether the row has had a label that leaves no place for this one."""
    if config is None or is_trusted(config, row, label):
        return label.priority in row.priorities or len(row.priorities) >= limits.LABELS_PER_ID
    return row.judge is not None and label.priority <= row.judge_priority


def conflicts(config: ModelConfig, row: Row, label: Label, judgement: Judgement) -> bool:
    """Whether it says something else than the label in force, at the same priority."""
    held: Outcome | Judgement | None = row.judge
    priority = row.judge_priority
    if is_trusted(config, row, label):
        held, priority = row.judgement, max(row.priorities, default=0)
    if held is None or judgement.is_void or label.priority != priority:
        return False
    has_other_class = held.true_class not in (None, judgement.true_class)
    return has_other_class or (held.covered, held.score) != (judgement.covered, judgement.score)


def _covered(outcome: Outcome | None) -> bool | None:
    return None if outcome is None else outcome.covered


def _revised(row: Row, before: Outcome, time: float) -> Revised:
    """A revision that changes nothing yet."""
    judge = _covered(row.judge)
    return Revised(
        model=row.model,
        version=row.version,
        group=row.group,
        time=time,
        controller=row.controller,
        learnt=row.learnt,
        tiebreak=row.tiebreak,
        before=before,
        after=None,
        reviewed=False,
        overruled=False,
        served_at=row.time,
        judged_at=row.judged_at,
        threshold=row.threshold,
        sequence=row.sequence,
        judge_before=judge,
        judge=judge,
        segments=row.segments,
    )


def _outcome(judgement: Judgement, weight: float) -> Outcome:
    return Outcome(
        covered=judgement.covered,
        score=judgement.score,
        covered_from=judgement.covered_from,
        unlisted=judgement.unlisted,
        weight=weight,
        true_class=judgement.true_class,
        recall=judgement.recall,
    )
