"""`replay`: runs the engine over files, as if their rows had come through Kafka."""

import heapq
import math
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path

from monitor.adapters.readers.dates import DateOrder
from monitor.adapters.readers.rows import FileRow
from monitor.adapters.store import Store
from monitor.config import Config
from monitor.config.model import answer_fields
from monitor.core.engine import Engine
from monitor.core.entries import Row
from monitor.core.facts import Fact, Labelled, Labeller, Predicted
from monitor.core.ingest.ingest import Refused
from monitor.core.models.commit import Models
from monitor.core.models.model import Model
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import CLOCK_SKEW_SECONDS, Kind, has_answer, read_time
from monitor.formats.wire import Fields
from monitor.reporting.view import View, view_of_engine
from monitor.runners.offline.calibration_file import fresh_models
from monitor.runners.offline.events import FileEvents, refuse_ids_outside_the_value
from monitor.runners.offline.labelled import Report

_ROWS_PER_WRITE = 10_000
_NEVER_SECONDS = 1e12
_ROWS_TO_FIND_A_TIME = 100


Feed = Callable[[Engine, Kind, Fields, float], None]


class _WatchedModels(Models):
    """Calls its watchers with each prediction, once that is applied."""

    def __init__(self, by_name: Mapping[str, Model]) -> None:
        super().__init__(by_name)
        self.watchers: list[Callable[[Predicted], None]] = []

    def apply(self, fact: Fact) -> None:
        super().apply(fact)
        if self.watchers and isinstance(fact, Predicted):
            for watch in self.watchers:
                watch(fact)


