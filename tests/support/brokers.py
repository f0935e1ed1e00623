"""Three Apache Kafka brokers on loopback, with replication 3, and a controller of their own."""

import base64
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.kafka import fetch_jars
from tests.support.processes import eventually, free_port

_CONTROLLER = 0
_JVM = [
    "-Xmx256m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]
_SETTINGS = {
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.retention.ms": -1,
}


class _Node:
    def __init__(self, folder, cluster, properties):
        folder.mkdir()
        self._java = ["java", *_JVM, "-cp", f"{fetch_jars()}/*"]
        self._cluster, self._log, self._file = cluster, folder / "log", folder / "properties"
        self._process = None
        properties = _SETTINGS | properties | {"log.dirs": folder / "data"}
        self._file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def format(self):
        arguments = ["format", f"--cluster-id={self._cluster}", "--config", self._file]
        command = [*self._java, "kafka.tools.StorageTool", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        if self._process is None or self._process.poll() is not None:
            with self._log.open("ab") as log:
                command = [*self._java, "kafka.Kafka", self._file]
                self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def stop(self):
        """It hands over its partitions first."""
        self._process.terminate()
        self._process.wait(120)

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()


class Brokers:
    """A `Rig` takes it in place of a `Kafka`. `nodes` holds the brokers, by id."""

    def __init__(self, folder):
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        addresses = [f"127.0.0.1:{free_port()}" for _ in range(4)]

        def node(number, role, listener):
            properties = {
                "node.id": number,
                "process.roles": role,
                "listeners": f"{listener}://{addresses[number]}",
                "controller.quorum.voters": f"{_CONTROLLER}@{addresses[_CONTROLLER]}",
            }
            return _Node(folder / f"node-{number}", cluster, properties)

        self.nodes = {number: node(number, "broker", "PLAINTEXT") for number in (1, 2, 3)}
        self.servers = ",".join(addresses[number] for number in self.nodes)
        self._all = [node(_CONTROLLER, "controller", "CONTROLLER"), *self.nodes.values()]
        self._admin = AdminClient({"bootstrap.servers": self.servers, "log_level": 0})

    def __enter__(self):
        with ThreadPoolExecutor() as pool:
            list(pool.map(_Node.format, self._all))
        return self

    def __exit__(self, *_):
        for node in self._all:
            node.kill()

    def start(self):
        """Start whichever are down, and wait until every replica has caught up."""
        for node in self._all:
            node.start()
        eventually(self._is_whole, 300)

    def create(self, topic, replicas):
        """`replicas` lists each partition's brokers, its leader first."""
        new = NewTopic(topic, len(replicas), replica_assignment=replicas)
        self._admin.create_topics([new])[topic].result()
        eventually(lambda: self.leaders(topic))

    def leaders(self, topic):
        """By partition. It is -1 where there is none."""
        return {number: each.leader for number, each in self._partitions(topic).items()}

    def replication(self, topic):
        return {len(each.replicas) for each in self._partitions(topic).values()}

    def _partitions(self, topic):
        return eventually(self._metadata).topics[topic].partitions

    def _metadata(self):
        try:
            return self._admin.list_topics(timeout=5)
        except KafkaException:
            return None

    def _is_whole(self):
        if (metadata := self._metadata()) is None or metadata.brokers.keys() != self.nodes.keys():
            return False
        partitions = (
            each for topic in metadata.topics.values() for each in topic.partitions.values()
        )
        return all(each.leader >= 0 and set(each.isrs) == set(each.replicas) for each in partitions)
