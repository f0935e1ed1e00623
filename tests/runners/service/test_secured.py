"""Apache Kafka with TLS, mutual TLS, SCRAM and ACLs."""

import json
import os
import subprocess

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from monitor import Client, Reporter
from tests.support.cluster import Cluster
from tests.support.kafka import Kafka
from tests.support.processes import cli, eventually, free_port, get
from tests.support.rig import Rig

pytestmark = pytest.mark.long

PASSWORD = "1e5"  # It must not be read as a number on its way from the environment.
WRONG = "hunter2-wrong"


def certificate(folder, name):
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "2",
        "-subj",
        f"/CN={name}",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        f"{name}.key",
        "-out",
        f"{name}.crt",
    ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    for name in ("broker", "client"):
        certificate(folder, name)
    (folder / "broker.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    )
    (folder / "password").write_text(f"{PASSWORD}\n")
    servers = {name: f"127.0.0.1:{free_port()}" for name in ("TLS", "MUTUAL", "SCRAM")}
    settings = {
        "listeners": ",".join(f"{name}://{address}" for name, address in servers.items()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "TLS:SSL,MUTUAL:SSL,SCRAM:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "client.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.scram.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security."
        "scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client;User:monitor",
    }
    users = [
        f"--add-scram=SCRAM-SHA-512=[name={name},password={PASSWORD}]"
        for name in ("monitor", "reader")
    ]
    trust = {"ssl_cafile": str(folder / "broker.crt")}
    with Kafka(folder, settings=settings, format_arguments=users) as broker:
        broker.ways = {
            "TLS": {**trust, "security_protocol": "SSL"},
            "MUTUAL": {
                **trust,
                "security_protocol": "SSL",
                "ssl_certfile": str(folder / "client.crt"),
                "ssl_keyfile": str(folder / "client.key"),
            },
            "SCRAM": {
                **trust,
                "security_protocol": "SASL_SSL",
                "sasl_mechanism": "SCRAM-SHA-512",
                "sasl_plain_username": "monitor",
                "sasl_plain_password_file": str(folder / "password"),
            },
        }
        broker.listeners = servers
        yield broker


@pytest.fixture
def rig(secured, tmp_path):
    with Rig(secured, tmp_path) as made:
        yield made.create()


def kafka_config(rig, way, **changes):
    client = {
        key: value for key, value in (rig.kafka.ways[way] | changes).items() if value is not None
    }
    return {"bootstrap_servers": rig.kafka.listeners[way], "client": client}


@pytest.mark.parametrize("way", ["TLS", "MUTUAL", "SCRAM"])
def test_service_relay_client_and_reporter_all_connect(rig, way):
    kafka = kafka_config(rig, way)
    monitor = rig.monitor({"initial_threshold": 0.5}, kafka=kafka).start()
    relay = rig.monitor(folder="relay", command="relay", kafka=kafka).start()
    servers, settings = kafka["bootstrap_servers"], kafka["client"]
    with Client(f"kafka://{servers}/{rig.thresholds}", kafka=settings) as client:
        assert client.wait_ready(90)
        with Reporter(
            servers, predictions_topic=rig.predictions, labels_topic=rig.labels, kafka=settings
        ) as reporter:
            reporter.decision(client.decide({"id": 1, "probs": [0.9, 0.1]}))
            reporter.label({"id": 1, "label": 1})
            assert monitor.reaches(labels=1)["misses"] == 1
    assert eventually(relay.document)["default_threshold"] == 0.5


@pytest.mark.parametrize("way", ["MUTUAL", "SCRAM"])
def test_a_cluster_worker_connects(rig, way):
    cluster = Cluster(rig, kafka=kafka_config(rig, way)).add()
    rig.send(rig.predictions, [{"id": 1, "probs": [0.9, 0.1]}])
    cluster.reaches({("quiz", "*", "predictions"): 1, "unlabelled": 1})
    assert PASSWORD not in cluster.owner().log().replace(rig.name, "")


def test_a_password_comes_from_the_environment_and_a_wrong_one_is_named_but_never_shown(rig):
    def with_password(password):
        return {**os.environ, "CONFORMAL_KAFKA__CLIENT__SASL_PLAIN_PASSWORD": password}

    monitor = rig.monitor(
        kafka=kafka_config(rig, "SCRAM", sasl_plain_password_file=None), env=with_password(WRONG)
    ).start()
    monitor.until(lambda: "refused the user name or password" in get(monitor.url))
    refused = cli("check", "--config", monitor.config_file, env=with_password(WRONG), status=1)
    assert "refused the user name or password" in refused.stderr
    assert WRONG not in refused.stderr + monitor.log() + get(monitor.url) + json.dumps(
        monitor.status()
    )
    assert (
        "Kafka answers"
        in cli("check", "--config", monitor.config_file, env=with_password(PASSWORD)).stdout
    )


def test_a_trial_runs_on_an_account_that_may_only_read_the_topics(rig):
    def send(numbers, **options):
        rig.send(rig.predictions, [{"id": n, "probs": [0.9, 0.1]} for n in numbers], **options)
        rig.send(rig.labels, [{"id": n, "label": 0} for n in numbers], **options)

    reading = ("User:reader", "*", ACLOperation.READ, ACLPermissionType.ALLOW)
    with rig.admin() as admin:
        topics = (rig.predictions, rig.labels)
        acls = [ACL(*reading, ResourcePattern(ResourceType.TOPIC, topic)) for topic in topics]
        assert not admin.create_acls(acls)["failed"]
    send(range(100, 105), timestamp_ms=1_000_000_000_000)
    send(range(10))
    trial = {"thresholds_topic": None, "start": "2020-01-01T00:00:00Z"}
    kafka = kafka_config(rig, "SCRAM", sasl_plain_username="reader") | trial
    monitor = rig.monitor({"shadow": True}, kafka=kafka).start()
    assert monitor.reaches(labels=10)["predictions"] == 10
    assert "15 of 15 predictions joined" in cli("check", "--config", monitor.config_file).stdout
    monitor.until(lambda: "only outside lag tools are affected" in monitor.log())
    assert "GroupAuthorizationFailedError" in monitor.log()
    send(range(10, 20))
    monitor.reaches(labels=20)
    monitor.stop()
    send(range(20, 30))
    assert monitor.start().reaches(labels=30)["predictions"] == 30
    assert monitor.status()["duplicate_predictions"] == 0
    with rig.admin() as admin:
        assert rig.thresholds not in admin.list_topics()
        assert rig.name not in [group["group_id"] for group in admin.list_groups()]


@pytest.mark.parametrize(
    ("way", "changes", "status", "cause"),
    [
        ("TLS", {"ssl_cafile": None}, 1, "CERTIFICATE_VERIFY_FAILED"),
        ("TLS", {"ssl_cafile": "absent.pem"}, 2, "there is no file"),
        ("SCRAM", {"sasl_plain_username": "reader"}, 1, "lacks these ACLs: Read on the topic"),
        ("SCRAM", {"sasl_plain_password_file": None}, 2, "needs `sasl_plain_username` and"),
    ],
)
def test_a_broken_setting_names_its_cause(rig, way, changes, status, cause):
    (rig.folder / "monitor.yaml").write_text(
        json.dumps(rig.config(kafka=kafka_config(rig, way, **changes)))
    )
    assert cause in cli("check", "--config", rig.folder / "monitor.yaml", status=status).stderr


@pytest.mark.parametrize(
    "line",
    [
        f"sasl_plain_password: {WRONG}: x",
        f"sasl_plain_password: *{WRONG}",
        f"sasl_plain_pasword: {WRONG}",
    ],
)
def test_a_config_error_does_not_quote_a_secret(tmp_path, line):
    (tmp_path / "monitor.yaml").write_text(
        f"models: {{quiz: {{task: classification}}}}\nkafka:\n  client:\n    {line}\n"
    )
    assert WRONG not in cli("check", "--config", tmp_path / "monitor.yaml", status=2).stderr
