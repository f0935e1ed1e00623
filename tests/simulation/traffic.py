"""What producers write: late and early labels, repeats, corrections, reviews, junk and aborts."""

import json
from typing import NamedTuple

from tests.simulation.models import TRUST_PRIORITY

REQUESTS = 100
SPAN_SECONDS = 4 * 3600
LONGEST_DELAY_SECONDS = 600


class Planned(NamedTuple):
    time: float
    topic: str
    key: int
    """Records with one key share a partition, and so keep their order."""
    value: bytes
    aborted: bool


def plan_traffic(rng, start, models):
    """The latest record first."""
    planned = []

    def write(time, topic, event, key=None, aborted=False):
        value = event if isinstance(event, bytes) else json.dumps(event).encode()
        key = rng.getrandbits(30) if key is None else key
        planned.append(Planned(time, topic, key, value, aborted))

    for number in range(REQUESTS):
        time = start + LONGEST_DELAY_SECONDS + SPAN_SECONDS * (number + rng.random()) / REQUESTS
        model = rng.choice(list(models))
        prediction = {
            "id": number,
            "model": model,
            "made_at": time,  # For the checker and the reviews. The monitor ignores it.
            "group": rng.choice("ab"),
            "scores": {name: rng.random() for name in "ABC"},
            "served": {"threshold": rng.uniform(0.3, 1)},
        }
        segments = {"language": rng.choice(["en", "de", "fi"]), "tier": rng.choice("xy")}
        prediction["segments"] = {name: segments[name] for name in segments if rng.random() < 0.9}
        if "by_class" in models[model] and rng.random() < 0.8:  # The rest are an old client's.
            prediction["served"]["classes"] = rng.sample("ABC", rng.choice([0, 1, 2, 2, 3]))
        if rng.random() < 0.05:
            write(time, "predictions", prediction, aborted=True)
            write(time, "labels", {"id": number, "label": "A"})
            continue
        for _ in range(rng.choice([1, 1, 1, 2])):
            write(time + rng.uniform(0, 30), "predictions", prediction)
        # Where the monitor picks, the trusted labels are answers to its picks.
        priorities = range(TRUST_PRIORITY + 2 * ("review" not in models[model]))
        for priority in rng.sample(
            priorities, min(rng.choice([0, 1, 1, 2, 2, 3]), len(priorities))
        ):
            at, key = time + rng.uniform(-0.3, 1) * LONGEST_DELAY_SECONDS, rng.getrandbits(30)
            label = {"id": number, "label": rng.choice("ABC"), "ts": at}
            label |= {"priority": priority} if priority else {}
            write(at, "labels", label, key)
            if rng.random() < 0.1:  # It is delivered again, perhaps after its correction.
                write(at + 30, "labels", label, key)
            if rng.random() < 0.15:  # A second opinion of equal rank, which corrects the first.
                second = label | {"label": rng.choice("ABC"), "ts": at + 1}
                write(at + rng.uniform(-60, 60), "labels", second)
        if rng.random() < 0.05:
            write(time, "labels", {"id": number, "label": "C", "priority": 9}, aborted=True)
        if rng.random() < 0.05:
            write(time, rng.choice(["predictions", "labels"]), b"{not json")
    return sorted(planned, reverse=True)


def plan_reviews(rng, now, prediction):
    """A pick is skipped, answered, or answered and corrected. A stale one is left."""
    if now - prediction["made_at"] > 2 * LONGEST_DELAY_SECONDS:
        return
    for priority in rng.sample([TRUST_PRIORITY, TRUST_PRIORITY + 1], rng.choice([0, 1, 1, 1, 2])):
        label = {"id": prediction["id"], "label": rng.choice("ABC"), "priority": priority}
        time, value = now + rng.uniform(0, 200), json.dumps(label).encode()
        yield Planned(time, "labels", rng.getrandbits(30), value, False)
