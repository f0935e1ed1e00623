"""The parts of a worker that need no Kafka."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.cluster import parcels, pieces
from monitor.cluster.host import Host
from monitor.cluster.parcels import Progress
from monitor.cluster.pieces import PiecedStore
from monitor.errors import Failure
from monitor.packing import pack


class State(dict):
    def get_bytes(self, key, prefix):
        return self.get((prefix, key))

    def set_bytes(self, key, value, prefix):
        self[prefix, key] = value

    def delete(self, key, prefix):
        self.pop((prefix, key), None)


@given(st.lists(st.tuples(st.sampled_from([b"a", b"b"]), st.none() | st.binary(max_size=40))))
def test_values_come_back_whole_from_small_pieces_and_leave_none_behind(writes):
    state, expected = State(), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", 8)
        for key, value in [*writes, (b"a", None), (b"b", None)]:
            store = PiecedStore(lambda: state)  # As after a rebalance.
            assert store.get(key) == expected.get(key)
            store.write({key: value})
            expected[key] = value
            assert all(len(piece) <= 9 for piece in state.values())
    assert state == {}


def test_many_items_are_split_over_parcels_in_order():
    items = [Progress(shard, 0.5) for shard in range(100_000)]
    wrapped = list(parcels.wrap(items))
    assert len(wrapped) > 1
    assert max(map(len, wrapped)) <= 256 << 10
    assert [item for parcel in wrapped for item in parcels.for_shard(parcel)] == items


def test_a_parcel_of_a_newer_release_is_refused():
    with pytest.raises(Failure, match="run the newer release"):
        parcels.for_model(pack([parcels.FORMAT + 1, {"anything": "else"}]))


def test_ids_and_models_keep_their_partitions_in_every_release():
    assert [parcels.partition_of(key, 12) for key in ("quiz", "r-1", "é")] == [2, 1, 2]


def test_a_failed_rebalance_is_reported_and_not_what_quix_then_trips_on():
    def trip(collect):
        raise KeyError("a changelog")

    host = SimpleNamespace(run=trip, _fault=Failure("the remedy"))
    with pytest.raises(Failure, match="the remedy"):
        Host.serve(host)
