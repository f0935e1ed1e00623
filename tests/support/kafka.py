"""Apache Kafka from Apache's own jars: one node on loopback. `make broker` runs this file."""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from tests.support.processes import eventually, free_port

_POM = Path(__file__).with_name("pom.xml")
_JVM = [
    "-Xmx768m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


def fetch_jars():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "conformal-monitor"
    jars = cache / f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as draft:
            shutil.copy(_POM, draft)
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", *goal], cwd=draft, check=True)
            if not jars.exists():
                Path(draft, "jars").rename(jars)
    return jars


class Kafka:
    def __init__(self, folder, port=None, settings=None, format_arguments=(), classes=None):
        self.port = port or free_port()
        self.servers = f"127.0.0.1:{self.port}"
        self._java = [
            "java",
            *_JVM,
            "-cp",
            f"{fetch_jars()}/*" + (f":{classes}" if classes else ""),
        ]
        self.data = folder / "data"
        self._log = folder / "kafka.log"
        self._properties = folder / "kafka.properties"
        self._process = None
        controller = f"127.0.0.1:{free_port()}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "log.dirs": self.data,
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            # Tests write records dated long ago, and next year, which Kafka 4 refuses by default.
            "log.retention.ms": -1,
            "log.message.timestamp.after.max.ms": 2**62,
            **(settings or {}),
        }
        listeners = [
            f"PLAINTEXT://{self.servers}",
            f"CONTROLLER://{controller}",
            properties.get("listeners"),
        ]
        properties["listeners"] = ",".join(filter(None, listeners))
        self._properties.write_text(
            "".join(f"{key}={value}\n" for key, value in properties.items())
        )
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = [
            "format",
            f"--cluster-id={cluster}",
            "--config",
            self._properties,
            *format_arguments,
        ]
        subprocess.run(
            [*self._java, "kafka.tools.StorageTool", *formatting],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        if self._process is None:
            with self._log.open("ab") as log:
                command = [*self._java, "kafka.Kafka", self._properties]
                self._process = subprocess.Popen(command, stdout=log, stderr=log)
            eventually(self._answers)

    def stop(self):
        if self._process is not None:
            self._process.terminate()
            try:
                self._process.wait(30)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._process = None

    def wait(self):
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()
        socket.create_connection(("127.0.0.1", self.port), timeout=1).close()
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=19092)
    parser.add_argument("--fetch", action="store_true", help="only download the jars")
    arguments = parser.parse_args()
    if arguments.fetch:
        fetch_jars()
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    settings = {"auto.create.topics.enable": "true"}
    with (
        tempfile.TemporaryDirectory() as folder,
        Kafka(Path(folder), arguments.port, settings) as kafka,
    ):
        print(
            f"Apache Kafka is at {kafka.servers}. Ctrl-C stops it, and deletes its data.",
            flush=True,
        )
        kafka.wait()


if __name__ == "__main__":
    main()
