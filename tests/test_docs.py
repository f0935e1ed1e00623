"""Runs the docs' examples, and checks their links and lists against the product.

A block tagged with a file name is saved under it. `sh run` and `python` blocks are run, in order.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.adapters.config_file import load_config
from monitor.formats.errors import Reason
from monitor.formats.events import Kind
from monitor.reporting.verdict import REASONS
from tests.support.core import Core, config_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+) ?(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE)


def tagged(name, tag):
    (code,) = (code for _, its_tag, code in blocks(ROOT / "docs" / name) if its_tag == tag)
    return code


def is_run(language, tag):
    return (language, tag) in (("sh", "run"), ("python", ""))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(is_run(*b[:2]) for b in blocks(p))], ids=lambda p: p.stem
)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = ""
    for language, tag, code in blocks(page):
        if "." in tag:
            (tmp_path / tag).write_text(code)
        elif (language, tag) == ("sh", "run"):
            subprocess.run(
                ["bash", "-euo", "pipefail", "-c", code], cwd=tmp_path, env=environment, check=True
            )
        elif is_run(language, tag):
            script += code
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_source_file_that_is_named_exists(page):
    for path in re.findall(
        r"[` ]((?:monitor|tests|core|adapters|runners)/[\w/.]*)`", page.read_text()
    ):
        assert (ROOT / path).exists() or (ROOT / "monitor" / path).exists(), path


def test_the_documented_defaults_are_the_defaults(tmp_path):
    (tmp_path / "monitor.yaml").write_text(tagged("configuration.md", "defaults"))
    documented, actual = (
        load_config(tmp_path / "monitor.yaml"),
        config_of(state_dir=tmp_path / "state"),
    )
    assert documented.model_dump() == actual.model_dump()
    sections = (documented.kafka, documented.http, documented.cluster, documented.models["quiz"])
    for section in (documented, *sections):
        assert section.model_fields_set == set(type(section).model_fields)


def test_the_documented_events_join():
    core = Core()
    for kind in Kind:
        core.take(kind, json.loads(tagged("events.md", kind.value)))
    assert core.totals("labels", "misses") == (1, 0)


def test_the_documented_review_corrects_the_judge():
    core = Core()
    core.take(Kind.PREDICTION, json.loads(tagged("events.md", "prediction")))
    for line in tagged("labels.md", "corrected").splitlines():
        core.take(Kind.LABEL, json.loads(line))
    assert core.totals("labels", "misses", "revised_labels") == (1, 1, 1)


@pytest.mark.parametrize(
    ("tag", "key", "seconds"),
    [
        ("wait", "label_wait", 5 * 3600),
        ("silence", "assume_correct_after", 3600),
        ("batches", "label_batch", 600),
    ],
)
def test_the_documented_label_settings_load(tmp_path, tag, key, seconds):
    (tmp_path / "monitor.yaml").write_text(tagged("labels.md", tag))
    assert getattr(load_config(tmp_path / "monitor.yaml").models["quiz"], key) == seconds


def test_every_reason_is_documented():
    page = (ROOT / "docs" / "events.md").read_text()
    assert [reason for reason in Reason if f"`{reason.value}`" not in page] == []


def test_every_reason_of_a_verdict_is_documented_under_its_verdict():
    rows = re.findall(
        r"^\| `(\w+)` \| `(\w+)` \|", (ROOT / "docs" / "verdicts.md").read_text(), re.MULTILINE
    )
    assert rows == [(verdict.value, code) for code, verdict in REASONS.items()]
