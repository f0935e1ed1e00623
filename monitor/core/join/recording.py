"""Writes a label's outcome into the row of its prediction, and reports the change as a fact."""

from collections.abc import Callable, Mapping

from monitor.config import ModelConfig
from monitor.core.entries import Label, Row
from monitor.core.facts import Labelled
from monitor.core.join.reviews import Reviews
from monitor.core.join.totals import JoinTotals
from monitor.core.join.unused import UnusedLabels
from monitor.core.label_rules import (
    JUDGE,
    TRUSTED,
    counts_towards_coverage,
    is_trusted,
    labeller_of,
)
from monitor.tasks.base import Outcome

OnLabel = Callable[[Labelled, str, Row], object]
"""The text is the event's id."""


class Recorder:
    """Carries out `label_rules` on a row."""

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

    def record(self, event_id: str, row: Row, label: Label, outcome: Outcome, joined: int) -> bool:
        """Returns whether the label is now the one in force, among the trusted or the judge's."""
        served = row.served
        config = self._models[served.model]
        if (labeller := labeller_of(config, row, label)) is None:
            return False
        before, judge, stands = row.outcome, row.judge, labeller is TRUSTED
        time, had_label = max(served.time, label.time), bool(row.priorities)
        fact = Labelled(served, time, labeller, before, before, row.first_at, 0.0, judge, judge)
        if labeller is not JUDGE:
            row.priorities = (*row.priorities, label.priority)
            if row.is_asked_for:
                self._reviews.answered(row)
        if not outcome.weight and (labeller is JUDGE or (stands and before is None)):
            return self._leave_out(row)
        if labeller is JUDGE:
            outcome.weight *= label.weight
            fact.judge_after, fact.joined, row.judge_priority = outcome, joined, label.priority
        elif stands:
            # A counter cannot fall, so a correction that is outside the promise stays, with no weight.
            outcome.weight *= (config.has_judge and row.pick_weight) or label.weight
            fact.after = outcome
        elif before is None:  # It was outranked by a label that is outside the promise.
            return False
        if before is None and stands:
            fact.first_at, fact.delay = time, max(label.ts - served.ts, 0.0)
            if outcome.unlisted:
                task = config.task
                fact.mismatch = task.describe_mismatch(task.unpack(row.features), label.label)
        elif before is not None and had_label and labeller is not JUDGE:
            fact.agrees = outcome.agrees_with(before)
        self._report(event_id, row, fact, config)
        return stands or labeller is JUDGE

    def record_silence(self, event_id: str, row: Row, outcome: Outcome, age: float) -> None:
        time = row.served.time + age
        fact = Labelled(row.served, time, TRUSTED, None, outcome, time, age, row.judge, row.judge)
        self._report(event_id, row, fact, self._models[fact.model])

    def _report(self, event_id: str, row: Row, fact: Labelled, config: ModelConfig) -> None:
        if fact.before is None and fact.judge_before is None and not row.is_void:
            self._totals.pending -= 1
        row.outcome, row.judge, row.first_at = fact.after, fact.judge_after, fact.first_at
        row.if_silent, is_first = None, fact.before is None and fact.after is not None
        if counts_towards_coverage(config, row):
            self._unused.joined[row.served.model] += is_first
            self._labelled(fact, event_id, row)
        elif is_first or fact.labeller is JUDGE:
            self._totals.abstention_labels += 1

    def _leave_out(self, row: Row) -> bool:
        """For a label that is outside the promise. Returns False for a repeat."""
        if row.is_void:
            return False
        self._totals.pending -= row.is_unlabelled
        self._totals.abstention_labels += 1
        row.is_void = True
        return True


def conflicts(config: ModelConfig, row: Row, label: Label, outcome: Outcome) -> bool:
    """Whether it says something else than the label in force, at the same priority."""
    held, priority = row.judge, row.judge_priority
    if is_trusted(config, row, label):
        held, priority = row.outcome, max(row.priorities, default=0)
    if held is None or not outcome.weight or label.priority != priority:
        return False
    has_other_class = held.true_class not in (None, outcome.true_class)
    return has_other_class or (held.covered, held.score) != (outcome.covered, outcome.score)
