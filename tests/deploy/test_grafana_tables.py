"""The dashboard's tables as Grafana's data library fills them, from a real Prometheus."""

import json
import os
from pathlib import Path

import pytest

from tests.alerts.shipped import PANELS, filled
from tests.deploy.shipped import COMPOSE, documents, output
from tests.support.prometheus import prometheus

TABLES = {panel["title"]: panel for panel in PANELS if panel["type"] == "table"}
MODELS = {
    "quiz": {"task": "classification", "segments": ["tier"]},
    "each": {"task": "classification", "by_class": True},
}


@pytest.fixture
def draw(tmp_path):
    """The library is of the Grafana that Compose runs."""
    (stack,) = documents(COMPOSE / "compose.yaml")
    version = stack["services"]["grafana"]["image"].rpartition(":")[2]
    packages = [f"@grafana/data@{version}", "jsdom@26.1.0", "react@18.3.1", "react-dom@18.3.1"]
    quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    output("npm", "install", "--prefix", tmp_path / "npm", *quiet, *packages)
    script = Path(__file__).with_name("grafana_tables.cjs")
    env = os.environ | {"NODE_PATH": str(tmp_path / "npm" / "node_modules")}

    def draw(tables):
        drawn = output("node", script, input=json.dumps(list(tables.values())), env=env)
        return dict(zip(tables, json.loads(drawn), strict=True))

    return draw


def send(rig, model):
    """Every name looks like a number. Those called 1.10 miss half, and those called 2000 never."""
    predictions, labels = [], []
    for number in range(1000):
        name, misses = "2000" if number % 2 else "1.10", number % 4 == 0
        shared = {"id": f"{model}-{number}", "model": model, "model_version": "3"}
        probs = {name: 0.2 if misses else 0.8, "other": 0.8 if misses else 0.2}
        parts = {"group": name, "segments": {"tier": name}}
        predictions.append({**shared, **parts, "probs": probs, "served": {"threshold": 0.5}})
        labels.append({**shared, "label": name})
    rig.send(rig.predictions, predictions)
    rig.send(rig.labels, labels)


@pytest.mark.deploy
def test_units_and_words_reach_the_values_and_leave_the_names_alone(draw, rig):
    monitor = rig.create().monitor(models=MODELS).start()
    for model in MODELS:
        send(rig, model)
    with prometheus(rig.folder, [monitor.url]) as server:
        monitor.until(lambda: server.value("sum(conformal_labels_total)") == 2000)
        tables = {}
        for title, panel in TABLES.items():
            query = filled(panel["targets"][0]["expr"], "each" if "classes" in title else "quiz")
            tables[title] = {"panel": panel, "result": server.query(query)}
    groups = tables["Worst groups"]
    for_every_column = {"fieldConfig": {"defaults": {"unit": "percentunit"}, "overrides": []}}
    drawn = draw(tables | {"control": groups | {"panel": groups["panel"] | for_every_column}})

    assert {row["model_version"] for row in drawn.pop("control")} == {"300%"}
    for title, rows in drawn.items():
        assert {row["model_version"] for row in rows} == {"3"}, title
        assert not {"Time", "Value", ""} & rows[0].keys(), title
    for title, name in {"groups": "group", "segments": "value", "classes": "class"}.items():
        # Each class's first labels are also counted as `__other__`.
        rows = [row for row in drawn[f"Worst {title}"] if row[name] != "__other__"]
        cells = [(row[name], row["coverage"]) for row in rows]
        assert cells == [("1.10", "50%"), ("2000", "100%")], title
    reasons = {(row["model"], row["reason"], row["verdict"]) for row in drawn["Reasons"]}
    assert ("quiz", "coverage_alarm", "Broken") in reasons
    alarms = [row for row in drawn["Raised alarms"] if row["kind"] == "coverage"]
    for name in ("group", "value", "class"):
        assert "1.10" in {row[name] for row in alarms}
