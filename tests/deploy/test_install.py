"""An installed copy works away from the checkout, with only the extra that the README names."""

import json
import re
import sys

import pytest

from tests.deploy.shipped import ROOT, output, outside


def wheel(folder):
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built.as_uri()


def git_url(_):
    # Older releases of pip refuse a git URL that has no host.
    return ROOT.as_uri().replace("file://", "git+file://localhost", 1)


@pytest.mark.deploy
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo_and_a_replay(source, tmp_path):
    away = {"cwd": tmp_path, "env": outside()}
    programs = tmp_path / "venv" / "bin"
    output(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    pinned = ["--constraint", ROOT / "requirements.lock"]
    requirement = f"conformal-monitor[demo] @ {source(tmp_path)}"
    output(*pip, "install", "--no-compile", *pinned, requirement, **away)
    command = programs / "conformal-monitor"

    demo = output(command, "demo", "--seconds", 4, **away)
    assert re.search(r"^adaptive +\* +[1-9]", demo, re.MULTILINE), demo

    rows = output(programs / "python", ROOT / "examples" / "rows.py", "classification", **away)
    (tmp_path / "rows.jsonl").write_text(rows)
    summary = output(command, "replay", "rows.jsonl", "--json", "--report", "report.html", **away)
    assert json.loads(summary)["streams"][0]["labels"] == len(rows.splitlines())
    assert "<svg" in (tmp_path / "report.html").read_text()  # The templates were packaged.
