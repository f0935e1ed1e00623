"""A time that is decades off is a mistake, which must cost no other label."""

import json

import pytest

from monitor.adapters.kafka.batches import FetchedRecord
from monitor.core.ingest.parser import EventParser
from monitor.formats.errors import Refusal
from tests.support.core import DAY, NOW, Core, config_of


@pytest.mark.parametrize("ts", ["9000-01-01T00:00:00Z", 17_000_000_000])
def test_it_is_refused_with_its_cause(ts):
    parser = EventParser(config_of().models)
    event = {"id": 1, "probs": 0.5, "label": 1, "ts": ts}
    for read in (parser.prediction, parser.label):
        with pytest.raises(Refusal, match="after the year 2199"):
            read(event, 1_700_000_000)


def deliver(core, topic, timestamp, now, **event):
    core.engine.ingest.now = now
    value = json.dumps(event).encode()
    core.engine.ingest.take_record(FetchedRecord(topic, 0, 0, int(timestamp), None, value, [], 0))
    core.engine.advance(now)


@pytest.mark.parametrize(
    "stamp",
    [lambda t: t, lambda t: t * 1e6, lambda t: t * 1e9, lambda _: 0, lambda _: -1, lambda t: (t + 600) * 1e3],
    ids=["seconds", "microseconds", "nanoseconds", "zero", "none", "a fast clock"],
)  # fmt: skip
def test_a_prediction_waits_for_its_label_whatever_its_records_timestamp(stamp):
    core = Core()
    for number, now in enumerate([NOW, NOW + 30 * DAY]):
        deliver(core, "predictions", stamp(now), now, id=number, probs={"A": 0.8, "B": 0.2})
        core.engine.advance(now + 60)
        deliver(core, "labels", stamp(now + 120), now + 120, id=number, label="A")
    assert core.totals("labels", "unlabelled") == (2, 0)
