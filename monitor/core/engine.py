"""The whole core in one process: ingest, join and models. Runners feed it and store it."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from monitor.config import Config
from monitor.core.entries import Label, Row
from monitor.core.facts import Fact, Labelled
from monitor.core.ingest.ingest import Ingest, IngestState, refused_label
from monitor.core.ingest.parser import Offered
from monitor.core.join.matching import Listener
from monitor.core.join.pending import Pending
from monitor.core.models.commit import Models
from monitor.core.packing import Changes, Readable, pack, unpack
from monitor.formats.errors import Refusal
from monitor.formats.records import Record
from monitor.formats.slices import Segments

_STATE_KEY = b"intake"
_MODEL_OF = attrgetter("model")


class Engine:
    """Connects the three stages. Records go in at `ingest`."""

    def __init__(self, config: Config, models: Models, store: Readable, now: float) -> None:
        stored = store.get(_STATE_KEY)
        self._state = unpack(stored, IngestState) if stored else IngestState()
        self.config = config
        self.models = models
        self.observers: list[Callable[[Labelled, str, Row], None]] = []
        """Each is called with every label's fact, its id and its prediction."""
        self._deferred: list[Fact] | None = None
        self.listener = Listener(self._apply, self._labelled, self._refused)
        self.pending = Pending(config, store, self.listener)
        self.ingest = Ingest(config, self._state, self._in_force, self.pending, now)
        self._drained_totals = pack(self._state.totals)

    def take_records(self, records: Sequence[Record]) -> None:
        """Faster than one by one, and with the same result: the models run after the join."""
        self._deferred = []
        self.ingest.take_records(records)
        self._apply_deferred()
        self._deferred = None

    def advance(self, time: float) -> bool:
        """Every input has been read up to `time`. Returns whether more work is due."""
        time = min(time, self.ingest.now)
        self._state.latest_time = max(time, self._state.latest_time or 0)
        more = self.pending.advance(time)
        self.report_unused()
        if not more:  # Until then, silence up to this time has not all been reported.
            self.models.advance(time)
        return more

    def report_unused(self) -> None:
        """Tell the models of refused and unmatched labels, and of picks, since the last call."""
        for fact in self.pending.drain_counts():
            self.models.apply(fact)

    def drain_changes(self) -> Changes:
        """What ingest and the join need written before they are used again. Empty while idle."""
        changes = self.pending.drain_changes()
        totals = pack(self._state.totals)
        if changes or totals != self._drained_totals:
            changes[_STATE_KEY] = pack(self._state)
            self._drained_totals = totals
        return changes

    def _in_force(self, model: str, version: str, group: str, segments: Segments) -> Offered:
        self._apply_deferred()
        return self.models.by_name[model].thresholds.in_force(version, group, segments)

    def _apply(self, fact: Fact) -> None:
        if self._deferred is None:
            self.models.apply(fact)
        else:
            self._deferred.append(fact)

    def _apply_deferred(self) -> None:
        if self._deferred:
            if len(self.models.by_name) > 1:
                self._deferred.sort(key=_MODEL_OF)  # Stable, and models share nothing.
            for fact in self._deferred:
                self.models.apply(fact)
            self._deferred.clear()

    def _labelled(self, fact: Labelled, event_id: str, row: Row) -> None:
        self._apply(fact)
        for observe in self.observers:
            self._apply_deferred()
            observe(fact, event_id, row)

    def _refused(self, refusal: Refusal, event_id: str, label: Label) -> None:
        self.ingest.refuse(refused_label(refusal, event_id, label))
