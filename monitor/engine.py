"""The whole core in one process: intake, join and calibration. Runners feed it and store it."""

from collections.abc import Callable, Mapping

from msgspec import structs

from monitor.calibration.model import Model
from monitor.config import Config
from monitor.entries import Label, Row
from monitor.errors import Refusal
from monitor.facts import Fact, Judged, Revised, Tick
from monitor.join import Listener
from monitor.packing import Changes, Readable, pack, unpack
from monitor.pending import Pending
from monitor.reception import Reception, ReceptionState, refused_label
from monitor.view import View, view_of

_STATE_KEY = b"intake"


class Engine(Reception):
    def __init__(
        self, config: Config, models: Mapping[str, Model], store: Readable, now: float
    ) -> None:
        stored = store.get(_STATE_KEY)
        state = unpack(stored, ReceptionState) if stored else ReceptionState()
        self.config = config
        self.models = models
        self.observers: list[Callable[[Judged | Revised, str, Row], None]] = []
        self.pending = Pending(
            config, store, Listener(self.apply, self._judged, self._judged, self._refused_late)
        )
        super().__init__(config, state, self._in_force, self.pending, now)
        self._facts: dict[str, list[Fact]] = {name: [] for name in models}
        self._drained_totals = pack(self.totals)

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

    def _in_force(self, model: str, version: str, group: str) -> tuple[float, str, int]:
        serving = self.models[model].serving(version, group)
        return serving.threshold, serving.controller, serving.learnt

    def _judged(self, fact: Judged | Revised, event_id: str, row: Row) -> None:
        self.apply(fact)
        for observe in self.observers:
            observe(fact, event_id, row)

    def _refused_late(self, refusal: Refusal, event_id: str, label: Label) -> None:
        self.refuse(*structs.astuple(refused_label(refusal, event_id, label)))
