"""`cluster` on Apache Kafka, and the costs from which a larger one is planned."""

import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks import propagation
from benchmarks.measure import Result, compared, cpu_seconds, duration, in_turn, mebibytes
from benchmarks.service import HORIZON_SECONDS, ROUND, Fed
from benchmarks.stand import PATIENCE_SECONDS, Bench, Stand, cpu_used, paused, peak_resident
from benchmarks.traffic import Traffic, encode
from monitor.formats.events import Kind
from tests.support.cluster import Cluster
from tests.support.core import config_of
from tests.support.stages import Stages

_SPARSE = Traffic(labelled=0.01)


class FedCluster:
    def __init__(self, bench: Bench, traffic: Traffic, workers: int, **settings: Any) -> None:
        self.stand, self._traffic = Stand(bench.rig()), traffic
        self._size, self.sent = bench.scaled(ROUND), 0
        self._expiry_seconds = settings.get("label_horizon", 0)
        self.cluster = Cluster(self.stand.rig, models=traffic.config(), **settings)
        self.cluster.add(workers).settle()
        self.shares: list[list[float]] = []

    def round(self) -> float:
        """CPU seconds of all workers, per message, until the owner has counted the last one."""
        workers, numbers = self.cluster.workers, range(self.sent, self.sent + self._size)
        self.sent += self._size
        with paused(*workers):
            count = self.stand.send(self._traffic.events(numbers))
            before = [cpu_used(worker) for worker in workers]
        self.stand.wait_until_read(f"{self.stand.rig.name}-cluster")
        self.cluster.until(
            lambda: self.cluster.totals().get(("m0", "*", "predictions")) == self.sent,
            PATIENCE_SECONDS,
        )
        time.sleep(self._expiry_seconds)
        used = [cpu_used(worker) - start for worker, start in zip(workers, before, strict=True)]
        self.shares.append([each / sum(used) for each in used])
        return sum(used) / count


def cluster(bench: Bench) -> Iterator[Result]:
    size = bench.scaled(ROUND)
    single = Fed(bench, Traffic(), size, label_horizon=HORIZON_SECONDS).warm(size)
    fed = FedCluster(bench, Traffic(), 2, label_horizon=HORIZON_SECONDS)
    fed.round()
    together, alone = in_turn(fed.round, single.round, rounds=bench.rounds)
    yield compared("Two workers, per message", together, "`run`", alone, "")
    owner = fed.cluster.owner("m0")
    share = median(each[fed.cluster.workers.index(owner)] for each in fed.shares[1:])
    yield Result("… the model's owner, and the other", f"{share:.0%} and {1 - share:.0%}")
    yield Result("… the owner's peak memory", mebibytes(peak_resident(owner)))
    before, seconds = cpu_used(owner), max(30 * bench.scale, 1)
    time.sleep(seconds)
    yield Result("… an idle worker", f"{(cpu_used(owner) - before) / seconds:.1%} of a core")


def cluster_propagation(bench: Bench) -> Iterator[Result]:
    rig = bench.rig().create()
    workers = Cluster(rig, propagation.MODEL).add(2).settle().workers
    sources = {"a worker": workers[0].url, "Kafka": f"kafka://{rig.kafka.servers}/{rig.thresholds}"}
    for name, cost in propagation.delays(bench, rig, sources).items():
        yield Result(f"Cluster: label to threshold in use, from {name}", cost)


def sizing(bench: Bench) -> Iterator[Result]:
    """In the steady state, where each prediction is also expired."""
    fed = FedCluster(bench, _SPARSE, 1, label_horizon=HORIZON_SECONDS)
    fed.round()
    (cost,) = in_turn(fed.round, rounds=bench.rounds)
    yield Result("One worker, 1% labelled, per message", duration(cost))
    rig = fed.stand.rig
    topics = {
        "the input": f"{rig.predictions}-*",
        "`by-id`": f"{rig.name}-by-id-[0-9]*",
        "`by-model`": f"{rig.name}-by-model-[0-9]*",
        "the changelogs": f"{rig.name}-*-changelog-*",
    }
    for name, pattern in topics.items():
        size = sum(path.stat().st_size for path in rig.kafka.data.glob(f"{pattern}/*.log"))
        yield Result(f"… bytes per prediction in {name}", f"{size / fed.sent:.1f}")


def takeover(bench: Bench) -> Iterator[Result]:
    fed = FedCluster(bench, _SPARSE, 1)
    for _ in range(bench.rounds + 1):
        fed.round()
    (worker,) = fed.cluster.workers
    worker.stop()
    size = sum(path.stat().st_size for path in (worker.folder / "state").rglob("*"))
    yield Result("Bytes per pending prediction on a worker's disk", f"{size / fed.sent:.0f}")
    start = time.monotonic()
    fed.cluster.add().until(lambda: fed.cluster.totals(), PATIENCE_SECONDS)
    yield Result(
        f"A new worker takes over {fed.sent:,} rows, wall time", duration(time.monotonic() - start)
    )


def stages(bench: Bench) -> Iterator[Result]:
    """Without Kafka, Quix and RocksDB. Predictions come in lots too small to be summed."""
    traffic, lot = Traffic(labelled=1, label_delay=0), 200
    memory = Stages(config_of(models=traffic.config()))
    taken: dict[tuple[Kind, str], list[float]] = {}
    events = [*traffic.events(range(bench.scaled(500) * lot))]
    for start in range(0, len(events), 2 * lot):
        for kind in (Kind.PREDICTION, Kind.LABEL):
            some = [encode(event) for its, event in events[start : start + 2 * lot] if its is kind]
            steps = {
                "read": lambda kind=kind, some=some: memory.route(f"{kind.value}s", some),
                "join": memory.join,
                "calibrate": memory.calibrate,
            }
            for name, step in steps.items():
                taken.setdefault((kind, name), []).append(cpu_seconds(step) / lot)
    for (kind, name), seconds in taken.items():
        yield Result(
            f"The stage alone: {name} a {kind.value}", duration(sum(seconds) / len(seconds))
        )
