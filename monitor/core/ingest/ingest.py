"""Takes records, hands their events to the join, and counts what it refuses."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct, field

from monitor.config import Config, ModelConfig
from monitor.core.entries import Label, Row
from monitor.core.facts import Predicted
from monitor.core.ingest.inputs import Events, Inputs
from monitor.core.ingest.parser import EventParser, Offered, assume_served, label_fields
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.unused import ANY_MODEL, Loss, could_be_trusted
from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import CLOCK_SKEW_SECONDS, Kind, id_in, rfc3339, text
from monitor.formats.records import Record, seconds_of
from monitor.formats.slices import Segments
from monitor.formats.summary import RecentRefusal
from monitor.formats.wire import Fields, dumps

# Python runs one step over many records about a quarter faster than many steps over each, but only
# while the parsed records fit in the processor's cache.
_BYTES_CHECKED_AHEAD = 32 << 10
_YEAR_9999 = 253402214400
_LABEL = Kind.LABEL  # Looking up an enum's member is slow.

InForce = Callable[[str, str, str, Segments], Offered]
"""From model, version, group and segments to what is in force."""


class Joiner(Protocol):
    """Where checked events go: the join itself, or in a cluster, the way to it."""

    def add_prediction(self, event_id: str, row: Row, fact: Predicted) -> None: ...

    def add_label(self, event_id: str, label: Label) -> None: ...

    def add_loss(self, loss: Loss) -> None: ...


class Refused(Struct):
    """A refusal, with where its record came from and its value, for the log and the rejects topic."""

    refusal: Refusal
    origin: str
    value: bytes | None
    is_label: bool = False
    is_prediction: bool = False
    """With neither, it is not known what the record was meant as."""
    fields: Fields | None = None
    record: Record | None = None

    def example(self, now: float) -> RecentRefusal:
        refusal, fields, record = self.refusal, self.fields or {}, self.record
        version, written = fields.get("model_version"), record and seconds_of(record.timestamp)
        key = record and record.key
        return RecentRefusal(
            rfc3339(now),
            refusal.reason.value,
            self.origin,
            str(refusal),
            id=refusal.event_id or id_in(fields),
            key=key[: limits.NAME_CHARS].decode(errors="backslashreplace") if key else None,
            model=refusal.model if refusal.model != ANY_MODEL else None,
            model_version=text(version)[: limits.NAME_CHARS]
            if type(version) in (str, int)
            else None,
            record_time=rfc3339(written) if written and written < _YEAR_9999 else None,
        )

    def loss(self, models: Mapping[str, ModelConfig]) -> Loss | None:
        """What coverage now lacks, if anything."""
        refusal, model = self.refusal, self.refusal.model or ANY_MODEL
        if self.is_label:
            is_lost = could_be_trusted(models, refusal.model, refusal.priority)
            return Loss(True, model, refusal.event_id) if is_lost else None
        # A topic may also carry the predictions of models that are not watched.
        is_anothers = refusal.reason is Reason.UNKNOWN_MODEL and refusal.model is None
        return Loss(False, model) if self.is_prediction and not is_anothers else None


def refused_label(refusal: Refusal, event_id: str, label: Label) -> Refused:
    """For a label whose record is no longer at hand."""
    refusal.priority, refusal.event_id = label.priority, event_id
    fields = label_fields(event_id, label)
    return Refused(refusal, f"a label for {event_id[:64]!r}", dumps(fields), True, fields=fields)


class Checked(Struct, gc=False):
    """An event on its way to the join."""

    kind: Kind
    fields: Any
    parsed: Any
    """What the parser made of it, or a `Refusal`."""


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
        self._latest_read_at = now
        self._inputs = Inputs(config)
        self.parser = EventParser(config.models)
        self._in_force = in_force
        self._models = config.models
        self._joiner = joiner
        self._kinds = {topic: set[Kind]() for topic in config.topics}
        for each in config.all_inputs:
            self._kinds[each.topic].add(each.kind)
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
                    self.join(event)
                except Refusal as refusal:
                    origin = _origin(record) + ("" if at is None else f", event {at}")
                    # One copy of a batch is enough for the rejects topic.
                    value = None if at and record is last_refused else record.value
                    is_label = event.kind is _LABEL
                    kind = is_label, not is_label
                    self.refuse(Refused(refusal, origin, value, *kind, event.fields, record))
                    last_refused = record

    def map_row(self, row: Fields, kinds: Collection[Kind]) -> Events:
        """The events that the inputs of these kinds find in a file's row. Raises `Refusal`."""
        events = self._inputs.of_row(row, kinds)
        self.totals.skipped += not events
        return events

    def check(self, kind: Kind, fields: Fields | Refusal, time: float) -> Checked:
        """All that needs neither the join nor the models, so may run ahead of them."""
        if isinstance(fields, Refusal):
            return Checked(kind, None, fields)
        state = self._state
        if time > self.now + CLOCK_SKEW_SECONDS:
            # It follows the record before it. A time that stood still would make such rows expire.
            since = max(self.now - self._latest_read_at, 0.0)
            time = self.now if state.latest_time is None else state.latest_time + since
        state.latest_time, self._latest_read_at = time, self.now
        try:
            if kind is _LABEL:
                return Checked(kind, fields, self.parser.label(fields, time))
            return Checked(kind, fields, self.parser.prediction(fields, time))
        except Refusal as refusal:
            return Checked(kind, fields, refusal)

    def join(self, event: Checked) -> None:
        """Take a checked event, or raise `Refusal` having changed nothing."""
        parsed = event.parsed
        try:
            if isinstance(parsed, Refusal):
                raise parsed
            if event.kind is _LABEL:
                self._joiner.add_label(parsed[0], parsed[1])
                return
            if (fact := parsed.fact).assumed:
                offered = self._in_force(fact.model, fact.version, fact.group, fact.segments)
                assume_served(self._models[fact.model], parsed, offered)
            self._joiner.add_prediction(parsed.id, parsed.row, fact)
        except Refusal as refusal:
            if event.fields is not None:
                self._say_whose(refusal, event.kind, event.fields)
            raise

    def take_request(
        self, kind: Kind, events: Sequence[Any], origin: str, unfit: Mapping[int, Refusal]
    ) -> tuple[int, dict[int, Refusal]]:
        """Take events that came now, or none if one is malformed or `unfit`. Counts refusals.

        Returns how many were taken, and the refusals by index. Those of the join stop no other.
        """
        checked = [
            self.check(kind, fields if isinstance(fields, dict) else unfit[at], self.now)
            for at, fields in enumerate(events)
        ]
        for at, refusal in unfit.items():
            if not isinstance(checked[at].parsed, Refusal):
                checked[at].parsed = refusal
        bad = {at: each for at, each in enumerate(checked) if isinstance(each.parsed, Refusal)}
        refusals, meant_as = {}, (kind is _LABEL, kind is not _LABEL)
        for at, event in bad.items() or enumerate(checked):
            try:
                self.join(event)
            except Refusal as refusal:
                refusals[at] = refusal
                self.refuse(Refused(refusal, f"{origin}[{at}]", None, *meant_as, event.fields))
        return 0 if bad else len(events) - len(refusals), refusals

    def refuse(self, refused: Refused) -> None:
        self.totals.count_refusal(refused.example(self.now))
        self._refused.append(refused)
        if loss := refused.loss(self._models):
            self._joiner.add_loss(loss)

    def drain_refused(self) -> list[Refused]:
        refused, self._refused = self._refused, []
        return refused

    def _read(
        self, records: Sequence[Record], given_time: float | None
    ) -> list[tuple[Record, int | None, Checked | Refused]]:
        """Each event, after its record and its place among several."""
        found: list[tuple[Record, int | None, Checked | Refused]] = []
        for record in records:
            if (time := given_time) is None:
                time = seconds_of(record.timestamp) or self.now
            try:
                events = self._inputs.of_record(record)
            except Refusal as refusal:
                # A tombstone deletes a record, and was never meant as an event.
                kinds = set() if record.value is None else self._kinds[record.topic]
                meant_as = kinds == {_LABEL}, kinds == {Kind.PREDICTION}
                refused = Refused(refusal, _origin(record), record.value, *meant_as, None, record)
                found.append((record, None, refused))
                continue
            if len(events) == 1:
                kind, fields = events[0]
                found.append((record, None, self.check(kind, fields, time)))
            else:
                self.totals.skipped += not events
                for at, (kind, fields) in enumerate(events):
                    found.append((record, at, self.check(kind, fields, time)))
        return found

    def _say_whose(self, refusal: Refusal, kind: Kind, fields: Fields) -> None:
        refusal.model = refusal.model or self.parser.model_named(fields)
        if kind is _LABEL:
            refusal.event_id, priority = id_in(fields), fields.get("priority") or 0
            refusal.priority = priority if isinstance(priority, int) else None
        elif fields.get("model") is None:
            refusal.model = ANY_MODEL


def _in_batches(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += len(record.value or b"")
        if size >= _BYTES_CHECKED_AHEAD or end == len(records):
            yield records[start:end]
            start, size = end, 0


def _origin(record: Record) -> str:
    return f"{record.topic}[{record.partition}]@{record.offset}"
