"""Events carry their own time, so that a file of them can be replayed."""

import json
import time

from monitor import Reporter
from tests.support.documents import document


def test_events_get_a_ts_unless_they_have_one(client_of, monkeypatch):
    sent, client = [], client_of(document())
    monkeypatch.setattr(Reporter, "_put", lambda _, topic, event: sent.append(json.loads(event)))
    with Reporter("127.0.0.1:1") as reporter:
        before = time.time()
        for own in ({}, {"ts": None}, {"ts": 0}):
            reporter.decision(client.decide({"id": 1, "probs": [1], **own}))
            reporter.label({"id": 1, "label": 0, **own})
    times = [event["ts"] for event in sent]
    assert all(before - 0.001 <= each <= time.time() for each in times[:4])
    assert times[4:] == [0, 0]
