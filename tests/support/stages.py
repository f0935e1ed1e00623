"""One cluster worker in memory, holding every partition, with lists in place of topics."""

from functools import partial
from types import SimpleNamespace

from monitor.runners.cluster.messages import partition_of, wrap
from monitor.runners.cluster.worker import Worker, WorkerContext
from monitor.runners.offline.calibration_file import apply_calibration_file, fresh_models
from tests.support.core import NOW, MemoryStore


class Stages:
    def __init__(self, config, stores=None):
        count = config.cluster.partitions
        self.stores = [MemoryStore(each) for each in stores or [{}] * (2 * count)]
        shards, owners = dict(enumerate(self.stores[:count])), dict(enumerate(self.stores[count:]))
        context = WorkerContext(
            config, {}, fresh_models(config), partial(apply_calibration_file, config)
        )
        self.worker = Worker(context, shards, owners, "test", NOW)
        self.by_id, self.by_model = [], []

    def route(self, topic, values):
        for value in values:
            place = {"topic": topic, "partition": 0, "offset": 0, "timestamp": int(NOW * 1000)}
            self.worker.router.ingest.take_record(SimpleNamespace(**place, value=value))
        self._store()

    def command(self, command):
        partition = partition_of(command.model, len(self.stores) // 2)
        self.by_model.append((partition, next(wrap([command]))))

    def join(self):
        messages, self.by_id = self.by_id, []
        for partition, message in messages:
            self.worker.take_by_id(partition, message)
        self._store()

    def calibrate(self):
        messages, self.by_model = self.by_model, []
        for partition, message in messages:
            self.worker.take_by_model(partition, message)
        self._store()

    def _store(self):
        output = self.worker.store(NOW)
        self.by_id += output.by_id
        self.by_model += output.by_model
