"""Lists what users can depend on, as lines of `owner: fact`.

To record a release, run this file from the root of that release's checkout:

    PYTHONPATH=. python PATH/TO/surface.py > PATH/TO/VERSION.txt

It looks from outside where it can. Help and errors do not give every default, so it also reads
three private names: `monitor.cli.app`, `monitor.config.Config` and `monitor.tasks.TASKS`.
"""

import dataclasses
import inspect
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import typing
import urllib.error
import urllib.request
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

import typer.main
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel, ValidationError

import monitor
import monitor.scores
from monitor.cli import app
from monitor.config import Config
from monitor.tasks import TASKS
from tests.support.data import write_rows
from tests.support.processes import COMMAND, cli_json, eventually, free_port, get, get_json

ROOT = Path(monitor.__file__).parents[1]
TOKEN = "surface"


def collect(folder):
    parts = (
        python_api(),
        command("conformal-monitor", typer.main.get_command(app)),
        config(),
        event_fields(folder),
        from_files(folder),
        from_a_running_monitor(folder),
        alerts(),
    )
    return {line for part in parts for line in part}


def breaks(released, today):
    """What has gone, and what something released now requires that it did not."""

    def demands(lines):
        return {line for line in lines if ": requires " in line}

    def owner(line):
        return line.partition(": ")[0]

    owners = set(map(owner, released))
    gone = released - demands(released) - today
    new = {line for line in demands(today) - released if owner(line) in owners}
    return sorted(f"gone: {line}" for line in gone) + sorted(f"new: {line}" for line in new)


def spelled(default):
    if isinstance(default, Enum):
        default = default.value
    if isinstance(default, float) and default.is_integer():
        default = int(default)
    return default.__name__ if callable(default) else json.dumps(default, default=str)


def python_api():
    for module in (monitor, monitor.scores):
        for name in module.__all__:
            owner, thing = f"python {module.__name__}.{name}", getattr(module, name)
            yield from members(owner, thing) if inspect.isclass(thing) else parameters(owner, thing)


