"""Simulated logs for `replay`, whose truth is known, and a reader of the report that they give."""

import json
import re
from html import unescape

import numpy as np
from ruamel.yaml import YAML

from tests.support.data import write_rows
from tests.support.pages import figure, table_in, ticks_in, words
from tests.support.processes import cli_json

START = 1_767_225_600  # 2026-01-01 00:00 UTC.
MINUTE = 60
OTHER_CLASSES = [0.2, 0.5, 0.8, 1.1, 1.4]


def rows_of(scores, **shared):
    """One a minute. The true class has the score, so a threshold of t covers it if it is at most t."""
    return [
        {
            "id": f"r{n}",
            "ts": START + n * MINUTE,
            "scores": [s, *OTHER_CLASSES],
            "label": 0,
            **shared,
        }
        for n, s in enumerate(np.asarray(scores).tolist())
    ]


def two_files(rows, delays):
    """The predictions, and the labels in the order in which they came."""
    predictions = [{**row, "label": None} for row in rows]
    labels = [
        {"id": row["id"], "label": row["label"], "ts": row["ts"] + float(delay)}
        for row, delay in zip(rows, delays, strict=True)
    ]
    return predictions, sorted(labels, key=lambda label: label["ts"])


class Replayed:
    """Runs `replay --report` on one file of rows or two, for the model `quiz`."""

    def __init__(self, folder, *files, model=None, options=(), **settings):
        paths = [write_rows(folder / f"log-{at}.jsonl", rows) for at, rows in enumerate(files)]
        config, self.path = folder / "monitor.yaml", folder / "report.html"
        model = {"task": "classification", "score": "given", **(model or {})}
        model = {k: v for k, v in model.items() if v is not None or k == "label_batch"}
        config.write_text(json.dumps({"models": {"quiz": model}, **settings}))
        self.summary = cli_json(
            "replay", *paths, "--config", config, "--report", self.path, "--json", *options
        )
        self.html = self.path.read_text()

    def table(self, name):
        return table_in(self.html, name)

    @property
    def rules(self):
        """By rule and heading, as numbers."""
        return {
            row.pop("Rule"): {key: figure(cell) for key, cell in row.items()}
            for row in self.table("Rules")
        }

    @property
    def ticks(self):
        return ticks_in(self.html)

    @property
    def advice(self):
        return words(self.html.partition('<section id="advice">')[2])

    @property
    def advised_config(self):
        found = re.search(r"<pre><code>(.*?)</code></pre>", self.html, re.S)
        return YAML(typ="safe").load(unescape(found[1])) if found else {"models": {"quiz": {}}}

    @property
    def advised(self):
        return self.advised_config["models"]["quiz"]
