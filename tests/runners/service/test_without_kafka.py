"""`kafka: false`, through real requests to a monitor in a thread."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor import Client
from monitor.adapters.config_file import build_config, load_config
from monitor.adapters.store import Store
from monitor.cli.remote import status
from monitor.formats import limits
from monitor.formats.errors import ConfigError, Failure
from monitor.runners.check import check
from monitor.runners.cluster.settings import Settings
from monitor.runners.relay.run import relay
from monitor.runners.service import from_http
from monitor.runners.service.run import run
from tests.support.posting import alone, post
from tests.support.processes import eventually, get

PROBS = {"A": 0.6, "B": 0.3, "C": 0.1}
SERVED = {"threshold": 0.5}
MODELS = {"quiz": {"task": "classification"}}


def served(ids):
    return [{"id": each, "probs": PROBS, "served": SERVED} for each in ids]


def silent_for(duration):
    return {"assume_correct_after": duration, "initial_threshold": 0.5}


def config_with(**settings):
    return build_config({"kafka": False, "models": MODELS, **settings}, "test")


def refusals(monitor):
    return {reason: count for reason, count in monitor.status()["rejected"].items() if count}


class Disk:
    """Counts the writes that hold a prediction, and can stall or fail them."""

    def __init__(self, monkeypatch):
        self.writes, self.is_full = 0, False
        self.stalled, self.free = threading.Event(), threading.Event()
        self.free.set()
        write = Store.write

        def watched(store, changes):
            if any(key.startswith(b"e/") for key in changes):
                self.writes += 1
                if self.is_full:
                    raise Failure("the disk is full")
                self.stalled.set()
                self.free.wait(20)
            write(store, changes)

        monkeypatch.setattr(Store, "write", watched)


def test_a_decision_and_its_label_are_counted_by_the_time_they_are_answered(tmp_path):
    with alone(tmp_path, {"initial_threshold": 0.75}) as monitor:
        code, decision = monitor.post("decide", {"id": "r-1", "probs": PROBS})
        with Client(monitor.url) as client:
            assert client.wait_ready(20)
            assert client.decide({"id": "r-1", "probs": PROBS}).output == decision["output"]
        assert (code, decision["output"], decision["reported"]) == (200, ["A", "B"], True)
        assert decision["revision"] and not decision["stale"]
        assert monitor.post("decide?enforce=false", [{"id": 2, "probs": PROBS}])[1][0][
            "output"
        ] == ["A"]
        assert monitor.post("predictions", served([3])) == (202, {"queued": 1})
        labels = [{"id": "r-1", "label": "C"}, {"id": 2, "label": "B"}, {"id": 3, "label": "B"}]
        assert monitor.post("labels", labels) == (202, {"queued": 3})
        assert monitor.counts("predictions", "labels", "misses") == (3, 3, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "fields", "label", "thresholds"),
    [
        ({}, {"probs": PROBS}, {"label": "B"}, (0.5, 0.95)),
        ({"score": "aps"}, {"probs": [0.6, 0.3, 0.1]}, {"label": 2}, (0.7, 1.0)),
        ({"by_class": True}, {"probs": [0.3, 0.6, 0.1]}, {"label": 2}, (0.75, 0.95)),
        ({"learn_score": True}, {"probs": PROBS, "signals": {"x": 1}}, {"label": "B"}, (0.5, 0.95)),
        ({"task": "answer"}, {"confidence": 0.7}, {"correct": False}, (0.5, 0.9)),
        ({"task": "interval"}, {"point": 10}, {"value": 13}, (1, 5)),
        ({"task": "claims"}, {"claims": [0.9, 0.6]}, {"correct": [True, False]}, (0.5, 0.7)),
    ],
)
def test_a_repeated_decision_is_the_one_that_is_judged(tmp_path, model, fields, label, thresholds):
    """As when the first reply is lost in a crash, and the threshold has moved since."""
    with alone(tmp_path, model | {"initial_threshold": thresholds[0]}) as monitor:
        _, first = monitor.post("decide", {"id": 1, **fields})
        assert monitor.post("decide", {"id": 1, **fields}) == (200, first)
    with alone(tmp_path, model | {"initial_threshold": thresholds[1]}) as monitor:
        _, (again, fresh) = monitor.post("decide", [{"id": 1, **fields}, {"id": 2, **fields}])
        assert again == first | {"revision": None}
        assert fresh["output"] != first["output"]
        monitor.post("labels", {"id": 1, **label})
        assert monitor.counts("predictions", "misses") == (2, 1)


@pytest.mark.parametrize(
    ("model", "fields", "said", "output"),
    [
        ({}, {"probs": [0.6, 0.3, 0.1]}, {"classes": [2, 0]}, [2, 0]),
        ({"task": "answer"}, {"confidence": 0.9}, {"shown": False}, False),
    ],
)
def test_a_repeat_keeps_what_a_transform_served(tmp_path, model, fields, said, output):
    with alone(tmp_path, model | {"learn_score": True, "initial_threshold": 0.5}) as monitor:
        monitor.post(
            "predictions", {"id": 1, **fields, "served": SERVED | said | {"transform": "t"}}
        )
        assert monitor.post("decide", {"id": 1, **fields})[1]["output"] == output


@pytest.mark.parametrize("route", ["decide", "predictions"])
def test_a_list_with_bad_events_is_refused_whole_and_names_each(tmp_path, route):
    bad = [{"id": 2, "probs": {"A": 7}}, 3, {"id": 4, "model": "other", "probs": PROBS}]
    with alone(tmp_path) as monitor:
        code, reply = monitor.post(route, [*served([1]), *bad, {"id": 5, "confidence": 0.5}])
        assert code == 400 and reply["error"].startswith("element 1: ")
        assert [(each["index"], each["reason"]) for each in reply["refused"]] == [
            (1, "invalid_prediction"),
            (2, "invalid_json"),
            (3, "unknown_model"),
            (4, "invalid_prediction"),
        ]
        assert refusals(monitor) == {"invalid_prediction": 2, "invalid_json": 1, "unknown_model": 1}
        assert monitor.counts("predictions") == (0,)


def test_what_only_the_join_can_refuse_stops_no_other_event(tmp_path):
    other = {"id": 1, "probs": {"A": 0.5, "B": 0.5}}
    with alone(tmp_path) as monitor:
        monitor.post("predictions", served([1]))
        code, reply = monitor.post("decide", other)
        assert code == 400 and "give each its own id" in reply["error"]
        _, (reused, new) = monitor.post("decide", [other, other | {"id": 2}])
        assert (reused["reported"], new["reported"]) == (False, True) and "own id" in reused[
            "error"
        ]
        code, reply = monitor.post("labels", [{"id": 1, "value": 3}, {"id": 2, "label": "A"}])
        assert (code, reply["queued"], [each["index"] for each in reply["refused"]]) == (
            202,
            1,
            [0],
        )
        assert refusals(monitor) == {"ambiguous": 2, "invalid_label": 1}
        assert monitor.counts("predictions", "labels") == (2, 1)


def test_refused_labels_reach_the_verdict(tmp_path):
    with alone(tmp_path) as monitor:
        monitor.post("predictions", served(range(400)))
        monitor.post("labels", [{"id": each, "label": "A"} for each in range(200)])
        assert "refused_labels" not in monitor.status()["reasons"]
        monitor.post("labels", [{"id": each, "label": {"a": 1}} for each in range(200, 400)])
        assert "refused_labels" in monitor.status()["reasons"]


def test_the_relays_guards_and_limits_hold(tmp_path):
    with alone(tmp_path, token="sesame") as monitor:
        for route in ("decide", "predictions", "labels", "reviews"):
            url = f"{monitor.url}/v1/{route}"
            assert post(url, {})[0] == post(url, {}, "wrong")[0] == 401
            assert post(url, {}, "sesame", origin="http://page.example")[0] == 403
            assert post(url, {}, "sesame", **{"content-type": "text/plain"})[0] == 415
        assert post(f"{monitor.url}/v1/reviews")[0] == 401
        assert refusals(monitor) == {}
        assert monitor.post("decide?enforce=maybe", {})[0] == monitor.post("labels", b"{")[0] == 400
        assert monitor.post("labels", [{}] * (limits.RELAY_BATCH + 1))[0] == 413
        assert monitor.post("labels", b" " * (limits.RECORD_BYTES + 1))[0] == 413
        assert refusals(monitor) == {"invalid_json": 1, "too_large": 2}


def test_a_repeated_label_does_not_undo_its_correction(tmp_path):
    with alone(tmp_path) as monitor:
        monitor.post("predictions", served([1]))
        for label in "ABA":
            monitor.post("labels", {"id": 1, "label": label})
        assert monitor.counts("labels", "misses") == (1, 1)


def test_requests_wait_for_their_commit_and_share_it_and_the_rest_get_503(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_BYTES", 6000)  # Five of these requests.
    disk = Disk(monkeypatch)
    with alone(tmp_path) as monitor, ThreadPoolExecutor(9) as pool:
        disk.free.clear()
        calls = [pool.submit(monitor.post, "predictions", served([0]))]
        assert disk.stalled.wait(20)
        calls += [pool.submit(monitor.post, "predictions", served([n])) for n in range(1, 9)]
        eventually(lambda: sum(call.done() for call in calls) == 3)
        assert [call.result()[0] for call in calls if call.done()] == [503] * 3
        disk.free.set()
        assert sorted(call.result()[0] for call in calls) == [202] * 6 + [503] * 3
        assert (disk.writes, monitor.counts("predictions")) == (2, (6,))
        assert "conformal_http_overloaded_requests_total 3" in get(f"{monitor.url}/metrics")


def test_a_request_that_waits_too_long_gets_503_and_can_be_repeated(tmp_path, monkeypatch):
    disk = Disk(monkeypatch)
    with alone(tmp_path) as monitor:
        disk.free.clear()
        with monkeypatch.context() as patch:
            patch.setattr(limits, "COMMIT_WAIT_SECONDS", 0.1)
            assert [monitor.post("predictions", served([n]))[0] for n in (1, 2)] == [503, 503]
        disk.free.set()
        assert monitor.post("predictions", served([1]))[0] == 202
        assert monitor.counts("predictions") == (1,)


def test_a_failed_commit_acknowledges_nothing_and_stops_the_monitor(tmp_path, monkeypatch):
    disk = Disk(monkeypatch)
    with alone(tmp_path) as monitor:
        disk.is_full = True
        assert monitor.post("decide", served([1]))[0] == 503
        assert "disk is full" in str(monitor.running.exception(20))


def test_picks_are_given_until_their_receipt_comes_back(tmp_path):
    model = {"review": {"per_day": 1e9}}

    def ids(reply):
        assert reply[0] == 200
        return [int(pick["id"]) for pick in reply[1]["reviews"]]

    with alone(tmp_path, model) as monitor:
        assert monitor.post("reviews") == (200, {"reviews": [], "receipt": None})
        monitor.post("predictions", served(range(3)))
        first = monitor.post("reviews")
        monitor.post("predictions", served(range(3, 600)))
        assert (ids(first), ids(monitor.post("reviews"))) == ([0, 1, 2], list(range(500)))
    with alone(tmp_path, model) as monitor:
        for _ in range(2):
            second = monitor.post("reviews", {"receipt": first[1]["receipt"]})
            assert ids(second) == list(range(3, 503))
        assert ids(monitor.post("reviews", {"receipt": second[1]["receipt"]})) == list(
            range(503, 600)
        )
        assert monitor.post("reviews", {"recipe": "x"})[0] == 400
    with alone(tmp_path, model) as monitor:
        assert ids(monitor.post("reviews")) == list(range(503, 600))


@pytest.mark.slow
def test_time_passes_with_no_request_and_a_restart_first_waits_for_retries(tmp_path, monkeypatch):
    settings = {"model": silent_for("300ms"), "label_horizon": "1s"}
    with alone(tmp_path, **settings) as monitor:
        monitor.post("predictions", served([1]))
        monitor.post("labels", {"id": "stray", "label": "A"})
        eventually(lambda: monitor.status()["expired_labels"] == 1, 20)
        assert monitor.counts("labels", "misses") == (1, 0)
        assert monitor.status()["held_labels"] == 0
    monkeypatch.setattr(from_http, "_RETRIES_SECONDS", 60)
    with alone(tmp_path, silent_for("1h")) as monitor:
        monitor.post("predictions", served([2]))
    with alone(tmp_path, silent_for("1ms")) as monitor:
        assert monitor.counts("labels") == (1,)
    monkeypatch.setattr(from_http, "_RETRIES_SECONDS", 0.1)
    with alone(tmp_path, silent_for("1ms")) as monitor:
        eventually(lambda: monitor.counts("labels") == (2,), 20)


def test_nothing_that_is_shown_speaks_of_kafka(tmp_path, capsys):
    with alone(tmp_path) as monitor:
        monitor.post("decide", served([1]))
        status(monitor.url)
        shown = capsys.readouterr().out + get(monitor.url) + get(f"{monitor.url}/metrics")
        assert "await a label" in shown and "\nconformal_behind 0" in shown
        assert not [word for word in ("Kafka", "broker", " lag ", "_lag", "topic") if word in shown]
        assert (monitor.status()["kafka"], monitor.status()["lag"]) == (None, None)


def test_inputs_map_only_files(tmp_path):
    inputs = [{"topic": "thresholds", "kind": "prediction", "fields": {"id": "value.request"}}]
    with alone(tmp_path, inputs=inputs) as monitor:
        assert monitor.post("decide", {"id": 1, "probs": PROBS})[0] == 200
    said = []
    check(config_with(inputs=inputs), 1, said.append)
    assert "valid" in said[0] and "maps only files" in said[-1]


@pytest.mark.parametrize(
    ("use", "says"),
    [
        (lambda: run(config_with(http={"host": "0.0.0.0"}), None), "needs `http.token`"),
        (lambda: check(config_with(http={"host": "0.0.0.0"}), 1, print), "needs `http.token`"),
        (lambda: relay(config_with(), None), "`relay` needs Kafka"),
        (lambda: Settings(config_with()), "`cluster` needs Kafka"),
        (lambda: config_with(schema_registry={"url": "http://127.0.0.1:1"}), "come as JSON"),
        (lambda: config_with(kafka="no"), "write `false`"),
    ],
)
def test_what_cannot_work_without_kafka_says_so(use, says):
    with pytest.raises(ConfigError, match=says):
        use()


def test_an_empty_heading_means_kafka_and_the_environment_can_turn_it_off(tmp_path, monkeypatch):
    (path := tmp_path / "monitor.yaml").write_text("kafka:\nmodels: {quiz: {task: classification}}")
    assert load_config(path).has_kafka
    monkeypatch.setenv("CONFORMAL_KAFKA", "false")
    assert not load_config(path).has_kafka
