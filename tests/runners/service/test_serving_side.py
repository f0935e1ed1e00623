"""Client, reporter, relay and pins, against Apache Kafka."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from monitor import Client, Reporter
from tests.support.core import Core
from tests.support.documents import bundle, document
from tests.support.processes import cli, eventually, free_port, get

PREDICTION = {"id": 1, "probs": {"A": 0.7, "B": 0.3}}
WITH_TOKEN = {**os.environ, "CONFORMAL_HTTP__TOKEN": "open sesame"}


@pytest.mark.long
def test_a_pin_reaches_every_source_outlives_the_state_folder_and_is_lifted(rig):
    monitor = rig.create().monitor(thresholds_file="thresholds.json", env=WITH_TOKEN).start()
    relay = rig.monitor(folder="relay", command="relay", thresholds_file="relayed.json").start()
    sources = [
        monitor.url,
        monitor.folder / "thresholds.json",
        f"kafka://{rig.kafka.servers}/{rig.thresholds}",
        relay.url,
        relay.folder / "relayed.json",
    ]
    clients = [rig.enter_context(Client(source)) for source in sources]

    def all_serve(threshold, **fields):
        eventually(
            lambda: (
                {client.decide({**PREDICTION, **fields}).threshold for client in clients}
                == {threshold}
            )
        )

    cli("pin", "quiz", -0.25, "--reason", "<b>bad labels</b>", "--url", monitor.url, env=WITH_TOKEN)
    cli(
        "pin",
        "quiz",
        0.75,
        "--group",
        "law",
        "--reason",
        "audit",
        "--config",
        monitor.config_file,
        env=WITH_TOKEN,
    )
    all_serve(0.75, group="law")
    all_serve(-0.25, model_version="never seen")
    rig.send(rig.predictions, [PREDICTION])
    assert monitor.reaches(predictions=1)["status"] == "pinned"
    assert monitor.metric("conformal_threshold_status", status="pinned") == 1
    assert "&lt;b&gt;bad labels" in get(monitor.url)
    assert "bad labels" in cli("status", "--url", monitor.url).stdout

    for state_dir in ("state", "another state"):
        monitor.kill()
        monitor.config["state_dir"] = state_dir
        monitor.start().until(lambda: len(monitor.status()["pins"]) == 2)
    assert monitor.metric("conformal_foreign_documents_total") == 0
    cli("unpin", "quiz", "--url", monitor.url, env=WITH_TOKEN)
    assert (
        "no such pin" in cli("unpin", "quiz", "--url", monitor.url, env=WITH_TOKEN, status=1).stderr
    )
    all_serve(float("inf"))
    all_serve(0.75, group="law")
    cli(
        "pin",
        "quiz",
        0.5,
        "--group",
        "law",
        "--for",
        "1s",
        "--reason",
        "brief",
        "--url",
        monitor.url,
        env=WITH_TOKEN,
    )
    all_serve(float("inf"), group="law")
    assert "sesame" not in monitor.log() + get(monitor.url) + json.dumps(monitor.status())

    assert relay.metric("conformal_client_revision", model="quiz") > 1e12
    relay.stop()
    relay.config["kafka"]["bootstrap_servers"] = f"127.0.0.1:{free_port()}"
    assert relay.start().document()["model"] == "quiz"


def test_writes_need_the_token_and_are_off_without_one(rig):
    closed = rig.monitor(folder="closed", kafka={"thresholds_topic": None}).start()
    guarded = rig.monitor(env=WITH_TOKEN).start()
    pin = ("pin", "quiz", 0.5, "--reason", "why")
    assert "writes are off" in cli(*pin, "--url", closed.url, env=WITH_TOKEN, status=1).stderr
    assert "missing or wrong" in cli(*pin, "--url", guarded.url, status=1).stderr
    assert (
        "no model 'other'"
        in cli("pin", "other", *pin[2:], "--url", guarded.url, env=WITH_TOKEN, status=1).stderr
    )
    for body, code in [
        (b"{", 400),
        (b'{"model":"quiz","threshold":1,"reason":" "}', 400),
        (b" " * 20_000, 413),
    ]:
        request = urllib.request.Request(
            f"{guarded.url}/v1/pin", body, {"Authorization": "Bearer open sesame"}
        )
        with pytest.raises(urllib.error.HTTPError, match=str(code)):
            urllib.request.urlopen(request)
    assert guarded.status()["pins"] == closed.status()["pins"] == []


@pytest.mark.slow
def test_at_a_bound_the_status_says_so_and_debt_stops_growing():
    core = Core({"score": "given", "window": 100, "min_threshold": 1, "max_threshold": 5})
    for number in range(5000):
        core.score(number, 9)
    assert core.totals("threshold", "status") == (5, "bounded")
    for number in range(5000, 5200):
        core.score(number, 3)
    assert core.totals("threshold", "status") == (3, "ok")
    for number in range(5200, 5400):
        core.score(number, 0)
    assert core.totals("threshold", "status") == (1, "bounded")


def test_a_second_monitor_is_refused_on_one_folder_and_noticed_on_one_model(rig):
    first = rig.create().monitor().start()
    assert "another monitor is using" in cli("run", "--config", first.config_file, status=1).stderr
    first.until(lambda: rig.read(rig.thresholds))
    rig.monitor(folder="second", name="intruder").start()
    rig.send(rig.predictions, [PREDICTION])
    first.until(lambda: first.metric("conformal_foreign_documents_total", model="quiz") > 0)
    assert first.status()["other_writers"]["quiz"].startswith("intruder")
    assert "Another monitor" in get(first.url)


def test_the_topic_source_skips_old_and_bad_documents(rig):
    rig.create_topics({rig.thresholds: 1})
    rig.send(
        rig.thresholds,
        [*(document(0.5, revision) for revision in range(3000)), b"junk", None],
        key=b"quiz",
    )
    heard = []
    source = f"kafka://{rig.kafka.servers}/{rig.thresholds}"
    with Client(source, on_change=lambda _, revision: heard.append(revision)):
        assert eventually(lambda: heard) == [2999]


def test_the_reporter_flushes_on_exit_in_parent_and_child_and_sends_nothing_twice(rig, tmp_path):
    rig.create()
    (tmp_path / "thresholds.json").write_text(bundle(document()))
    script = f"""
