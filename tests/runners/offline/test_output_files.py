"""What `replay` does to the files that `--report` and `--trace` name."""

import json
import stat

import pytest

from tests.support.data import write_rows
from tests.support.processes import cli

pytestmark = pytest.mark.slow

ROWS = [{"id": number, "scores": {"A": number}, "label": "A"} for number in range(20)]


@pytest.fixture
def rows(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", ROWS)


@pytest.mark.parametrize("fault", ["no usable row", "No such file", "cannot write"])
def test_a_failing_replay_leaves_existing_files_as_they_were(rows, tmp_path, fault):
    report, trace, config = (tmp_path / name for name in ("report.html", "trace", "monitor.yaml"))
    config.write_text("models: {quiz: {task: classification, score: given}}")
    report.write_text("last week's report")
    trace.write_text("last week's trace")
    arguments = [rows, "--config", config, "--report", report, "--trace", trace]
    if fault == "no usable row":
        rows.write_text("nonsense\n")
    elif fault == "No such file":
        arguments.insert(1, tmp_path / "absent labels")
    else:
        arguments[-1] = tmp_path / "absent folder" / "trace"
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert fault in cli("replay", *arguments, status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_is_replaced_behind_its_link_and_keeps_its_mode(rows, tmp_path):
    trace, link = tmp_path / "trace", tmp_path / "latest"
    trace.write_text("old")
    trace.chmod(0o600)
    link.symlink_to(trace)
    cli("replay", rows, "--trace", link)
    assert len(trace.read_text().splitlines()) == len(ROWS)
    assert stat.S_IMODE(trace.stat().st_mode) == 0o600
    assert set(tmp_path.iterdir()) == {rows, trace, link}


def test_a_trace_can_go_to_a_pipe(rows):
    first_line = cli("replay", rows, "--trace", "/dev/stdout").stdout.splitlines()[0]
    assert json.loads(first_line)["id"] == "0"


def test_one_file_cannot_be_both(rows, tmp_path):
    both = tmp_path / "out"
    assert "same file" in cli("replay", rows, "--trace", both, "--report", both, status=2).stderr
