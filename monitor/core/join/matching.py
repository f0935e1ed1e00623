"""Matches labels with predictions. A state machine over one id's entry, in any order of arrival."""

import math
from collections.abc import Callable, Mapping

from msgspec import Struct, structs

from monitor.config import ModelConfig
from monitor.core.facts import Judged, Outcome, Predicted, Revised
from monitor.core.join.entries import Entry, Label, Row
from monitor.core.join.unused import ANY_MODEL, UnusedLabels
from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.tasks.base import Judgement


class JoinTotals(Struct):
    """Events that are waiting for their other half, or never found it."""

    pending: int = 0
    waiting_labels: int = 0
    duplicate_predictions: int = 0
    duplicate_labels: int = 0
    expired_predictions: int = 0
    expired_labels: int = 0
    evicted_predictions: int = 0
    evicted_labels: int = 0
    abstention_labels: int = 0

    def plus(self, other: "JoinTotals", sign: int = 1) -> "JoinTotals":
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return JoinTotals(*(mine + sign * theirs for mine, theirs in pairs))


class Listener(Struct):
    """What the join calls with its results. The text is the event's id."""

    predicted: Callable[[Predicted], object]
    labelled: Callable[[Judged | Revised, str, Row], object]
    refused: Callable[[Refusal, str, Label], object]
    """A label that was accepted, and that its prediction has now shown to be unusable."""


