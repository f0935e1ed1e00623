"""Puts each prediction of a log beside its label, as calibration needs them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from monitor.adapters.readers.dates import DateOrder
from monitor.adapters.readers.rows import FileRow
from monitor.config import Config, ModelConfig
from monitor.core.entries import Label
from monitor.core.ingest.inputs import Events, Inputs
from monitor.core.ingest.parser import EventParser, label_fields
from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import Kind, has_answer, read_prediction, text
from monitor.formats.wire import Fields
from monitor.runners.offline.events import FileEvent, FileEvents, refuse_ids_outside_the_value
from monitor.runners.offline.labelled import Skipped

_KEPT_UNMAPPED = ("model", "model_version", "group", "segments", "weight")


def labelled_rows(
    config: Config,
    files: Sequence[Iterable[FileRow]],
    date_order: DateOrder | None,
    skipped: Skipped,
) -> Iterator[FileRow]:
    """Rows in the monitor's own shape, from the files that `replay` takes."""
    (rows, *labels), inputs, join = files, Inputs(config), _Join(config.models)
    own_shape = FileEvents(None, date_order)
    if not labels and not config.inputs:
        yield from (row for _, row in own_shape.of(rows, Kind.PREDICTION))
        return

    def map_row(row: Fields, kinds: Collection[Kind]) -> Events:
        found = inputs.of_row(row, kinds)
        skipped.not_taken += not found
        if not labels and join.is_labelled_prediction(
            row
        ):  # It may be a file made for calibration.
            found = [(kind, _with_unmapped(each, row)) for kind, each in found]
        if any(kind is Kind.PREDICTION for kind, _ in found):  # Its label's cells may be empty.
            return [(kind, each) for kind, each in found if not join.is_empty_label(kind, each)]
        return found

    events = FileEvents(map_row if config.inputs else None, date_order)
    if labels:
        refuse_ids_outside_the_value(config)
        join.add(events.of(rows, Kind.PREDICTION, Kind.PREDICTION))
        join.add(chain.from_iterable(events.of(each, Kind.LABEL, Kind.LABEL) for each in labels))
    else:
        rows = list(rows)
        join.add(events.of(rows, Kind.PREDICTION, *Kind))
    joined = list(join.rows())
    if not labels and not any(join.is_labelled_prediction(row.fields) for row in joined):
        # The inputs describe the topics, and a file made for calibration need not look like them.
        if any(join.is_labelled_prediction(row.fields) for row in rows):
            skipped.not_taken = 0
            yield from (row for _, row in own_shape.of(rows, Kind.PREDICTION))
            return
        refuse_ids_outside_the_value(config)
    skipped.unmatched = join.unmatched()
    skipped.why_unmatched = events.why_unmatched() if skipped.unmatched else None
    yield from joined


def _with_unmapped(event: Fields | Refusal, row: Fields) -> Fields | Refusal:
    if isinstance(event, Refusal):
        return event
    return {name: row[name] for name in _KEPT_UNMAPPED if name in row} | event


class _Join:
    """Matches by id with no horizon. The highest priority wins, and of equals the first."""

    def __init__(self, models: Mapping[str, ModelConfig]) -> None:
        self._models = models
        self._only_model = next(iter(models)) if len(models) == 1 else ""
        self._parser = EventParser(models, lambda *_: (math.inf, "", 0, None))
        self._label_fields = {*self._parser.answers, "weight", "priority"}
        self._refused: list[FileRow] = []
        self._predictions: list[tuple[str, tuple[str, str], FileRow, Fields]] = []
        self._owners: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._labels: dict[str, list[tuple[Label, FileRow]]] = defaultdict(list)

    def is_empty_label(self, kind: Kind, fields: Fields | Refusal) -> bool:
        return (
            kind is Kind.LABEL
            and isinstance(fields, dict)
            and not has_answer(fields, self._parser.answers)
        )

    def is_labelled_prediction(self, fields: Fields | Refusal) -> bool:
        return (
            isinstance(fields, dict)
            and fields.get("id") is not None
            and has_answer(fields, self._parser.answers)
            and any(
                has_answer(fields, each.task.prediction_fields) for each in self._models.values()
            )
        )

    def add(self, events: Iterable[FileEvent]) -> None:
        for kind, row in events:
            try:
                if isinstance(row.fields, Refusal):
                    raise row.fields
                if kind is Kind.LABEL:
                    event_id, label = self._parser.label(row.fields, 0.0)
                    self._add_label(event_id, label, row)
                    continue
                event_id, event = read_prediction(row.fields)
                model = self._only_model if event.model is None else text(event.model)
                owner = model, text(event.model_version)
                self._predictions.append((event_id, owner, row, row.fields))
                self._owners[event_id].add(owner)
            except Refusal as refusal:
                self._refused.append(row._replace(fields=refusal.with_traceback(None)))

    def rows(self) -> Iterator[FileRow]:
        """The refusals, then each prediction, with the fields of its label if it has one."""
        self._refuse_ambiguous()
        yield from self._refused
        for event_id, owner, row, given in self._predictions:
            fields = {name: each for name, each in given.items() if name not in self._label_fields}
            if label := self._label_of(event_id, owner):
                found = label_fields(event_id, label)
                fields |= {name: found[name] for name in self._label_fields & found.keys()}
            yield row._replace(fields=fields)

    def unmatched(self) -> int:
        return sum(
            not self._matches(event_id, label)
            for event_id, labels in self._labels.items()
            for label, _ in labels
        )

    def _add_label(self, event_id: str, label: Label, row: FileRow) -> None:
        kept = self._labels[event_id]
        if not any(label.repeats(other) for other, _ in kept):
            if len(kept) >= limits.LABELS_PER_ID:
                raise Refusal(
                    Reason.CROWDED_ID, f"the id {event_id!r} has {len(kept)} labels already"
                )
            kept.append((label, row))

    def _refuse_ambiguous(self) -> None:
        for event_id, labels in self._labels.items():
            for label, row in tuple(labels):
                if not label.gives_truth and (count := self._matches(event_id, label)) > 1:
                    detail = f"the id {event_id!r} has {count} predictions; name `model` and `model_version`"
                    self._refused.append(row._replace(fields=Refusal(Reason.AMBIGUOUS, detail)))
                    labels.remove((label, row))

    def _matches(self, event_id: str, label: Label) -> int:
        return sum(_is_for(label, *owner) for owner in self._owners.get(event_id, ()))

    def _label_of(self, event_id: str, owner: tuple[str, str]) -> Label | None:
        labels = [label for label, _ in self._labels.get(event_id, ()) if _is_for(label, *owner)]
        if config := self._models.get(owner[0]):
            labels = [each for each in labels if getattr(each, config.task.label_field) is not None]
        return max(labels, key=lambda label: label.priority, default=None)


def _is_for(label: Label, model: str, version: str) -> bool:
    return label.model in (None, model) and label.version in (None, version)
