"""Takes records, hands their events to the join, and counts what it refuses."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct, field

from monitor.config import Config, ModelConfig
from monitor.core.entries import Label, Row
from monitor.core.facts import Predicted
from monitor.core.ingest.inputs import Events, Inputs
from monitor.core.ingest.parser import EventParser, InForce, label_fields
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.unused import ANY_MODEL, could_be_trusted
from monitor.formats.errors import Refusal
from monitor.formats.events import CLOCK_SKEW_SECONDS, Kind
from monitor.formats.records import Record
from monitor.formats.wire import Fields, dumps

# Python runs one step over many records about a quarter faster than many steps over each, but only
# while the parsed records fit in the processor's cache.
_BYTES_CHECKED_AHEAD = 32 << 10
_LABEL = Kind.LABEL  # Looking up an enum's member is slow.


class Joiner(Protocol):
    """Where checked events go: the join itself, or in a cluster, the way to it."""

    def add_prediction(self, event_id: str, row: Row, fact: Predicted) -> None: ...

    def add_label(self, event_id: str, label: Label) -> None: ...

    def label_refused(self, model: str) -> None:
        """A label for this model, or for `ANY_MODEL`, was lost."""


class Refused(Struct):
    """A refusal, with where its record came from and its value, for the log and the rejects topic."""

    refusal: Refusal
    origin: str
    value: bytes | None
    is_label: bool = False

    def is_a_loss(self, models: Mapping[str, ModelConfig]) -> bool:
        """Whether coverage now lacks a label."""
        return self.is_label and could_be_trusted(models, self.refusal.model, self.refusal.priority)


def refused_label(refusal: Refusal, event_id: str, label: Label) -> Refused:
    """For a label whose record is no longer at hand."""
    refusal.priority = label.priority
    return Refused(
        refusal,
        f"a label for {event_id[:64]!r}",
        dumps(label_fields(event_id, label)),
        is_label=True,
    )


class _Event(Struct):
    """An event on its way to the join."""

    kind: Kind
    fields: Any
    time: float
    checked: Any
    """What the join takes, or a `Refusal`. None for a prediction without `served`, whose threshold
    depends on every label before it."""


class IngestState(Struct):
    """What is stored of this stage."""

    totals: IngestTotals = field(default_factory=IngestTotals)
    latest_time: float | None = None


class Ingest:
    """The way in for every runner: a Kafka record, a file's row, or one event."""

    def __init__(
        self, config: Config, state: IngestState, in_force: InForce, joiner: Joiner, now: float
    ) -> None:
        self.now = now
        """The wall clock, which the runner keeps up to date."""
        self._state = state
        self._inputs = Inputs(config)
        self._parser = EventParser(config.models, in_force)
        self._models = config.models
        self._joiner = joiner
        mixed = {each.topic for each in config.all_inputs if each.kind is Kind.PREDICTION}
        self._label_topics = set(config.topics) - mixed
        self._refused: list[Refused] = []

    @property
    def totals(self) -> IngestTotals:
        return self._state.totals

    def take_record(self, record: Record, time: float | None = None) -> None:
        self.take_records((record,), time)

    def take_records(self, records: Sequence[Record], time: float | None = None) -> None:
        """Take every event of Kafka records, at their own times or at this one. Counts refusals.

        Many are checked before any is joined. The result is that of taking them one by one.
        """
        for some in _in_batches(records):
            last_refused = None
            for record, at, event in self._read(some, time):
                if isinstance(event, Refused):
                    self.refuse(event)
                    continue
                try:
                    self._join(event)
                except Refusal as refusal:
                    origin = _origin(record) + ("" if at is None else f", event {at}")
                    # One copy of a batch is enough for the rejects topic.
                    value = None if at and record is last_refused else record.value
                    self.refuse(Refused(refusal, origin, value, event.kind is _LABEL))
                    last_refused = record

    def map_row(self, row: Fields, kinds: Collection[Kind]) -> Events:
        """The events that the inputs of these kinds find in a file's row. Raises `Refusal`."""
        events = self._inputs.of_row(row, kinds)
        self.totals.skipped += not events
        return events

    def take(self, kind: Kind, fields: Fields, time: float) -> None:
        """Take one event, or raise `Refusal` having changed nothing."""
        self._join(self._check(kind, fields, time))

    def refuse(self, refused: Refused) -> None:
        self.totals.count_refusal(refused.refusal, refused.origin, self.now)
        self._refused.append(refused)
        if refused.is_a_loss(self._models):
            self._joiner.label_refused(refused.refusal.model or ANY_MODEL)

    def drain_refused(self) -> list[Refused]:
        refused, self._refused = self._refused, []
        return refused

    def _read(
        self, records: Sequence[Record], given_time: float | None
    ) -> list[tuple[Record, int | None, _Event | Refused]]:
        """Each event, after its record and its place among several."""
        found: list[tuple[Record, int | None, _Event | Refused]] = []
        for record in records:
            if (time := given_time) is None:
                time = record.timestamp / 1000 if record.timestamp >= 0 else self.now
            try:
                events = self._inputs.of_record(record)
            except Refusal as refusal:
                # A tombstone deletes a record, and was never meant as a label.
                is_label = record.topic in self._label_topics and record.value is not None
                refused = Refused(refusal, _origin(record), record.value, is_label)
                found.append((record, None, refused))
                continue
            if len(events) == 1:
                kind, fields = events[0]
                found.append((record, None, self._check(kind, fields, time)))
            else:
                self.totals.skipped += not events
                for at, (kind, fields) in enumerate(events):
                    found.append((record, at, self._check(kind, fields, time)))
        return found

    def _check(self, kind: Kind, fields: Fields | Refusal, time: float) -> _Event:
        """All that can be done without the join or the models."""
        if isinstance(fields, Refusal):
            return _Event(kind, None, time, fields)
        state = self._state
        if time > self.now + CLOCK_SKEW_SECONDS:  # Such a record takes the time of the one before.
            time = self.now if state.latest_time is None else state.latest_time
        state.latest_time = time
        try:
            if kind is _LABEL:
                return _Event(kind, fields, time, self._parser.label(fields, time))
            if fields.get("served") is not None:
                return _Event(kind, fields, time, self._parser.prediction(fields, time))
        except Refusal as refusal:
            return _Event(kind, fields, time, refusal)
        return _Event(kind, fields, time, None)

    def _join(self, event: _Event) -> None:
        checked, fields = event.checked, event.fields
        try:
            if isinstance(checked, Refusal):
                raise checked
            if event.kind is _LABEL:
                self._joiner.add_label(*checked)
            else:
                self._joiner.add_prediction(*checked or self._parser.prediction(fields, event.time))
        except Refusal as refusal:
            if event.kind is _LABEL and fields is not None:
                refusal.model = refusal.model or self._parser.model_named(fields)
                priority = fields.get("priority") or 0
                refusal.priority = priority if isinstance(priority, int) else None
            raise


def _in_batches(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += len(record.value or b"")
        if size >= _BYTES_CHECKED_AHEAD or end == len(records):
            yield records[start:end]
            start, size = end, 0


def _origin(record: Record) -> str:
    return f"{record.topic}[{record.partition}]@{record.offset}"
