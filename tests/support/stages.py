"""One cluster worker in memory, holding every partition, with lists in place of topics."""

from types import SimpleNamespace

from monitor.cluster.worker import Surroundings, Worker
from monitor.offline.calibration_file import apply_calibration_file, fresh_models
from tests.support.core import NOW, MemoryStore


class Stages:
    def __init__(self, config, stores=None):
        count = config.cluster.partitions
        self.stores = [MemoryStore(each) for each in stores or [{}] * (2 * count)]
        shards, owners = dict(enumerate(self.stores[:count])), dict(enumerate(self.stores[count:]))
        surroundings = Surroundings(config, {}, fresh_models(config), apply_calibration_file)
        self.worker = Worker(surroundings, shards, owners, "test", NOW)
        self.by_id, self.by_model = [], []

    def route(self, topic, values):
        for value in values:
            place = {"topic": topic, "partition": 0, "offset": 0, "timestamp": int(NOW * 1000)}
            self.worker.router.take_placed(SimpleNamespace(**place, value=value))
        self._store()

    def join(self):
        parcels, self.by_id = self.by_id, []
        for partition, parcel in parcels:
            self.worker.take_by_id(partition, parcel)
        self._store()

    def calibrate(self):
        parcels, self.by_model = self.by_model, []
        for partition, parcel in parcels:
            self.worker.take_by_model(partition, parcel)
        self._store()

    def _store(self):
        output = self.worker.store(NOW)
        self.by_id += output.by_id
        self.by_model += output.by_model
