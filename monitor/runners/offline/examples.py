"""Calibration examples from a log, through the core's ingest and join, with nothing expiring."""

import gc
import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from monitor.adapters.readers.dates import DateOrder
from monitor.adapters.readers.rows import FileRow
from monitor.config import Config, ModelConfig
from monitor.config.model import answer_fields
from monitor.core.calibration.split import Example
from monitor.core.entries import Entry, Label, Row
from monitor.core.facts import Labelled, Predicted
from monitor.core.ingest.inputs import Events, Inputs
from monitor.core.ingest.parser import EventParser, Offered, assume_served
from monitor.core.join.matching import Arrivals, Join, Listener, scored
from monitor.core.join.reviews import Reviews
from monitor.core.join.totals import JoinTotals
from monitor.formats.errors import Failure, Reason, Refusal
from monitor.formats.events import Kind, has_answer
from monitor.formats.wire import Fields
from monitor.runners.offline.class_labels import ClassLabels
from monitor.runners.offline.events import (
    FileEvents,
    OnRefusal,
    fail_on_shared_id,
    refuse_ids_outside_the_value,
)
from monitor.runners.offline.sample import Found, Sample
from monitor.runners.offline.time_order import TimedEvent
from monitor.tasks.base import Outcome

Files = Sequence[Iterable[FileRow]]
"""Predictions, each with its label unless files of labels follow."""

_KEPT_UNMAPPED = ("model", "model_version", "group", "segments", "signals", "weight")
_PREDICTION, _LABEL = Kind.PREDICTION, Kind.LABEL  # Looking up an enum's member is slow.


@dataclass
class Skipped:
    """Counts of the rows and the labels that gave no example."""

    rejected: Counter[str] = field(default_factory=Counter)
    unlabelled: int = 0
    nothing_relevant: int = 0
    repeated_predictions: int = 0
    repeated_labels: int = 0
    """With those that a label of a higher priority came before."""
    conflicting: int = 0
    corrected: int = 0
    untrusted: int = 0
    not_picked: int = 0
    not_taken: int = 0
    unmatched: int = 0
    why_unmatched: str | None = None
    inferred: list[str] = field(default_factory=list)

    def by_cause(self) -> dict[str, int]:
        """All but the refusals."""
        return {
            "rows without a label": self.unlabelled,
            "rows with nothing relevant": self.nothing_relevant,
            "repeated predictions": self.repeated_predictions,
            "repeated or outranked labels": self.repeated_labels,
            "labels that a later one of the same priority contradicts": self.conflicting,
            "labels that were corrected": self.corrected,
            "labels below `trust_priority`": self.untrusted,
            "labels of predictions that `review` did not pick": self.not_picked,
            "rows that no input takes": self.not_taken,
            "labels without a prediction": self.unmatched,
        }

    def why_not_picked(self) -> str:
        return (
            f"{self.not_picked:,} labels are of predictions that `review` did not pick, so are a "
            "judge's; if they are all reviews of a fair sample, give the rows no `ts`"
        )

    def why_none(self) -> str:
        if self.not_picked:
            return self.why_not_picked()
        if self.untrusted:
            return f"{self.untrusted:,} labels have a `priority` below `trust_priority`, so are a judge's"
        if self.nothing_relevant:
            return "with `min_recall: mean`, a row with nothing relevant is no label"
        if self.unmatched:
            return self.why_unmatched or f"{self.unmatched:,} labels match no prediction's id"
        if self.not_taken:
            return f"no `where` of `inputs` takes {self.not_taken:,} of them"
        return "calibration needs predictions with their labels"

    def warnings(self) -> list[str]:
        found = [self.why_unmatched] if self.why_unmatched else []
        return found + [self.why_not_picked()] * bool(self.not_picked) + self.inferred


