"""A time that is centuries ahead is a mistake."""

import pytest

from monitor.core.ingest.parser import EventParser
from monitor.formats.errors import Refusal
from tests.support.core import config_of


@pytest.mark.parametrize("ts", ["9000-01-01T00:00:00Z", 17_000_000_000])
def test_it_is_refused_with_its_cause(ts):
    parser = EventParser(config_of().models, lambda *_: (0.5, "", 0, None))
    event = {"id": 1, "probs": 0.5, "label": 1, "ts": ts}
    for read in (parser.prediction, parser.label):
        with pytest.raises(Refusal, match="after the year 2199"):
            read(event, 1_700_000_000)
