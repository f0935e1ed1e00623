"""Gives HTTP a worker's state as of a commit. Between commits, memory is ahead of Kafka."""

import threading

from monitor.adapters.http.heartbeat import Heartbeat
from monitor.adapters.kafka.broker import Partition
from monitor.core.ingest.totals import IngestTotals
from monitor.core.join.totals import JoinTotals
from monitor.reporting.baseline import Baseline
from monitor.reporting.view import View
from monitor.runners.cluster.worker import Worker

_EMPTY = View([], JoinTotals(), IngestTotals())
_WAIT_SECONDS = 6.0


class CommittedView:
    """A worker's last committed state, shared with the threads that report on it."""

    def __init__(self) -> None:
        self.heartbeat = Heartbeat()
        self.partitions: frozenset[Partition] = frozenset()
        self.models: frozenset[str] = frozenset()
        self.read_up_to: float | None = None
        self._current = _EMPTY, Baseline()
        self._is_wanted = False
        self._renewed = threading.Condition()

    def wait_for_view(self) -> tuple[View, Baseline]:
        """The view at the next commit. It is empty if the worker has stopped committing."""
        with self._renewed:
            self._is_wanted = True
            if (
                self.partitions
                and self._renewed.wait(_WAIT_SECONDS)
                and self._current[0] is not _EMPTY
            ):
                return self._current
        # Another worker may own its models by now, and they must not be counted twice.
        return _EMPTY, Baseline()

    def attach(self, worker: Worker) -> None:
        """Start reporting on a worker. The counts that it restored go into the baseline."""
        self._current = _EMPTY, self._current[1].plus(worker.view())
        self.models = frozenset(model.name for model in worker.models)

    def detach(self, worker: Worker | None) -> None:
        """Stop reporting on a worker. Pass None if its last work was not committed: counters reset."""
        self._current = (
            _EMPTY,
            Baseline() if worker is None else self._current[1].plus(worker.view(), -1),
        )
        self.partitions, self.models, self.read_up_to = frozenset(), frozenset(), None

    def committed(self, worker: Worker | None) -> None:
        """Record a commit, and refresh the view if a request is waiting for one."""
        self.heartbeat.beat()
        self.read_up_to = worker.read_up_to if worker else None
        if self._is_wanted:
            with self._renewed:
                if worker is not None:
                    self._current = worker.view(), self._current[1]
                self._is_wanted = False
                self._renewed.notify_all()
