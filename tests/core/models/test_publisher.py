"""When documents are due."""

from monitor.core.facts import Picks, Tick
from monitor.core.models.publisher import BURST, PUBLISH_SECONDS, Publisher
from tests.support.core import Core

START = 1_800_000_000
MOVES, SELDOM_MOVES = Tick("quiz", 0), Picks("quiz")


def times_published(facts):
    publisher, times = Publisher(Core().models, {}, "test"), []
    publisher.due(START - 10, 0)
    for time, fact in facts:
        publisher.note("quiz", [fact])
        if publisher.due(START + time, 0):
            times.append(time)
    return times


def test_a_rare_label_is_published_at_once_among_steady_predictions():
    facts = [(step / 64, SELDOM_MOVES if step % 70 else MOVES) for step in range(1, 2000)]
    assert {time for time, fact in facts if fact is MOVES} <= set(times_published(facts))


def test_under_load_the_rate_is_two_a_second():
    for fact, extra in ((MOVES, BURST - 1), (SELDOM_MOVES, 0)):
        times = times_published([(step / 64, fact) for step in range(640)])
        assert len(times) == 10 / PUBLISH_SECONDS + extra


def test_a_clock_that_is_set_back_holds_nothing_up():
    assert times_published([(0, MOVES)] * 9 + [(-20, SELDOM_MOVES)]) == [0] * BURST + [-20]
