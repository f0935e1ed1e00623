"""One seed's run: producers write, faults strike, and the service is restarted until all is read."""

import logging
import random
from collections import deque
from contextlib import suppress
from unittest.mock import patch

from monitor.adapters.config_file import build_config
from monitor.adapters.kafka.reader import Reader
from monitor.core.models import journal
from monitor.formats.errors import Failure
from monitor.runners.service.loop import Loop
from monitor.runners.service.state import ServiceState
from tests.simulation.checker import Checker
from tests.simulation.fakes import Broker, Clock, Cluster, Crash, Faults, Sink, Store
from tests.simulation.models import draw_models
from tests.simulation.traffic import plan_reviews, plan_traffic
from tests.support.core import summary_of

START = 1_800_000_000.0
HORIZON = 3600
INPUTS = ["predictions", "labels"]
# A clock that is wrong by a whole horizon expires rows, rightly by its own lights.
LARGEST_JUMP = HORIZON / 6
_READ_AHEAD = 3
_MOST_STEPS_TO_CATCH_UP = 500


class Service:
    """Wired as `run` wires it. A queue stands for the threads, so the reader runs ahead."""

    def __init__(self, world):
        def connect():
            return Broker(world.cluster, world.faults, world.checker)

        clock, nonce = world.clock, f"{world.rng.getrandbits(32):08x}"
        self.service = ServiceState(
            world.config, world.store, clock(), nonce, lambda model, fill: None
        )
        self.reader = Reader(connect, INPUTS, clock, self.service.offsets, group="simulation")
        self.published = Reader(connect, ["thresholds"], clock, refresh_seconds=10)
        sink = Sink(world.cluster, clock, world.faults, world.checker, world.deliver_picks)
        self.loop = Loop(self.service, self.reader, sink, clock)
        self.queue = deque()

    def step(self, rng):
        for _ in range(rng.randint(0, _READ_AHEAD - len(self.queue))):
            self.queue.extend(filter(None, [self.reader.read()]))
        looks = not self.service.knows_topic or rng.random() < 0.1
        if looks and (batch := self.published.read()):
            self.loop.saw_published(batch)
        self.loop.turn(self.queue.popleft() if self.queue else None)

    def summary(self):
        return summary_of(self.service.view(), START)


class World:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.faults, self.clock = Faults(rng), Clock(START)
        self.cluster = Cluster({topic: rng.randint(1, 3) for topic in INPUTS} | {"thresholds": 1})
        self.store = Store(self.faults)
        models = draw_models(rng)
        self.config = build_config({"models": models, "label_horizon": HORIZON}, "simulation")
        self.checker = Checker(self.cluster.logs, self.store.disk, models)
        self._planned = plan_traffic(rng, START, models)
        self._partition_of = {}
        self._service = None

    def run(self):
        while self._planned:
            self._pass(self.rng.choice([0.1, 1, 30, 200, 500]))
            self._disturb()
            self._step()
        self.faults.severity, self.clock.error = 0, 0.0
        self.cluster.stalled.clear()
        self.cluster.leaderless.clear()
        for _ in range(_MOST_STEPS_TO_CATCH_UP):
            self._pass(1)
            self._step()
            if not self.checker.unread() and self._service.service.knows_topic:
                break
        for _ in range(3 * _READ_AHEAD):
            self._pass(HORIZON)
            self._step()
        self._service.loop.turn(self._service.reader.read())
        summary = self._service.summary()
        self.checker.finished(summary)
        return summary

    def deliver_picks(self, picks):
        if not picks:
            # Half, since the monitor's clock and the record's time may both be off.
            self.checker.no_picks_left(old_before=self.clock.true - HORIZON / 2)
        for prediction in filter(None, map(self.checker.picked, picks)):
            if self.faults.severity:  # At the end, time passes too fast for an answer.
                self._planned += plan_reviews(self.rng, self.clock.true, prediction)
                self._planned.sort(reverse=True)

    def _pass(self, seconds):
        self.clock.true += seconds
        while self._planned and self._planned[-1].time <= self.clock.true:
            time, topic, key, value, aborted = self._planned.pop()
            partition = self._partition_of.setdefault(
                (topic, key), key % self.cluster.partitions(topic)
            )
            if self.faults.strikes("reordering", 0.1):
                time -= self.rng.uniform(0, 120)
            self.cluster.append(topic, partition, time, value, aborted)

    def _disturb(self):
        rng, strikes, cluster = self.rng, self.faults.strikes, self.cluster
        if strikes("stalled partition", 0.05):
            cluster.stalled.add(rng.choice(list(cluster.logs)))
        elif rng.random() < 0.04:
            cluster.stalled.clear()
        if strikes("lost leader", 0.03):
            cluster.leaderless.add(rng.choice(list(cluster.logs)))
        elif rng.random() < 0.08:
            cluster.leaderless.clear()
        if strikes("added partition", 0.01):
            cluster.add_partition(rng.choice(INPUTS))
        if strikes("clock jump", 0.06):
            self.clock.error = rng.uniform(-LARGEST_JUMP, LARGEST_JUMP)
        if strikes("long outage", 0.005):
            self._service = None
            self._pass(rng.uniform(1, 2) * HORIZON)
        if self.clock.error < 0 and self._is_far_behind():
            # To a slow clock, fresh records seem to be from the future, and take the time of the
            # record before. That is a known limit where the record before is a horizon old.
            self.clock.error = 0.0

    def _is_far_behind(self):
        cutoff = (self.clock.true - HORIZON / 3) * 1000
        return any(record.timestamp < cutoff for record in self.checker.unread())

    def _step(self):
        try:
            self._service = self._service or Service(self)
            self._service.step(self.rng)
            self.checker.shown(self._service.summary())
            if self.faults.strikes("clean stop", 0.01):
                self._service.service.close()
                self._service = None
        except Crash:
            self._service = None
        except Failure:
            if not self.faults.severity:
                raise
            # A scrape can arrive between the failed write and the exit. It may only be refused.
            if self._service is not None:
                with suppress(Failure):
                    self.checker.shown(self._service.summary())
            self._service = None


def simulate(seed):
    """The faults that struck, and the last summary. Raises `Violation` if a rule was broken."""
    world = World(seed)
    # With the usual budget, no run would be long enough to fold a journal.
    budget = world.rng.choice([0, 2000, 1 << 20])
    logging.disable()
    try:
        with patch.object(journal, "_LEAST_JOURNAL_BYTES", budget):
            summary = world.run()
    finally:
        logging.disable(logging.NOTSET)
    return +world.faults.injected, summary
