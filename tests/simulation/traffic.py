"""What producers write: late and early labels, repeats, corrections, junk and aborted records."""

import json
from typing import NamedTuple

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


def plan_traffic(rng, start):
    """The latest record first."""
    planned = []

    def write(time, topic, event, key=None, aborted=False):
        value = event if isinstance(event, bytes) else json.dumps(event).encode()
        key = rng.getrandbits(30) if key is None else key
        planned.append(Planned(time, topic, key, value, aborted))

    for number in range(REQUESTS):
        time = start + LONGEST_DELAY_SECONDS + SPAN_SECONDS * (number + rng.random()) / REQUESTS
        prediction = {
            "id": number,
            "model": rng.choice(["prompt", "batched"]),
            "group": rng.choice("ab"),
            "scores": {name: rng.random() for name in "ABC"},
            "served": {"threshold": rng.uniform(0.3, 1)},
        }
        if rng.random() < 0.05:
            write(time, "predictions", prediction, aborted=True)
            write(time, "labels", {"id": number, "label": "A"})
            continue
        for _ in range(rng.choice([1, 1, 1, 2])):
            write(time + rng.uniform(0, 30), "predictions", prediction)
        for priority in rng.sample([0, 1, 2], rng.choice([0, 1, 1, 1, 2, 3])):
            at, key = time + rng.uniform(-0.3, 1) * LONGEST_DELAY_SECONDS, rng.getrandbits(30)
            label = {"id": number, "label": rng.choice("ABC")}
            label |= {"priority": priority} if priority else {}
            write(at, "labels", label, key)
            if rng.random() < 0.15:  # A second opinion of equal rank, which must change nothing.
                write(at + 1, "labels", label | {"label": rng.choice("ABC")}, key)
        if rng.random() < 0.05:
            write(time, "labels", {"id": number, "label": "C", "priority": 9}, aborted=True)
        if rng.random() < 0.05:
            write(time, rng.choice(["predictions", "labels"]), b"{not json")
    return sorted(planned, reverse=True)
