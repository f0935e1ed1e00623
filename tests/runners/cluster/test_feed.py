"""A worker reads only its own partitions, and one that waits for a schema is not read further."""

import time
from contextlib import closing

from monitor.adapters.kafka.batches import FetchedRecord
from monitor.adapters.kafka.broker import TopicInfo
from monitor.runners.cluster.feed import Feed

END = 200


class Broker:
    """Three partitions, each of which gives a record a poll."""

    def describe(self, _):
        return {"t": TopicInfo("id", 3)}

    def first_offsets(self, partitions):
        return dict.fromkeys(partitions, 5)

    def end_offsets(self, partitions):
        return dict.fromkeys(partitions, END)

    written_offsets = end_offsets

    def assign(self, positions):
        self.positions = dict(positions)

    def position(self, partition):
        return self.positions[partition]

    def poll(self, paused, _):
        due = {
            place: at for place, at in self.positions.items() if at < END and place not in paused
        }
        self.positions |= {place: at + 1 for place, at in due.items()}
        return {p: [FetchedRecord(*p, at, -1, None, b"", [], 0)] for p, at in due.items()}

    def close(self):
        pass


def test_a_waiting_partition_keeps_its_offset_while_the_others_read_on():
    broker, waiting, taken, offsets = Broker(), {(2, 20)}, [], {}
    committed = {("t", 0): -1001, ("t", 2): 2}

    def attach(record):
        return None if (record.partition, record.offset) in waiting else record

    def read_to_end(place):
        while offsets.get(place) != END:
            taken.append(fed := feed.take(1))
            offsets.update(fed.moved)

    with closing(Feed(lambda: broker, committed, {"t": "id"}, attach, time.time)) as feed:
        read_to_end(("t", 0))
        assert offsets == {("t", 0): END, ("t", 2): 20}
        assert broker.positions["t", 2] <= 20 + 4  # The batches that were already on their way.
        waiting.clear()
        read_to_end(("t", 2))
    places = [(record.partition, record.offset) for fed in taken for record in fed.records]
    assert sorted(places, key=lambda place: place[0]) == [
        (n, at) for n in (0, 2) for at in range(5, END)
    ]
    assert sum(fed.lost for fed in taken) == 3


def test_records_of_a_topic_made_again_come_with_their_offset_even_if_it_is_the_same():
    broker, place = Broker(), ("t", 0)
    broker.first_offsets = lambda partitions: dict.fromkeys(partitions, END - 1)
    with closing(Feed(lambda: broker, {place: END}, {"t": "an older id"}, None, time.time)) as feed:
        fed = feed.take(60)
    assert ([record.offset for record in fed.records], fed.moved) == ([END - 1], {place: END})
