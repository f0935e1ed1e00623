"""The whole core in one process: intake, join and calibration. Runners feed it and store it."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field

from monitor.calibration.model import Model
from monitor.config import Config
from monitor.entries import Label, Row
from monitor.errors import Refusal
from monitor.events import CLOCK_SKEW_SECONDS, Kind
from monitor.facts import Fact, Judged, Revised, Tick
from monitor.inputs import Content, Inputs
from monitor.intake import Intake, label_fields
from monitor.join import Listener
from monitor.packing import Changes, Readable, pack, unpack
from monitor.pending import Pending
from monitor.view import IntakeTotals, View, view_of
from monitor.wire import Fields, dumps

_STATE_KEY = b"intake"


class Refused(Struct):
    refusal: Refusal
    origin: str
    value: bytes | None


class _State(Struct):
    totals: IntakeTotals = field(default_factory=IntakeTotals)
    latest_time: float | None = None


class Engine:
    def __init__(
        self, config: Config, models: Mapping[str, Model], store: Readable, now: float
    ) -> None:
        stored = store.get(_STATE_KEY)
        self._state = unpack(stored, _State) if stored else _State()
        self.config = config
        self.models = models
        self.totals = self._state.totals
        self.now = now
        """The wall clock, which the runner keeps up to date."""
        self.observers: list[Callable[[Judged | Revised, str, Row], None]] = []
        self._inputs = Inputs(config)
        self._intake = Intake(config.models, self._in_force)
        self.pending = Pending(
            config, store, Listener(self.apply, self._judged, self._judged, self._refused_late)
        )
        self._facts: dict[str, list[Fact]] = {name: [] for name in models}
        self._refused: list[Refused] = []
        self._drained_totals = pack(self.totals)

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
            self.pending.add_prediction(*self._intake.prediction(fields, time))
        else:
            self.pending.add_label(*self._intake.label(fields, time))

    def refuse(self, refusal: Refusal, origin: str, value: bytes | None) -> None:
        self.totals.count_refusal(refusal, origin, self.now)
        self._refused.append(Refused(refusal, origin, value))

    def advance(self, time: float) -> bool:
        """Every input has been read up to `time`. Returns whether more work is due."""
        time = min(time, self.now)
        self._state.latest_time = max(time, self._state.latest_time or 0)
        more = self.pending.advance(time)
        for name in self.models:
            self.apply(Tick(name, time))
        return more

    def apply(self, fact: Fact) -> None:
        if self.models[fact.model].apply(fact):
            self._facts[fact.model].append(fact)

    def view(self) -> View:
        return view_of(self.models.values(), self.pending.totals, self.totals)

    def drain_changes(self) -> Changes:
        """What must be written before the engine is used again. Empty while idle."""
        changes = self.pending.drain_changes()
        totals = pack(self.totals)
        if changes or totals != self._drained_totals:
            changes[_STATE_KEY] = pack(self._state)
            self._drained_totals = totals
        return changes

    def drain_facts(self) -> dict[str, list[Fact]]:
        """The facts that changed each model since the last call."""
        drained = {name: facts for name, facts in self._facts.items() if facts}
        self._facts.update({name: [] for name in drained})
        return drained

    def drain_refused(self) -> list[Refused]:
        refused, self._refused = self._refused, []
        return refused

    def _in_force(self, model: str, version: str, group: str) -> tuple[float, str, int]:
        serving = self.models[model].serving(version, group)
        return serving.threshold, serving.controller, serving.learnt

    def _judged(self, fact: Judged | Revised, event_id: str, row: Row) -> None:
        self.apply(fact)
        for observe in self.observers:
            observe(fact, event_id, row)

    def _refused_late(self, refusal: Refusal, event_id: str, label: Label) -> None:
        self.refuse(
            refusal, f"an early label for {event_id[:64]!r}", dumps(label_fields(event_id, label))
        )
