import numpy as np
import pytest

from tests.support.browser import chromium, resize
from tests.support.data import write_rows
from tests.support.processes import cli, eventually

HOSTILE = "<script>document.title='owned'</script><img src=x onerror=alert(1)>\"'"


@pytest.fixture
def browser():
    with chromium() as opened:
        yield opened


def text(browser):
    return browser.execute_script("return document.body.innerText")


def assert_sound(browser):
    assert HOSTILE in text(browser)
    assert browser.title != "owned"
    assert browser.execute_script("return document.images.length") == 0
    assert browser.execute_script(
        "return [...document.querySelectorAll('path')].some(p => p.getTotalLength() > 50)"
    )
    for width in (1280, 380):
        resize(browser, width)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.get_log("browser") == []


def decaying(count):
    scores = np.random.default_rng(0).random(count) * np.repeat([1, 1.5], count // 2)
    return [
        {"id": n, "group": HOSTILE if n % 2 else "plain", "scores": [s], "label": 0}
        for n, s in enumerate(scores.tolist())
    ]


def test_the_status_page_refreshes_itself_and_the_command_says_the_same(rig, browser):
    monitor = (
        rig.create()
        .monitor({"score": "given", "adapt": "frozen", "initial_threshold": 0.9})
        .start()
    )
    browser.get(monitor.url)
    eventually(lambda: "Waiting for the first labels" in text(browser))
    rows = decaying(3000)
    rig.send(rig.predictions, [*rows, {"id": "x", "model": HOSTILE}])
    rig.send(rig.labels, rows)
    monitor.reaches(labels=3000)
    eventually(lambda: "3,000 of 3,000" in text(browser))
    printed = cli("status", "--url", monitor.url).stdout
    for shown in (text(browser), printed):
        for words in (
            "The promise is broken in 1 stream.",
            "coverage decay",
            "unknown_model",
            HOSTILE,
        ):
            assert words in shown
    assert_sound(browser)
    assert "quiz: coverage decay alarm raised" in monitor.log()
    monitor.stop()
    eventually(lambda: "The monitor is not answering" in text(browser))
    assert "no monitor answers" in cli("status", "--config", monitor.config_file, status=1).stderr
    monitor.start()
    assert monitor.metric("conformal_alarm", kind="coverage", group="*") == 1


def test_the_report_compares_the_three_ways_and_loads_nothing(browser, tmp_path):
    rows = write_rows(
        tmp_path / "log.jsonl", [{**row, "served": {"threshold": 0.5}} for row in decaying(12_000)]
    )
    cli("replay", rows, "--label-delay", 20, "--report", tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    cells = browser.execute_script(
        "return [...document.querySelector('table').rows].map(r => r.innerText.split('\\t'))"
    )
    coverage = {name.strip(): float(value) for name, value, *_ in cells[1:]}
    assert coverage["as served"] < coverage["frozen"] < coverage["rolling"] < coverage["adaptive"]
    assert coverage["adaptive"] == pytest.approx(0.9, abs=0.01)
    for words in ("Coverage by group", "Coverage by size", "coverage decay"):
        assert words in text(browser)
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert_sound(browser)