def members(owner, cls):
    yield f"{owner}: is a class"
    if issubclass(cls, Exception):
        builtin = (base for base in cls.__mro__ if base.__module__ == "builtins")
        yield from (f"{owner}: is caught as {b.__name__}" for b in builtin if b is not object)
        return
    yield from parameters(owner, cls)
    fields = (
        [each.name for each in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    for name in {*dir(cls), *fields}:
        if name.startswith("_") and name not in ("__enter__", "__exit__"):
            continue
        if inspect.isfunction(member := getattr(cls, name, None)):
            yield from parameters(f"{owner}.{name}", member)
        else:
            yield f"{owner}: has attribute {name}"


def parameters(owner, function):
    yield f"{owner}: is {'async' if inspect.iscoroutinefunction(function) else 'callable'}"
    if owner.endswith("__"):  # Python calls these, not users.
        return
    given = (p for p in inspect.signature(function).parameters.values() if p.name != "self")
    for position, each in enumerate(given):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{owner}: takes {each.kind.description} arguments"
            continue
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{owner}: takes {each.name} at position {position}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{owner}: takes {each.name} by keyword"
        if each.default is each.empty:
            yield f"{owner}: requires {each.name}"
        else:
            yield f"{owner}: {each.name} defaults to {spelled(each.default)}"


def command(name, parsed):
    owner = f"command {name}"
    yield f"{owner}: exists"
    arguments = [each for each in parsed.params if each.param_type_name == "argument"]
    for each in parsed.params:
        if each in arguments:
            spelling = each.name.upper()
            yield f"{owner}: takes {spelling} at position {arguments.index(each)}"
        else:
            spelling, kind = each.opts[0], "switch" if each.is_flag else "option"
            yield from (f"{owner}: takes {kind} {o}" for o in (*each.opts, *each.secondary_opts))
        if each.required:
            yield f"{owner}: requires {spelling}"
        else:
            yield f"{owner}: {spelling} defaults to {spelled(each.default)}"
    for child, each in getattr(parsed, "commands", {}).items():
        yield from command(f"{name} {child}", each)


def config():
    yield from section("config", Config)
    for name, task in TASKS.items():
        yield from section(f"config task {name}", task)


def section(owner, shape):
    for name, field in shape.model_fields.items():
        key = field.alias or name
        yield f"{owner}: takes {key}"
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        if field.is_required():
            yield f"{owner}: requires {key}"
        elif not isinstance(default, BaseModel):
            yield f"{owner}: {key} defaults to {spelled(default)}"
        for part in parts_of(field.annotation):
            if typing.get_origin(part) is typing.Literal:
                yield from (f"{owner}: {key} may be {spelled(v)}" for v in typing.get_args(part))
            elif inspect.isclass(part) and issubclass(part, Enum):
                yield from (f"{owner}: {key} may be {spelled(value)}" for value in part)
            elif inspect.isclass(part) and issubclass(part, BaseModel) and key != "task":
                yield from section(f"{owner} {key}", part)


def parts_of(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from parts_of(argument)


def event_fields(folder):
    """Unknown fields are ignored, so a field shows itself only by a complaint."""
    for kind in ("prediction", "label"):
        mapped = {"topic": "log", "kind": kind, "fields": {"?": "value"}}
        try:
            Config.model_validate({"inputs": [mapped], "models": {"m": {"task": "interval"}}})
        except ValidationError as error:
            known = error.errors()[0]["msg"].partition("the keys are ")[2]
            yield from (f"event {kind}: has {name}" for name in known.split(", "))
    spoilt = {
        "served.threshold": {"served": {"threshold": []}},
        "served.token": {"served": {"threshold": 1, "token": []}},
        "samples[].score": {"samples": [{"score": []}]},
        "samples[].cluster": {"samples": [{"score": 1, "cluster": []}]},
    }
    (folder / "empty.json").write_text('{"schema": 1, "models": {}}')
    with monitor.Client(folder / "empty.json") as client:
        for path, fields in spoilt.items():
            try:
                client.decide({"id": 1, "samples": [{"score": 1}], **fields})
            except ValueError as error:
                if path in str(error).replace("[0]", "[]"):
                    yield f"event prediction: has {path}"


def keys(owner, value, path=""):
    if isinstance(value, list):
        for each in value:
            yield from keys(owner, each, f"{path}[]")
    elif isinstance(value, dict):
        for key, each in value.items():
            inner = f"{path}.{'MODEL' if path == 'models' else key}".lstrip(".")
            yield f"{owner}: has {inner}"
            yield from keys(owner, each, inner)


# Each model's settings, and the least that a row needs. Between them they reach every status but
# `pinned`.
_GIVEN = {"task": "classification", "score": "given"}
_SCORED = {"scores": [1], "label": 0}
_MODELS = {
    "probs": ({"task": "classification"}, {"probs": [1], "label": 0}),
    "logprobs": ({"task": "classification"}, {"logprobs": [0], "label": 0}),
    "answer": ({"task": "answer"}, {"confidence": 1, "correct": True}),
    "claims": ({"task": "claims"}, {"claims": [1], "correct": [True]}),
    "generation": ({"task": "generation"}, {"samples": [{"score": 1}], "correct": [False]}),
    "interval": ({"task": "interval"}, {"point": 1, "value": 1}),
    "young": ({**_GIVEN, "min_labels": 1000}, _SCORED),
    "tiny": ({**_GIVEN, "window": 5, "min_labels": 5}, _SCORED),
    "capped": ({**_GIVEN, "max_threshold": 0.5}, _SCORED),
    "grouped": ({**_GIVEN, "groups": True}, _SCORED),
}


def from_files(folder):
    models = {name: {"min_labels": 10, **settings} for name, (settings, _) in _MODELS.items()}
    rows = [
        {"id": f"{name}{number}", "model": name, **row}
        for name, (_, row) in _MODELS.items()
        for number in range(40)
    ]
    rows.append({"id": "rare", "model": "grouped", "group": "rare", **_SCORED})
    settings, trace = folder / "files.json", folder / "trace.jsonl"
    settings.write_text(json.dumps({"models": models, "label_horizon": "1d"}))
    both = write_rows(folder / "rows.jsonl", rows)
    yield from keys("calibrate --json", cli_json("calibrate", both, "-c", settings, "--json"))
    yield from keys("plan --json", cli_json("plan", "--json"))

    # A version that is left behind retires, and a second label revises the first.
    answers = ("label", "value", "correct")
    for time in (1_000_000, 2_000_000):
        rows.append({"id": time, "model": "young", "model_version": "2", "ts": time, **_SCORED})
    predictions = [{"ts": 1} | {k: v for k, v in row.items() if k not in answers} for row in rows]
    labels = [
        {"ts": 2} | {k: v for k, v in row.items() if k in ("id", "ts", *answers)} for row in rows
    ]
    labels.insert(1, {"id": "probs0", "ts": 2, "label": 1, "priority": 1})
    files = write_rows(folder / "p.jsonl", predictions), write_rows(folder / "l.jsonl", labels)
    summary = cli_json("replay", *files, "-c", settings, "--json", "--trace", trace)
    yield from keys("summary", summary)
    for line in trace.read_text().splitlines():
        yield from keys("trace", json.loads(line))
    for stream in summary["streams"]:
        yield f"threshold status: may be {stream['status']}"
        if stream["labels"]:
            yield f"events: may be as bare as {json.dumps(_MODELS[stream['model']][1])}"


@contextmanager
def running(folder, broker):
    """`run` on a stored state, since a gauge has no labels to show until it has a value."""
    fixture, port = ROOT / "tests/fixtures/format-1", free_port()
    shutil.copytree(fixture / "state-folder", folder / "state")
    settings = json.loads((fixture / "config.json").read_text())
    hopeless, row = _MODELS["generation"]  # Only an unreachable target shows `best_coverage`.
    rows = write_rows(folder / "hopeless.jsonl", ({"id": n, **row} for n in range(200)))
    settings["models"]["hopeless"] = {**hopeless, "calibration_file": rows.name}
    settings |= {
        "kafka": {"bootstrap_servers": broker},
        "http": {"host": "127.0.0.1", "port": port},
    }
    (folder / "run.json").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{port}"
    process = subprocess.Popen(
        [*COMMAND, "run", "--config", folder / "run.json"],
        env={**os.environ, "CONFORMAL_HTTP__TOKEN": TOKEN},
    )
    try:
        eventually(lambda: process.poll() is not None or get(f"{url}/v1/thresholds"))
        assert process.poll() is None, "`run` would not start"
        yield url
    finally:
        process.kill()
        process.wait()


def from_a_running_monitor(folder):
    with socket.socket() as held:  # Bound and not listening, so no broker can be there.
        held.bind(("127.0.0.1", 0))
        broker = f"127.0.0.1:{held.getsockname()[1]}"
        with running(folder, broker) as url:
            status = get_json(f"{url}/v1/status")
            yield from keys("/v1/status", status)
            yield from (f"threshold status: may be {each['status']}" for each in status["streams"])
            yield from keys("/v1/thresholds", get_json(f"{url}/v1/thresholds"))
            yield from metrics(get(f"{url}/metrics"))
            yield from routes(url)
            registry = CollectorRegistry()
            with (
                monitor.Client(url, registry=registry) as client,
                monitor.Reporter(broker, registry=registry),
            ):
                assert client.wait_ready(60)
                decision = client.decide({"id": 1, "model": "interval", "point": 1})
                yield from keys("Decision.event", json.loads(decision.event))
                yield from metrics(generate_latest(registry).decode())


def routes(url):
    """A server does not list its routes, so a new one must be added here to be recorded."""
    which = {"model": "grouped", "group": "large", "model_version": "v2"}
    bodies = dict.fromkeys(["/", "/healthz", "/metrics", "/v1/status", "/v1/thresholds"])
    bodies["/v1/pin"] = {**which, "threshold": 1, "reason": "a test", "seconds": 60}
    bodies["/v1/unpin"] = which
    for path, body in bodies.items():
        request = urllib.request.Request(
            url + path, body and json.dumps(body).encode(), {"authorization": f"Bearer {TOKEN}"}
        )
        owner = f"route {request.get_method()} {path}"
        try:
            with urllib.request.urlopen(request, timeout=20) as reply:
                yield f"{owner}: answers {reply.status} with {reply.headers.get_content_type()}"
                if "etag" in reply.headers:
                    yield f"{owner}: has an ETag"
                if body:
                    yield from (f"{owner}: takes {name}" for name in body)
                    yield from keys(owner, json.load(reply))
        except urllib.error.HTTPError as error:
            yield f"{owner}: answers {error.code}"


def metrics(text):
    for name, kind in re.findall(r"^# TYPE (conformal_\S+) (\S+)", text, re.MULTILINE):
        yield f"metric {name}: is a {kind}"
    for family in text_string_to_metric_families(text):
        for sample in family.samples if family.name.startswith("conformal_") else ():
            for label, value in sample.labels.items():
                yield f"metric {sample.name}: has label {label}"
                if label in ("reason", "kind", "to"):  # Refusal reasons and alarm kinds too.
                    yield f"metric {sample.name}: {label} may be {value}"


def alerts():
    rules = (ROOT / "deploy/prometheus/rules.yml").read_text()
    return (f"alert {name}: is shipped" for name in re.findall(r"- alert: (\w+)", rules))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("\n".join(sorted(collect(Path(scratch)))))
