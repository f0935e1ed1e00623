from collections import Counter

import pytest

from monitor.adapters.kafka.merge import Merge
from monitor.core.facts import Labelled
from monitor.core.models import flow, publisher
from monitor.runners.service import state as service
from monitor.runners.service.pick_queue import PickQueue
from tests.simulation.checker import Violation
from tests.simulation.world import simulate

SEEDS = range(14)


@pytest.mark.slow
def test_every_rule_holds_while_every_fault_strikes():
    injected, seen = Counter(), Counter()
    for seed in SEEDS:
        print(f"python -m tests.simulation --seed {seed}")
        faults, summary = simulate(seed)
        injected += faults
        seen.update(
            revisions=summary["revised_labels"],
            waits=sum(each["seconds"] for each in summary["label_waits"]),
            pairs=sum(each["judge"]["pairs"] for each in summary["streams"] if "judge" in each),
            reviews=sum(each["answered"] for each in summary["reviews"]),
            segments=len(summary["segments"]),
            by_class=sum(
                each["promised"] for s in summary["streams"] for each in s.get("classes", [])
            ),
        )
    assert all(seen.values()), seen
    assert set(injected) == {
        "added partition", "broker error", "clean stop", "clock jump", "failed send", "full disk",
        "long outage", "reordering", "stalled partition", "crash while applying a batch",
        "crash before the write", "crash after the write", "crash while publishing",
        "crash after publishing", "crash while rejecting", "crash while telling Kafka the offsets",
        "slow picks", "crash while asking for reviews", "crash after asking for reviews",
        "lost leader",
    }  # fmt: skip


@pytest.mark.slow
def test_a_seed_reproduces():
    assert simulate(3) == simulate(3) != simulate(4)


def offsets_are_written_apart_from_the_counts(monkeypatch):
    def write(self, changes):
        self._store.write(changes)
        self._store.write({service._STATE_KEY: service.pack(self._stored)})

    monkeypatch.setattr(service.ServiceState, "_write", write)


def a_failed_commit_is_shown(monkeypatch):
    monkeypatch.setattr(
        service.ServiceState, "view", lambda self: service.view_of_engine(self._engine)
    )


def revisions_trust_the_clock(monkeypatch):
    monkeypatch.setattr(
        publisher, "next_revision", lambda previous, now: int(now * 1000) or previous + 1
    )


def expiry_follows_the_clock(monkeypatch):
    monkeypatch.setattr(
        Merge,
        "watermark",
        lambda self: max(buffer.refreshed_at for buffer in self.buffers.values()),
    )


def picks_count_as_sent_at_once(monkeypatch):
    next_picks = PickQueue.next_picks
    monkeypatch.setattr(
        PickQueue, "next_picks", lambda self, _, too_old: next_picks(self, True, too_old)
    )


def a_corrected_label_stays_in_its_old_class(monkeypatch):
    monkeypatch.setattr(Labelled, "as_withdrawal", lambda self: self)


def held_labels_are_dropped(monkeypatch):
    monkeypatch.setattr(flow, "with_corrections_folded", lambda released: [])


@pytest.mark.long
@pytest.mark.parametrize(
    ("plant", "rule"),
    [
        (offsets_are_written_apart_from_the_counts, "exact totals"),
        (a_failed_commit_is_shown, "exact totals"),
        (revisions_trust_the_clock, "revisions rise"),
        (expiry_follows_the_clock, "exact totals"),
        (picks_count_as_sent_at_once, "every pick is sent"),
        (a_corrected_label_stays_in_its_old_class, "exact totals"),
        (held_labels_are_dropped, "learnt once"),
    ],
)
def test_a_planted_bug_is_caught(plant, rule, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(Violation, match=rule):
        for seed in range(100):  # Some bugs show only where two faults meet.
            simulate(seed)
