"""An installed copy works away from the checkout, with no more than the README names."""

import json
import os
import re
import sys

import pytest

from tests.deploy.shipped import ROOT, output, outside
from tests.test_docs import blocks


def wheel(folder):
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built.as_uri()


def git_url(_):
    # Older releases of pip refuse a git URL that has no host.
    return ROOT.as_uri().replace("file://", "git+file://localhost", 1)


def install(folder, requirement):
    """Returns the programs' folder of a new venv that holds it."""
    programs = folder / "venv" / "bin"
    output(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    pinned = ["--constraint", ROOT / "requirements.lock"]
    output(*pip, "install", "--no-compile", *pinned, requirement, cwd=folder, env=outside())
    return programs


@pytest.mark.slow
def test_a_wheel_with_no_extra_runs_the_readmes_replay(tmp_path):
    programs = install(tmp_path, wheel(tmp_path))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    away = {"cwd": tmp_path, "env": outside() | {"PATH": f"{programs}:{os.defpath}"}}
    readme = {tag: code for _, tag, code in blocks(ROOT / "README.md")}
    (tmp_path / "monitor.yaml").write_text(readme["monitor.yaml"])
    printed = output("bash", "-euo", "pipefail", "-c", readme["run"], **away)
    assert re.search(r"^quiz +\* +[1-9]", printed, re.MULTILINE), printed
    assert "<svg" in (tmp_path / "report.html").read_text()  # The templates were packaged.


@pytest.mark.deploy
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo_and_a_replay(source, tmp_path):
    away = {"cwd": tmp_path, "env": outside()}
    programs = install(tmp_path, f"conformal-monitor[demo] @ {source(tmp_path)}")
    command = programs / "conformal-monitor"

    demo = output(command, "demo", "--seconds", 4, **away)
    assert re.search(r"^adaptive +\* +[1-9]", demo, re.MULTILINE), demo

    rows = output(programs / "python", ROOT / "examples" / "rows.py", "classification", **away)
    (tmp_path / "rows.jsonl").write_text(rows)
    summary = output(command, "replay", "rows.jsonl", "--json", "--report", "report.html", **away)
    assert json.loads(summary)["streams"][0]["labels"] == len(rows.splitlines())
    assert "<svg" in (tmp_path / "report.html").read_text()  # The templates were packaged.
