"""Workers that are started alike, and what they show together."""

import json
from collections import Counter

from tests.support.processes import eventually

PARTITIONS = 4
STREAM_TOTALS = ("predictions", "labels", "misses")
JOIN_TOTALS = ("duplicate_predictions", "duplicate_labels", "unlabelled", "orphan_labels")


def totals(*monitors):
    """Summed as a query would, so a model that two workers show counts twice."""
    summed = Counter()
    for status in [monitor.status() for monitor in monitors]:
        for stream in status["streams"]:
            summed.update({(stream["model"], stream["group"], n): stream[n] for n in STREAM_TOTALS})
        summed.update({name: status[name] for name in JOIN_TOTALS})
        summed.update(status["rejected"])
    return dict(+summed)


class Cluster:
    def __init__(self, rig, model=None, **settings):
        self._rig, self._model = rig, model
        self.settings = {"cluster": {"partitions": PARTITIONS}, **settings}
        self.launched = []

    @property
    def workers(self):
        return [worker for worker in self.launched if worker.process.poll() is None]

    def add(self, count=1):
        for _ in range(count):
            folder = f"worker-{len(self.launched)}"
            worker = self._rig.monitor(self._model, folder, "cluster", **self.settings)
            self.launched.append(worker.launch())
        return self

    def settle(self):
        """Until each worker holds partitions. Its status alone may come before it has joined."""

        def is_working(worker):
            return "holding partitions" in worker.log() and worker.status()["kafka"]["read_up_to"]

        self.until(lambda: all(map(is_working, self.workers)))
        return self

    def owner(self, model="quiz"):
        def owners():
            shown = {worker: worker.status()["streams"] for worker in self.workers}
            return [worker for worker in shown if any(s["model"] == model for s in shown[worker])]

        (worker,) = self.until(owners)
        return worker

    def totals(self):
        return totals(*self.workers)

    def reaches(self, expected):
        try:
            self.until(lambda: self.totals() == expected)
        except AssertionError as error:
            assert self.totals() == expected, error

    def metric(self, name, **labels):
        return sum(worker.metric(name, **labels) or 0 for worker in self.workers)

    def published(self, model="quiz"):
        documents = (json.loads(record.value) for record in self._rig.read(self._rig.thresholds))
        return [document for document in documents if document["model"] == model]

    def until(self, condition, seconds=120):
        def logs():
            return "\n".join(f"{each.folder.name}:\n{each.log()}" for each in self.launched)

        def alive_and_true():
            assert self.workers, "every worker exited"
            return condition()

        try:
            return eventually(alive_and_true, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{logs()}") from None
