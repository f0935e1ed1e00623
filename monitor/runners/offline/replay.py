"""`replay`: runs the engine over files, as if their rows had come through Kafka."""

import math
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from monitor.adapters.readers.dates import DateOrder
from monitor.adapters.readers.rows import FileRow
from monitor.adapters.store import Store
from monitor.config import Config
from monitor.config.model import answer_fields
from monitor.core.engine import Engine
from monitor.core.entries import Row
from monitor.core.facts import Fact, Labelled, Labeller
from monitor.core.ingest.ingest import Checked, Refused
from monitor.core.models.commit import Models
from monitor.core.models.model import Model
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import Kind, has_answer
from monitor.formats.wire import Fields
from monitor.reporting.view import View, view_of_engine
from monitor.runners.offline.calibration_file import fresh_models
from monitor.runners.offline.class_labels import ClassLabels
from monitor.runners.offline.events import (
    FileEvents,
    OnRefusal,
    ahead,
    fail_on_shared_id,
    refuse_ids_outside_the_value,
)
from monitor.runners.offline.trials import Trials

_ROWS_PER_WRITE = 10_000
_NEVER_SECONDS = 1e12
_LABEL = Kind.LABEL  # Looking up an enum's member is slow.


class _WithTrials(Models):
    """Shows each fact to the report's trials first."""

    def __init__(self, by_name: Mapping[str, Model]) -> None:
        super().__init__(by_name)
        self.trials: dict[str, Trials] = {}

    def apply(self, fact: Fact) -> None:
        name = fact.model
        if self.trials:
            self.trials[name].see(fact)
        self.by_name[name].apply(fact)


class Replay:
    """Feeds rows to the engine, using the rows' own times as the clock."""

    def __init__(
        self,
        config: Config,
        now: float,
        report: OnRefusal,
        stack: ExitStack,
        date_order: DateOrder | None = None,
    ) -> None:
        refuse_ids_outside_the_value(config)
        self._report = report
        self._write_pick: Callable[[Fields], object] = lambda _: None
        self._taken = 0
        self.has_weights = False
        self._advanced_to = 0.0
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="conformal-replay-"))
        self.store = Store(Path(folder), durable=False)
        """Pending rows go here, so that memory stays flat however long the file."""
        stack.callback(self.store.close)
        self._models = _WithTrials(fresh_models(config))
        self.engine = Engine(config, self._models, self.store, now)
        self.class_labels = ClassLabels(config.models)
        self.engine.listener.watchers.append(self.class_labels)
        map_row = self.engine.ingest.map_row if config.inputs else None
        self.events = FileEvents(config, map_row, date_order, now)

    def add_trials(self, by_model: dict[str, Trials]) -> None:
        """They get the models' clock. Their predictions and labels are the caller's job."""
        self._models.trials = by_model

    def trace_to(self, write: Callable[[Fields], object]) -> None:
        def trace(fact: Labelled, event_id: str, row: Row) -> None:
            served, is_judges = fact.served, fact.labeller is Labeller.JUDGE
            before, after = (
                (fact.judge_before, fact.judge_after) if is_judges else (fact.before, fact.after)
            )
            if after is None or fact.labeller is Labeller.OUTRANKED or fact.is_hidden:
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
        answers, check = answer_fields(self.engine.config.models), self.engine.ingest.check
        # A label is not checked ahead, since it takes the time at which it is delivered.
        for time, row, prediction in ahead(
            (time, row, None if kind is _LABEL else check(kind, row.fields, time))
            for time, kind, row in self.events.of_one_file(rows)
        ):
            self._advance(time)
            if prediction is None:
                waiting.append((predictions + label_delay, row))
            else:
                has_label = (
                    not is_mapped
                    and isinstance(row.fields, dict)
                    and has_answer(row.fields, answers)
                )
                if self._take(prediction, row, has_label):
                    predictions += 1
                    if has_label:
                        waiting.append((predictions + label_delay, row))
            while waiting and waiting[0][0] <= predictions:
                _, due = waiting.popleft()
                self._take(check(_LABEL, due.fields, time), due)
        for _, due in waiting:
            self._take(check(_LABEL, due.fields, time), due)
        return self._finish()

    def merged(self, predictions: Iterable[FileRow], *labels: Iterable[FileRow]) -> View:
        events, start = self.events.merged(predictions, *labels)
        check = self.engine.ingest.check
        for time, row, event in ahead(
            (time, row, check(kind, row.fields, start and (time or start)))
            for time, kind, row in events
        ):
            if start:  # With no times to measure a wait by, nothing expires.
                self._advance(time)
            self._take(event, row)
        return self._finish()

    @property
    def end_time(self) -> float:
        """The time of the last row, or 0 for a log with no times."""
        return self._advanced_to

    def _finish(self) -> View:
        engine = self.engine
        # In a log with no times nothing ever grows old, so end every wait now.
        while not self.end_time and engine.pending.end_silences(math.inf):
            self._write()
        while engine.pending.mark_overdue(math.inf):
            self._write()
        engine.report_unused()
        for model in self._models.by_name.values():
            model.end_log(self.end_time)
        for trials in self._models.trials.values():
            trials.end_log(self.end_time)
        self._write()
        return view_of_engine(engine)

    def _advance(self, time: float) -> None:
        if time > self._advanced_to:
            self._advanced_to = time
            while self.engine.advance(time):
                self._write()

    def _take(self, event: Checked, row: FileRow, has_label: bool = False) -> bool:
        engine, is_label = self.engine, event.kind is _LABEL
        self._taken += 1
        if not self._taken % _ROWS_PER_WRITE:
            self._write()
        try:
            engine.ingest.join(event)
            if is_label and event.fields.get("weight") not in (None, 1):
                self.has_weights = True
        except Refusal as refusal:
            if has_label:
                fail_on_shared_id(refusal, row)
            is_label |= refusal.reason is Reason.INVALID_LABEL
            engine.ingest.refuse(Refused(refusal, row.origin, None, is_label, fields=event.fields))
            engine.report_unused()
            return False
        finally:
            for refused in engine.ingest.drain_refused():
                self._report(refused.refusal, refused.origin)
        return True

    def _write(self) -> None:
        self.store.write(self.engine.drain_changes())
        for pick in self.engine.pending.reviews.drain_picks():
            self._write_pick(pick.event)


def without_expiry(config: Config) -> Config:
    """Turn off the label horizon, for one file whose labels are delayed by a count, not a time."""
    return config.model_copy(update={"label_horizon": _NEVER_SECONDS})
