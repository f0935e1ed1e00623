"""The reporter says when it cannot keep an event."""

import pytest

from monitor import Reporter
from tests.support.processes import free_port


@pytest.fixture
def reporter(request):
    """Its Kafka is away."""
    made = Reporter(f"127.0.0.1:{free_port()}", **request.param)
    yield made
    made.close(0)


def label(size=0):
    return {"id": 1, "label": "A", "note": "x" * size}


@pytest.mark.parametrize(
    ("reporter", "fits", "too_large"),
    [
        ({}, 1_000_000, 1_100_000),
        ({"kafka": {"max_request_size": 2000}}, 1700, 1900),
        ({"kafka": {"max_request_size": 8 << 20}}, 4_000_000, 4_200_000),
    ],
    indirect=["reporter"],
)
def test_an_event_too_large_to_deliver_is_refused_at_once(reporter, fits, too_large, caplog):
    assert (reporter.label(label(fits)), reporter.label(label(too_large))) == (True, False)
    assert reporter.dropped == 1 and "that can be delivered" in caplog.text


@pytest.mark.parametrize("reporter", [{"max_queued": 2}], indirect=True)
def test_a_full_queue_and_what_is_left_at_the_close_are_logged(reporter, caplog):
    assert [reporter.label(label()) for _ in range(3)] == [True, True, False]
    assert "does not fit in the queue for Kafka, which holds 2" in caplog.text
    reporter.close(0)
    assert reporter.dropped == 3 and "before Kafka acknowledged 2 events" in caplog.text
