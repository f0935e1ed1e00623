"""The first stage of every runner: from records to the join, or to a refusal."""

from typing import Protocol

from msgspec import Struct, field

from monitor.config import Config
from monitor.entries import Label, Row
from monitor.errors import Refusal
from monitor.events import CLOCK_SKEW_SECONDS, Kind
from monitor.facts import Predicted
from monitor.inputs import Inputs
from monitor.intake import InForce, Intake, label_fields
from monitor.records import Content, Record
from monitor.view import IntakeTotals
from monitor.wire import Fields, dumps


class Joiner(Protocol):
    def add_prediction(self, event_id: str, row: Row, fact: Predicted) -> None: ...

    def add_label(self, event_id: str, label: Label) -> None: ...


class Refused(Struct):
    refusal: Refusal
    origin: str
    value: bytes | None


def refused_label(refusal: Refusal, event_id: str, label: Label) -> Refused:
    """For a label whose record is no longer at hand."""
    return Refused(refusal, f"a label for {event_id[:64]!r}", dumps(label_fields(event_id, label)))


class ReceptionState(Struct):
    totals: IntakeTotals = field(default_factory=IntakeTotals)
    latest_time: float | None = None


class Reception:
    def __init__(
        self, config: Config, state: ReceptionState, in_force: InForce, joiner: Joiner, now: float
    ) -> None:
        self.now = now
        """The wall clock, which the runner keeps up to date."""
        self.totals = state.totals
        self._state = state
        self._inputs = Inputs(config)
        self._intake = Intake(config.models, in_force)
        self._joiner = joiner
        self._refused: list[Refused] = []

    def take_placed(self, record: Record) -> None:
        """Take a record of a topic, and count what is refused."""
        time = record.timestamp / 1000 if record.timestamp >= 0 else self.now
        for refusal in self.take_record(record, time):
            self.refuse(
                refusal, f"{record.topic}[{record.partition}]@{record.offset}", record.value
            )

    def take_record(self, record: Content, time: float) -> list[Refusal]:
        """Take every event of a record. Returns the refusals, for the caller to place and count."""
        refusals = []
        try:
            events = self._inputs.events(record)
        except Refusal as refusal:
            return [refusal]
        if not events:
            self.totals.skipped += 1
        for kind, fields in events:
            try:
                self.take(kind, fields, time)
            except Refusal as refusal:
                refusals.append(refusal)
        return refusals

    def take(self, kind: Kind, fields: Fields, time: float) -> None:
        """Take one event, or raise `Refusal` having changed nothing."""
        state = self._state
        if time > self.now + CLOCK_SKEW_SECONDS:  # Such a record takes the time of the one before.
            time = self.now if state.latest_time is None else state.latest_time
        state.latest_time = time
        if kind is Kind.PREDICTION:
            self._joiner.add_prediction(*self._intake.prediction(fields, time))
        else:
            self._joiner.add_label(*self._intake.label(fields, time))

    def refuse(self, refusal: Refusal, origin: str, value: bytes | None) -> None:
        self.totals.count_refusal(refusal, origin, self.now)
        self._refused.append(Refused(refusal, origin, value))

    def drain_refused(self) -> list[Refused]:
        refused, self._refused = self._refused, []
        return refused
