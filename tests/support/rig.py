"""A monitor process on topics of its own, driven from outside as a user would."""

import json
import subprocess
import uuid
from contextlib import ExitStack
from functools import cached_property

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import COMMAND, eventually, free_port, get, get_json


class Monitor:
    def __init__(self, folder, config, command="run", env=None):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.config = {"http": {"port": free_port()}, **config}
        self.url = f"http://127.0.0.1:{self.config['http']['port']}"
        self.config_file = folder / "monitor.yaml"
        self.process = None
        self._command, self._env = command, env

    def launch(self):
        self.config_file.write_text(json.dumps(self.config))
        with (self.folder / "log").open("ab") as log:
            command = [*COMMAND, *self._command.split(), "--config", self.config_file]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._env)
        return self

    def start(self):
        self.launch()
        self.until(lambda: get(f"{self.url}/healthz"))
        return self

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def until(self, condition, seconds=90):
        def alive_and_true():
            assert self.process.poll() is None, "the monitor exited"
            return condition()

        try:
            return eventually(alive_and_true, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()}") from None

    def log(self):
        return (self.folder / "log").read_text()

    def status(self):
        return get_json(f"{self.url}/v1/status")

    def stream(self, group="*", **named):
        wanted = {"group": group, **named}.items()
        return [stream for stream in self.status()["streams"] if wanted <= stream.items()][0]  # noqa: RUF015

    def reaches(self, **totals):
        self.until(lambda: all(self.stream()[name] >= count for name, count in totals.items()))
        return self.stream()

    def document(self, model="quiz"):
        bundle = get_json(f"{self.url}/v1/thresholds")
        return bundle["models"][model]

    def metric(self, name, **labels):
        """The sum of the matching samples, or None if there are none."""
        families = text_string_to_metric_families(get(f"{self.url}/metrics"))
        samples = (sample for family in families for sample in family.samples)
        values = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None


class Rig(ExitStack):
    def __init__(self, kafka, folder):
        super().__init__()
        self.kafka, self.folder = kafka, folder
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.predictions, self.labels = f"{self.name}-predictions", f"{self.name}-labels"
        self.thresholds, self.rejects = f"{self.name}-thresholds", f"{self.name}-rejects"

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.kafka.servers)

    def new_producer(self, **settings):
        producer = KafkaProducer(bootstrap_servers=self.kafka.servers, linger_ms=5, **settings)
        self.callback(producer.close, timeout=2)
        return producer

    @cached_property
    def producer(self):
        return self.new_producer()

    def create(self, predictions=1, labels=1):
        self.create_topics({self.predictions: predictions, self.labels: labels})
        return self

    def create_topics(self, partitions):
        with self.admin() as admin:
            topics = {topic: {"num_partitions": count} for topic, count in partitions.items()}
            admin.create_topics(topics, wait_for_metadata=True)

    def send(self, topic, events, producer=None, **options):
        encoded = (
            json.dumps(event).encode() if isinstance(event, dict) else event for event in events
        )
        futures = [(producer or self.producer).send(topic, value, **options) for value in encoded]
        for future in futures:
            future.get(90)

    def read(self, topic):
        with KafkaConsumer(
            bootstrap_servers=self.kafka.servers, isolation_level="read_committed"
        ) as consumer:
            partitions = [
                TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)
            ]
            records = []
            if partitions:
                consumer.assign(partitions)
                consumer.seek_to_beginning()
                ends = consumer.end_offsets(partitions)
                while any(consumer.position(partition) < end for partition, end in ends.items()):
                    records += [record for run in consumer.poll(200).values() for record in run]
            return records

    def config(self, model=None, kafka=None, **settings):
        return {
            "name": self.name,
            "kafka": {
                "bootstrap_servers": self.kafka.servers,
                "predictions_topic": self.predictions,
                "labels_topic": self.labels,
                "thresholds_topic": self.thresholds,
                **(kafka or {}),
            },
            "models": {"quiz": {"task": "classification", **(model or {})}},
            **settings,
        }

    def monitor(self, model=None, folder="monitor", command="run", env=None, **settings):
        monitor = Monitor(self.folder / folder, self.config(model, **settings), command, env)
        self.callback(monitor.kill)
        return monitor