class Join:
    """The rules of matching. `Pending` loads and stores the entries that they work on."""

    def __init__(
        self, models: Mapping[str, ModelConfig], totals: JoinTotals, listener: Listener
    ) -> None:
        self._models = models
        self._totals = totals
        self._listener = listener
        self.unused = UnusedLabels(models)

    def add_prediction(self, event_id: str, entry: Entry, row: Row, fact: Predicted) -> bool:
        """Returns whether the row is new."""
        for other in entry.rows:
            if other.model == row.model and other.version == row.version:
                self._totals.duplicate_predictions += 1
                return False
        if len(entry.rows) >= limits.PREDICTIONS_PER_ID:
            detail = f"the id {event_id!r} has {len(entry.rows)} predictions already"
            raise Refusal(Reason.CROWDED_ID, detail)
        entry.rows.append(row)
        self._totals.pending += 1
        self._listener.predicted(fact)
        for label in tuple(entry.labels):
            if label.matches(row) and (label.is_fact or not label.used):
                self._offer_stored(event_id, entry, row, label)
        return True

    def add_label(self, event_id: str, entry: Entry, label: Label) -> bool:
        """Returns whether the label now waits for its prediction."""
        rows = [row for row in entry.rows if label.matches(row)]
        if len(rows) > 1 and not label.is_fact:
            detail = (
                f"the id {event_id!r} has {len(rows)} predictions; name `model` and `model_version`"
            )
            raise Refusal(Reason.AMBIGUOUS, detail)
        judgements, refusals = [], []
        for row in rows:
            try:
                if judgement := self._judge(row, label):
                    judgements.append((row, judgement))
            except Refusal as refusal:
                refusal.model = row.model
                refusals.append(refusal)
        if judgements or refusals:
            for row, judgement in judgements:
                label.used |= self._record(event_id, row, label, judgement)
            self._totals.duplicate_labels += bool(judgements) and not label.used
            is_for_others = bool(refusals) and self._may_suit_another_model(label)
            if (is_for_others or (label.used and label.is_fact)) and len(
                entry.labels
            ) < limits.LABELS_PER_ID:
                label.used = True
                entry.labels.append(label)  # Another model's prediction may yet come.
            if not judgements:
                raise refusals[0]
            for each in refusals:
                self._listener.refused(each, event_id, label)
            return False
        if any(map(label.repeats, entry.labels)):
            self._totals.duplicate_labels += 1
            return False
        if len(entry.labels) >= limits.LABELS_PER_ID:
            detail = f"the id {event_id!r} has {len(entry.labels)} labels waiting already"
            raise Refusal(Reason.CROWDED_ID, detail)
        entry.labels.append(label)
        self._totals.waiting_labels += 1
        return True

    def end_silence(self, event_id: str, entry: Entry, time: float) -> None:
        """Report as covered the rows that have had no label for `assume_correct_after` by `time`."""
        for row in entry.rows:
            if row.is_young and (config := self._models.get(row.model)):
                age = config.assume_correct_after or 0.0
                if row.time + age < time:
                    row.is_young = False
                    if row.judgement is None and age:
                        row.judgement, row.delay = Judgement(covered=True), age
                    if row.judgement is not None:  # Format 1 kept early complaints in their rows.
                        self._report(event_id, row, row.judgement, row.time + age)

    def mark_overdue(self, entry: Entry, until: float) -> None:
        """Count as unmatched the labels that have been waiting since `until`, or longer."""
        for label in entry.labels:
            if not label.used and not label.is_overdue and label.time <= until:
                label.is_overdue = True
                self.unused.unmatched[label.model or ANY_MODEL] += 1

    def drop(self, entry: Entry, before: float, evicted: bool = False) -> None:
        """Forget what is older than `before`, and count what never found its other half."""
        unlabelled = orphans = 0
        rows, entry.rows, labels, entry.labels = entry.rows, [], entry.labels, []
        for row in rows:
            if row.time >= before:
                entry.rows.append(row)
            elif row.judgement is None or row.is_young:
                unlabelled += 1
        for label in labels:
            if label.time < before:
                orphans += not label.used
                if not label.used and not label.is_overdue:
                    self.unused.unmatched[label.model or ANY_MODEL] += 1
            elif entry.rows or not label.used:
                entry.labels.append(label)
        totals = self._totals
        totals.pending -= unlabelled
        totals.waiting_labels -= orphans
        if evicted:
            totals.evicted_predictions += unlabelled
            totals.evicted_labels += orphans
        else:
            totals.expired_predictions += unlabelled
            totals.expired_labels += orphans

    def _offer_stored(self, event_id: str, entry: Entry, row: Row, label: Label) -> None:
        try:
            judgement = self._judge(row, label)
        except Refusal as refusal:
            refusal.model = row.model
            self._end_wait(label)
            if not self._may_suit_another_model(label):
                entry.labels.remove(label)
            self._listener.refused(refusal, event_id, label)
            return
        if judgement is None:
            return
        is_new = self._record(event_id, row, label, judgement)
        self._totals.duplicate_labels += not is_new and not label.used
        self._end_wait(label)

    def _end_wait(self, label: Label) -> None:
        if not label.used:
            label.used = True
            self._totals.waiting_labels -= 1
            if label.is_overdue:
                self.unused.unmatched[label.model or ANY_MODEL] -= 1

    def _may_suit_another_model(self, label: Label) -> bool:
        return label.is_fact and label.model is None and len(self._models) > 1

    def _judge(self, row: Row, label: Label) -> Judgement | None:
        """None if the label is of a kind that only another model takes."""
        config = self._models.get(row.model)
        if config is None:  # The model has left the config since the row was stored.
            return None
        task = config.task
        truth = getattr(label, task.label_field)
        if _takes(config, label):
            check_weight(label, config)
            if truth is None:
                return Judgement(bool(label.covered))
            if config.is_censored:
                return Judgement(task.covers(task.unpack(row.features), row.threshold, truth))
            return task.judge(task.unpack(row.features), row.threshold, truth)
        others = self._models.values() if label.model is None else ()
        if any(_takes(other, label) for other in others):
            return None
        detail = f"the model {row.model!r} takes `{task.label_field}` in its labels"
        if label.covered is not None:
            detail += "; `covered` needs `feedback: served`"
        raise Refusal(Reason.INVALID_LABEL, detail)

    def _record(self, event_id: str, row: Row, label: Label, judgement: Judgement) -> bool:
        """Returns whether the label is now the one in force."""
        seen, before = row.priorities, row.judgement
        if label.priority in seen or len(seen) >= limits.LABELS_PER_ID:
            return False
        row.priorities = (*seen, label.priority)
        old = before and _outcome(before, row.weight)
        prevails = not seen or label.priority > max(seen)
        if prevails:
            row.judgement, row.weight = judgement, label.weight
        time = max(row.time, label.time)
        if not old or row.is_young:
            if not old:
                row.delay = max(label.ts - row.ts, 0.0)
            row.is_young = False
            self._report(event_id, row, row.judgement or judgement, time, label)
        elif self._counts(row):
            # A lower priority that comes second changes nothing, but still shows if it was wrong.
            fact = Revised(
                model=row.model,
                version=row.version,
                group=row.group,
                time=time,
                controller=row.controller,
                learnt=row.learnt,
                tiebreak=row.tiebreak,
                before=old,
                after=_outcome(judgement, label.weight) if prevails else None,
                reviewed=bool(seen),
                overruled=bool(seen) and judgement != before,
                served_at=row.time,
                judged_at=row.judged_at,
                threshold=row.threshold,
            )
            self._listener.labelled(fact, event_id, row)
        return prevails

    def _report(
        self, event_id: str, row: Row, judgement: Judgement, time: float, label: Label | None = None
    ) -> None:
        self._totals.pending -= 1
        if not self._counts(row):
            self._totals.abstention_labels += 1
            return
        row.judged_at = time
        self.unused.joined[row.model] += 1
        fact = Judged(
            model=row.model,
            version=row.version,
            group=row.group,
            time=time,
            delay=row.delay,
            covered=judgement.covered,
            score=judgement.score,
            covered_from=judgement.covered_from,
            unlisted=judgement.unlisted,
            controller=row.controller,
            learnt=row.learnt,
            tiebreak=row.tiebreak,
            weight=row.weight,
            shown=row.size > 0,
            predicted_at=row.ts,
            served_at=row.time,
            unrestricted=row.threshold == math.inf,
        )
        if judgement.unlisted and label is not None:
            task = self._models[row.model].task
            fact.mismatch = task.describe_mismatch(task.unpack(row.features), label.label)
        self._listener.labelled(fact, event_id, row)

    def _counts(self, row: Row) -> bool:
        return row.size > 0 or not self._models[row.model].task.judges_only_shown


def _outcome(judgement: Judgement, weight: float) -> Outcome:
    return Outcome(
        covered=judgement.covered,
        score=judgement.score,
        covered_from=judgement.covered_from,
        unlisted=judgement.unlisted,
        weight=weight,
    )


def _takes(config: ModelConfig, label: Label) -> bool:
    if getattr(label, config.task.label_field) is not None:
        return True
    return label.covered is not None and config.is_censored


def check_weight(label: Label, config: ModelConfig) -> None:
    if label.weight > config.max_weight:
        detail = f"`weight` is {label.weight:g}, over the `max_weight` of {config.max_weight:g}"
        raise Refusal(Reason.INVALID_LABEL, detail)
