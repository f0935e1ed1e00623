"""Hands HTTP a worker's state as of a commit. Between commits, memory is ahead of Kafka."""

import threading

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.kafka.broker import Partition
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.matching import JoinTotals
from monitor.reporting.baseline import Baseline
from monitor.reporting.view import View
from monitor.runners.cluster.worker import Worker

_NOTHING = View([], JoinTotals(), IngestTotals())
_WAIT_SECONDS = 6.0


class CommittedView:
    def __init__(self) -> None:
        self.heartbeat = Heartbeat()
        self.partitions: frozenset[Partition] = frozenset()
        self.models: frozenset[str] = frozenset()
        self.read_up_to: float | None = None
        self._shown = _NOTHING, Baseline()
        self._is_wanted = False
        self._renewed = threading.Condition()

    def look(self) -> tuple[View, Baseline]:
        """Waits for the next commit. A worker that has stopped committing shows nothing."""
        with self._renewed:
            self._is_wanted = True
            if (
                self.partitions
                and self._renewed.wait(_WAIT_SECONDS)
                and self._shown[0] is not _NOTHING
            ):
                return self._shown
        # Another worker may own its models by now, and they must not be counted twice.
        return _NOTHING, Baseline()

    def take_over(self, worker: Worker) -> None:
        self._shown = _NOTHING, self._shown[1].plus(worker.view())
        self.models = frozenset(model.name for model in worker.models)

    def hand_on(self, worker: Worker | None) -> None:
        """None if its last work was never committed. Counters then start again from zero."""
        self._shown = (
            _NOTHING,
            Baseline() if worker is None else self._shown[1].plus(worker.view(), -1),
        )
        self.partitions, self.models, self.read_up_to = frozenset(), frozenset(), None

    def committed(self, worker: Worker | None) -> None:
        self.heartbeat.beat()
        self.read_up_to = worker.read_up_to if worker else None
        if self._is_wanted:
            with self._renewed:
                if worker is not None:
                    self._shown = worker.view(), self._shown[1]
                self._is_wanted = False
                self._renewed.notify_all()