class Replay:
    """Feeds rows to one or more engines, using the rows' own times as the clock."""

    def __init__(
        self,
        config: Config,
        now: float,
        report: Report,
        stack: ExitStack,
        date_order: DateOrder | None = None,
    ) -> None:
        refuse_ids_outside_the_value(config)
        self._now = now
        self._report = report
        self._stack = stack
        self._stores: list[tuple[Engine, Store]] = []
        self._others: list[tuple[Engine, Feed]] = []
        self._write_pick: Callable[[Fields], object] = lambda _: None
        self._taken = 0
        self._advanced_to = 0.0
        self.engine = self._open(config)
        self.events = FileEvents(self.engine.ingest.map_row if config.inputs else None, date_order)

    def add_engine(self, config: Config, feed: Feed) -> Engine:
        """Add an engine for comparison. `feed` passes it each event that the main engine accepts."""
        self._others.append((self._open(config), feed))
        return self._others[-1][0]

    def watch_predictions(self, engine: Engine, watch: Callable[[Predicted], None]) -> None:
        """`engine` is the main one, or one that was added."""
        assert isinstance(engine.models, _WatchedModels)
        engine.models.watchers.append(watch)

    def trace_to(self, write: Callable[[Fields], object]) -> None:
        def trace(fact: Labelled, event_id: str, row: Row) -> None:
            served, is_judges = fact.served, fact.labeller is Labeller.JUDGE
            before, after = (
                (fact.judge_before, fact.judge_after) if is_judges else (fact.before, fact.after)
            )
            if after is None or fact.labeller is Labeller.OUTRANKED:
                return
            marks = ["judge"] * is_judges + ["revised"] * (before is not None)
            write(
                {
                    "id": event_id,
                    "model": served.model,
                    "model_version": served.version,
                    "group": served.group,
                    **({} if served.segments is None else {"segments": served.segments}),
                    "threshold": served.threshold,
                    "covered": after.covered,
                    "size": served.size,
                    **dict.fromkeys(marks, True),
                }
            )

        self.engine.observers.append(trace)

    def picks_to(self, write: Callable[[Fields], object]) -> None:
        self._write_pick = write

    def one_file(self, rows: Iterable[FileRow], label_delay: int) -> View:
        """Each label comes `label_delay` predictions after its row."""
        waiting: deque[tuple[int, FileRow]] = deque()
        predictions, time, is_mapped = 0, 0.0, bool(self.engine.config.inputs)
        answers = answer_fields(self.engine.config.models)
        for time, kind, row in self._timed(self.events.of(rows, Kind.PREDICTION, *Kind)):
            self._advance(time)
            if kind is Kind.LABEL:
                waiting.append((predictions + label_delay, row))
            elif self._take(kind, row, time):
                predictions += 1
                if (
                    not is_mapped
                    and isinstance(row.fields, dict)
                    and has_answer(row.fields, answers)
                ):
                    waiting.append((predictions + label_delay, row))
            while waiting and waiting[0][0] <= predictions:
                self._take(Kind.LABEL, waiting.popleft()[1], time)
        for _, row in waiting:
            self._take(Kind.LABEL, row, time)
        return self._finish()

    def merged(self, predictions: Iterable[FileRow], *labels: Iterable[FileRow]) -> View:
        kinds = [(predictions, Kind.PREDICTION), *((rows, Kind.LABEL) for rows in labels)]
        files = [self._timed(self.events.of(rows, kind, kind)) for rows, kind in kinds]
        heads = [list(islice(file, _ROWS_TO_FIND_A_TIME)) for file in files]
        whole = [chain(head, file) for head, file in zip(heads, files, strict=True)]
        if all(not head or head[-1][0] for head in heads):
            for time, kind, row in heapq.merge(*whole, key=lambda event: event[0]):
                self._advance(time)
                self._take(kind, row, time or min(head[-1][0] for head in heads if head))
        else:  # With no times to measure a wait by, nothing expires.
            for _, kind, row in chain(*whole):
                self._take(kind, row, 0.0)
        return self._finish()

    @property
    def end_time(self) -> float:
        """The time of the last row, or 0 for a log with no times."""
        return self._advanced_to

    def _finish(self) -> View:
        for engine, _ in self._stores:
            # In a log with no times nothing ever grows old, so end every wait now.
            while not self.end_time and engine.pending.end_silences(math.inf):
                self._write()
            while engine.pending.mark_overdue(math.inf):
                self._write()
            engine.report_unused()
            for model in engine.models.by_name.values():
                model.end_log(self.end_time)
        self._write()
        return view_of_engine(self.engine)

    def _timed(
        self, events: Iterable[tuple[Kind, FileRow]]
    ) -> Iterator[tuple[float, Kind, FileRow]]:
        """Add each event's time. One with no plausible `ts` takes the previous row's, or else 0."""
        time = 0.0
        for kind, row in events:
            if isinstance(row.fields, dict) and (ts := row.fields.get("ts")) is not None:
                with suppress(Refusal):  # The engine refuses the row.
                    written = read_time(ts, Reason.INVALID_PREDICTION)
                    time = written if written <= self._now + CLOCK_SKEW_SECONDS else time
            yield time, kind, row

    def _advance(self, time: float) -> None:
        if time > self._advanced_to:
            self._advanced_to = time
            for engine, _ in self._stores:
                while engine.advance(time):
                    self._write()

    def _take(self, kind: Kind, row: FileRow, time: float) -> bool:
        engine = self.engine
        self._taken += 1
        if not self._taken % _ROWS_PER_WRITE:
            self._write()
        try:
            if isinstance(row.fields, Refusal):
                raise row.fields
            engine.ingest.take(kind, row.fields, time)
            for other, feed in self._others:
                feed(other, kind, row.fields, time)
        except Refusal as refusal:
            is_label = kind is Kind.LABEL or refusal.reason is Reason.INVALID_LABEL
            engine.ingest.refuse(Refused(refusal, row.origin, None, is_label))
            engine.report_unused()
            return False
        finally:
            for refused in engine.ingest.drain_refused():
                self._report(refused.refusal, refused.origin)
        return True

    def _write(self) -> None:
        for engine, store in self._stores:
            store.write(engine.drain_changes())
        for engine, _ in self._others:
            engine.ingest.drain_refused()
            engine.pending.reviews.drain_picks()
        for pick in self.engine.pending.reviews.drain_picks():
            self._write_pick(pick.event)

    def _open(self, config: Config) -> Engine:
        """Pending rows go to a temporary store, so that memory stays flat however long the file."""
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="conformal-replay-"))
        store = Store(Path(folder), durable=False)
        self._stack.callback(store.close)
        self._stores.append(
            (Engine(config, _WatchedModels(fresh_models(config)), store, self._now), store)
        )
        return self._stores[-1][0]


def without_expiry(config: Config) -> Config:
    """Turn off the label horizon, for one file whose labels are delayed by a count, not a time."""
    return config.model_copy(update={"label_horizon": _NEVER_SECONDS})