import os
from monitor import Client
from monitor import Reporter
client = Client("thresholds.json")
reporter = Reporter({rig.kafka.servers!r}, predictions_topic={rig.predictions!r}, labels_topic={rig.labels!r})
reporter.label({{"id": "before", "label": "A"}})
assert reporter.flush(60)
child = os.fork()
if child:
    os.wait()
for number in range(500):
    assert reporter.decision(client.decide({{"id": f"{{child}}-{{number}}", "probs": [1]}}))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    ids = [json.loads(record.value)["id"] for record in rig.read(rig.predictions)]
    assert (len(ids), len(set(ids)), len(rig.read(rig.labels))) == (1000, 1000, 1)


def test_the_reporter_drops_and_counts_past_its_bound_and_sends_the_rest_when_it_can(rig):
    with Reporter(rig.kafka.servers, labels_topic=rig.labels, max_queued=10) as reporter:
        accepted = [reporter.label({"id": number, "label": "A"}) for number in range(25)]
        assert (accepted, reporter.dropped) == ([True] * 10 + [False] * 15, 15)
        with pytest.raises(ValueError, match="`id`"):
            reporter.label({"label": "A"})
        rig.create()
        assert reporter.flush(90)
        assert not reporter.label({"id": "huge", "label": "A", "note": "x" * 2_000_000})
        assert reporter.flush(90)
    assert (len(rig.read(rig.labels)), reporter.dropped) == (10, 16)


def test_check_says_what_would_be_refused_and_what_joins_and_changes_nothing(rig):
    config = rig.folder / "monitor.yaml"
    config.write_text(json.dumps(rig.config()))
    assert "does not exist" in cli("check", "--config", config, status=1).stderr
    rig.create(2, 1).send(
        rig.predictions, [*({**PREDICTION, "id": n} for n in range(10)), {"id": 99, "probs": [2]}]
    )
    rig.send(rig.labels, [{"id": "other", "label": "A"}])
    assert "no id is on both sides" in cli("check", "--config", config, status=1).stderr
    rig.send(rig.labels, [{"id": number, "label": "A"} for number in range(4)])
    said = cli("check", "--config", config).stdout
    assert "1 as invalid_prediction" in said
    assert "4 of 10 predictions joined a label by id; 1 labels found no prediction" in said
    with rig.admin() as admin:
        assert rig.thresholds not in admin.list_topics()
        assert rig.name not in [group["group_id"] for group in admin.list_groups()]
    assert list(rig.folder.iterdir()) == [config]