@contextmanager
def _without_collection() -> Iterator[None]:
    """Every row stays alive until the log ends, so looking for garbage among them is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def read_examples(
    config: Config, files: Files, date_order: DateOrder | None, report: OnRefusal
) -> tuple[list[Example], Skipped]:
    """One for each prediction that has a trusted label, from the files that `replay` takes."""
    rows, *labels = files
    if labels or not config.inputs:
        refuse_ids_outside_the_value(config)
        return _Collector(config, report).read(files, date_order)
    rows, refusals = list(rows), list[tuple[Refusal, str]]()
    mapped = _Collector(config, lambda *each: refusals.append(each))
    found = mapped.read([rows], date_order)
    if not mapped.has_matched:
        # The inputs describe the topics, and a file made for calibration need not look like them.
        if any(_is_labelled_prediction(config, row.fields) for row in rows):
            unmapped = config.model_copy(update={"inputs": None})
            return read_examples(unmapped, [rows], date_order, report)
        refuse_ids_outside_the_value(config)
    for each in refusals:
        report(*each)
    return found


class _Alone(Struct, gc=False):
    """An id that has had one row, with its label. The join gets them only if another comes."""

    row: Row
    fact: Predicted
    label: Label
    example: Example


class _Collector:
    """Keeps the join's entries in memory, and watches it for each prediction's label in force."""

    def __init__(self, config: Config, report: OnRefusal) -> None:
        self._config = config
        self._report = report
        self._models = dict(config.models)
        self._answers = answer_fields(config.models)
        self._inputs = Inputs(config)
        self._skipped = Skipped()
        self._totals = JoinTotals()
        self._samples: dict[str, Sample] = {}
        self._facts: dict[int, Predicted] = {}
        self._class_labels = ClassLabels(self._models)
        listener = Listener(
            _ignore,
            self._labelled,
            lambda refusal, *_: self._refuse(refusal),
            [self, self._class_labels],
        )
        reviews = Reviews(self._models, {}, 1)
        self._join = Join(self._models, self._totals, Arrivals(), reviews, listener)
        self._entries: dict[str, Entry | _Alone] = {}
        self._examples: dict[int, Found | None] = {}
        """By the `id()` of each row that has had a label. None if it gave no example."""
        self._source: FileRow
        self.has_matched = False

    def read(self, files: Files, date_order: DateOrder | None) -> tuple[list[Example], Skipped]:
        config, now, is_alone = self._config, time.time(), len(files) == 1
        mapper = self._map_lone_row if is_alone else self._map_row
        events = FileEvents(config, mapper if config.inputs else None, date_order, now)
        timed: Iterable[TimedEvent]
        if not is_alone:
            merged, start = events.merged(*files)
            timed = ((at or start, kind, row) for at, kind, row in merged)
        elif config.review_topics:
            timed = events.of_one_file(files[0])
        else:  # Only picks need the times, and reading them is slow.
            timed = events.untimed(files[0])
        if config.review_topics:
            timed = list(timed)
            if not any(at for at, kind, _ in timed if kind is _PREDICTION):
                # Picks spend a budget per day, so these rows are no traffic but a sample of it.
                self._models |= {n: each.changed(review=None) for n, each in self._models.items()}
        self._samples = {name: Sample(each) for name, each in self._models.items()}
        self._take_all(timed, has_own_labels=is_alone and not config.inputs)
        if config.review_topics and events.why_not_times:  # Picks spend a budget per day.
            raise Failure(events.why_not_times)
        self._class_labels.fail_if_misread()
        return self._results(events)

    def predicted(self, event_id: str, row: Row, fact: Predicted) -> None:
        self._facts[id(row)] = fact

    def matched(self, event_id: str, row: Row, label: Label, outcome: Outcome) -> None:
        self.has_matched, skipped = True, self._skipped
        if outcome is row.outcome:
            skipped.corrected += self._examples.get(id(row)) is not None
            try:
                example, fact = self._example(row, label, outcome), self._facts[id(row)]
                found = (
                    Found(example, row, fact, label.priority, label.has_weight) if example else None
                )
                self._examples[id(row)] = found
            except Refusal as refusal:
                self._examples[id(row)] = None
                self._refuse(refusal)
        elif outcome is row.judge:
            is_below = self._models[row.served.model].is_below_trust(label.priority)
            skipped.untrusted += is_below
            skipped.not_picked += not is_below

    def _labelled(self, fact: Labelled, *_: object) -> None:
        self._samples[fact.model].labelled(fact)

    def _take_all(self, events: Iterable[TimedEvent], has_own_labels: bool) -> None:
        parser = EventParser(self._models)
        parser.tries_signals = True
        for at, kind, self._source in events:
            fields = self._source.fields
            try:
                if isinstance(fields, Refusal):
                    raise fields
                if kind is _LABEL:
                    event_id, label = parser.label(fields, at)
                    self._join.add_label(event_id, self._entry(event_id), label)
                    continue
                parsed = parser.prediction(fields, at)
                event_id, row, fact = parsed.id, parsed.row, parsed.fact
                if fact.assumed:
                    config = self._models[fact.model]
                    assume_served(config, parsed, _within_the_promise(config))
                if has_own_labels and has_answer(fields, parser.answers):
                    self._take_labelled(event_id, row, fact, parser, fields)
                else:
                    self._join.add_prediction(event_id, self._entry(event_id), row, fact)
            except Refusal as refusal:
                self._refuse(refusal)

    def _take_labelled(
        self, event_id: str, row: Row, fact: Predicted, parser: EventParser, fields: Fields
    ) -> None:
        try:
            label = parser.label(fields, fact.time)[1]
            if event_id not in self._entries and (example := self._example_alone(row, label)):
                self._entries[event_id] = _Alone(row, fact, label, example)
                return
        except Refusal:
            label = None  # It is refused again below, once its prediction has been joined.
        entry = self._entry(event_id)
        try:
            is_new = self._join.add_prediction(event_id, entry, row, fact)
        except Refusal as refusal:
            fail_on_shared_id(refusal, self._source)
            raise
        try:
            self._join.add_label(event_id, entry, label or parser.label(fields, fact.time)[1])
        except Refusal:
            if is_new:  # It is counted as refused, so not as unlabelled too.
                self._examples.setdefault(id(row), None)
            raise

    def _example_alone(self, row: Row, label: Label) -> Example | None:
        """What the join would give for an id's only row, in two thirds of the time.

        None wherever a rule of the join may apply. A property test holds the two equal.
        """
        config = self._models[row.served.model]
        truth = config.task.truth_in(label)
        if config.has_judge or truth is None or label.weight > config.max_weight:
            return None
        features = config.task.unpack(row.features)
        if config.task.why_unusable(features, truth):
            return None
        outcome = scored(config, features, math.inf, truth)
        if outcome.score is None or not outcome.weight:
            return None
        self._class_labels.matched("", row, label, outcome)
        return _example_of(row, features, truth, outcome, outcome.weight * label.weight)

    def _entry(self, event_id: str) -> Entry:
        found = self._entries.get(event_id)
        if isinstance(found, Entry):
            return found
        entry = self._entries[event_id] = Entry([], [])
        if found is not None:  # It is alone no longer.
            self._join.add_prediction(event_id, entry, found.row, found.fact)
            self._join.add_label(event_id, entry, found.label)
        return entry

    def _example(self, row: Row, label: Label, outcome: Outcome) -> Example | None:
        config, weight = self._models[row.served.model], outcome.weight
        task = config.task
        features, truth = task.unpack(row.features), task.truth_in(label)
        if truth is None:
            raise Refusal(Reason.INVALID_LABEL, f"calibration needs `{task.label_field}`")
        if config.is_censored:  # The join judged only what was served.
            outcome = scored(config, features, math.inf, truth)
        if not weight:
            self._skipped.nothing_relevant += 1
            return None
        if outcome.score is None:
            detail = "calibration needs every sample; `audit` is false"
            raise Refusal(Reason.INVALID_PREDICTION, detail)
        return _example_of(row, features, truth, outcome, weight)

    def _results(self, events: FileEvents) -> tuple[list[Example], Skipped]:
        skipped, totals, samples = self._skipped, self._totals, self._samples
        found: dict[str, list[Found]] = {name: [] for name in samples}
        for entry in self._entries.values():
            if isinstance(entry, _Alone):
                row, fact, label = entry.row, entry.fact, entry.label
                samples[fact.model].predictions.append(fact)
                found[fact.model].append(
                    Found(entry.example, row, fact, label.priority, label.has_weight)
                )
                continue
            for row in entry.rows:
                samples[row.served.model].predictions.append(self._facts[id(row)])
                if one := self._examples.get(id(row)):
                    found[row.served.model].append(one)
                elif id(row) not in self._examples:
                    skipped.unlabelled += row.is_unlabelled
                    skipped.nothing_relevant += row.is_void
        self._entries.clear()  # The join and this object hold each other, so would outlive the call.
        self._examples.clear()
        self._facts.clear()
        examples = []
        for name, sample in samples.items():
            kept = sample.examples(found[name])
            skipped.untrusted += len(found[name]) - len(kept)
            skipped.inferred += (f"{name}: {each}" for each in sample.sentences())
            examples += kept
        samples.clear()
        skipped.repeated_predictions = totals.duplicate_predictions
        skipped.repeated_labels = totals.duplicate_labels
        skipped.conflicting = totals.conflicting_labels
        skipped.unmatched = totals.waiting_labels
        skipped.why_unmatched = events.why_unmatched() if skipped.unmatched else None
        return examples, skipped

    def _refuse(self, refusal: Refusal) -> None:
        self._skipped.rejected[refusal.reason.value] += 1
        self._report(refusal, self._source.origin)

    def _map_row(self, row: Fields, kinds: Collection[Kind]) -> Events:
        found = self._inputs.of_row(row, kinds)
        self._skipped.not_taken += not found
        return found

    def _map_lone_row(self, row: Fields, kinds: Collection[Kind]) -> Events:
        found = self._map_row(row, kinds)
        if _is_labelled_prediction(self._config, row):  # It may be a file made for calibration.
            kept = {name: row[name] for name in _KEPT_UNMAPPED if name in row}
            found = [(k, each if isinstance(each, Refusal) else kept | each) for k, each in found]
        if all(kind is _LABEL for kind, _ in found):
            return found
        return [  # Beside a prediction, empty cells are no label.
            (kind, each)
            for kind, each in found
            if kind is _PREDICTION or isinstance(each, Refusal) or has_answer(each, self._answers)
        ]


def _within_the_promise(config: ModelConfig) -> Offered:
    """A threshold that leaves no output outside the promise."""
    return -math.inf if config.task.judges_only_shown else math.inf, "", 0, None


def _example_of(row: Row, features: Any, truth: Any, outcome: Outcome, weight: float) -> Example:
    served = row.served
    assert outcome.score is not None
    return Example(
        served.model,
        served.version,
        served.group,
        features,
        truth,
        outcome.score,
        weight,
        served.tiebreak,
        served.segments,
        outcome.true_class,
        outcome.unlisted,
    )


def _is_labelled_prediction(config: Config, fields: Fields | Refusal) -> bool:
    """In the monitor's own shape."""
    return (
        isinstance(fields, dict)
        and fields.get("id") is not None
        and has_answer(fields, answer_fields(config.models))
        and any(has_answer(fields, each.task.prediction_fields) for each in config.models.values())
    )


def _ignore(*_: object) -> None:
    """No model takes the facts."""
