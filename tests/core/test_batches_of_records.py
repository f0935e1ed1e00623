"""A batch of records leaves the very state that the same records leave one by one."""

import json
import random
from types import SimpleNamespace

import pytest

from tests.support.core import NOW, Core

MODELS = {name: {"task": "classification", "groups": True, "min_labels": 5} for name in "ab"}


def untidy_records(rng, count):
    """Repeats, early labels, corrections, refusals, and predictions that assume the threshold."""
    for offset in range(count):
        event = {"id": f"r{rng.randrange(count // 3)}"}
        topic = rng.choice(["predictions", "labels"])
        if topic == "labels":
            event |= {"label": rng.choice("AAB"), "priority": rng.randrange(2)}
        else:
            sure = rng.random()
            event |= {"model": rng.choice("aabbc"), "group": rng.choice("xy")}
            event["probs"] = {"A": sure, "B": 1 - sure}
            if rng.random() < 0.8:
                event["served"] = {"threshold": rng.random()}
        value = b"{" if rng.random() < 0.02 else json.dumps(event).encode()
        place = {"topic": topic, "partition": 0, "offset": offset, "timestamp": NOW * 1000}
        yield SimpleNamespace(**place, key=None, value=value, headers=[])


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_state_is_the_same(seed):
    records = list(untidy_records(random.Random(seed), 1500))
    singly, together = Core(models=MODELS), Core(models=MODELS)
    for record in records:
        singly.engine.ingest.take_record(record)
    together.engine.take_records(records)
    for core in (singly, together):
        core.commit()
    assert singly.stream(model="a")["labels"] > 50
    assert together.summary() == singly.summary()
    assert together.store == singly.store
