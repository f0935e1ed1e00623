"""The client of 0.1.0, taken from the repository's history, against today's monitor."""

import json
import os
import subprocess
import sys
from pathlib import Path

from monitor import Client
from tests.support.processes import cli
from tests.support.released import importing_from

HERE = Path(__file__).parent
WITH_TOKEN = {**os.environ, "CONFORMAL_HTTP__TOKEN": "open sesame"}
ROLLING = {"adapt": "rolling", "window": 99, "min_labels": 30}
MODELS = {
    "classes": {"task": "classification", "score": "given", "by_class": True, **ROLLING},
    "segments": {"task": "classification", "score": "given", "segments": ["language"], **ROLLING},
    "items": {"task": "items", **ROLLING},
}
PROBE = {"id": "probe", "scores": {"A": 1, "B": 500}, "segments": {"language": "de"}}


def start_clients(rig, released, sources):
    process = subprocess.Popen(
        [sys.executable, HERE / "released_client.py", *sources],
        env=importing_from(released),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    rig.enter_context(process)
    rig.callback(process.kill)
    assert Path(json.loads(process.stdout.readline())).is_relative_to(released)

    def decide(prediction):
        print(json.dumps(prediction), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return decide


def send_scores(rig, start):
    """A window of scores from `start` + 1 up, whose threshold is `start` + 90."""
    predictions, labels = [], []
    for n in range(start + 1, start + 100):
        fields = {**PROBE, "scores": {"A": n, "B": n}, "items": {"A": 1 - n}}
        predictions += [{**fields, "id": n, "model": model} for model in MODELS]
        labels.append({"id": n, "label": "AB"[n % 2], "relevant": ["A"]})
    rig.send(rig.predictions, predictions)
    rig.send(rig.labels, labels)


def test_it_keeps_reloading_and_serves_the_pooled_threshold_from_every_source(released, rig):
    monitor = rig.create().monitor(models=MODELS, thresholds_file="bundle.json", env=WITH_TOKEN)
    monitor.start()
    topic = f"kafka://{rig.kafka.servers}/{rig.thresholds}"
    sources = [monitor.url, str(monitor.folder / "bundle.json"), topic]
    decide = start_clients(rig, released, sources)
    todays = [rig.enter_context(Client(source)) for source in sources]
    for pin in (("classes", "--class", "B"), ("segments", "--segment", "language=de")):
        cli("pin", pin[0], 999, *pin[1:], "--reason", "test", "--url", monitor.url, env=WITH_TOKEN)

    def released_serve(pooled):
        served = [each[:3] for model in ("classes", "segments") for each in ask(model)]
        return served == [[pooled, ["A"], False]] * 6

    def todays_serve(pooled):
        asked = [{**PROBE, "items": {"A": 0, "B": -499}, "model": model} for model in MODELS]
        served = [(d.threshold, d.output) for c in todays for d in map(c.decide, asked)]
        return served == [(pooled, ["A", "B"]), (999, ["A", "B"]), (pooled, ["A"])] * 3

    def ask(model):
        return decide({**PROBE, "model": model})

    for start in (0, 100):
        send_scores(rig, start)
        monitor.until(lambda start=start: released_serve(start + 90) and todays_serve(start + 90))

    # The monitor judges what the released client served, which left out the pinned class.
    before = {model: monitor.stream(model=model) for model in ("classes", "segments")}
    rig.send(rig.predictions, [ask(model)[0][3].encode() for model in before])
    rig.send(rig.labels, [{"id": "probe", "label": "B"}])
    for model, stream in before.items():
        monitor.until(lambda model=model: monitor.stream(model=model)["labels"] == 199)
        assert monitor.stream(model=model)["misses"] == stream["misses"] + 1
    assert monitor.status()["rejected"] == {}
