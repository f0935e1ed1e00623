"""What the vectors leave out: watching, `unrestricted`, the cache, and the monitor's agreement."""

import json

import msgspec
import numpy as np
import pytest

from monitor.core.models.document import build_document
from monitor.formats.events import Kind
from tests.support.core import NOW, Core
from tests.support.documents import document

ASKED = {"id": 1, "probs": {"A": 0.75, "B": 0.25}}


def by_class(threshold, classes, other):
    entry = {"model_version": "", "group": "*", "threshold": threshold}
    return document(entries=[{**entry, "classes": classes, "other_classes": other}])


def test_watching_reports_the_classes_that_would_have_been_served(client_of):
    watched = client_of(by_class(0.5, {"B": 0.75}, 0)).decide(ASKED, enforce=False)
    assert (watched.output, json.loads(watched.event)["served"]["classes"]) == (["A"], ["B"])


@pytest.mark.parametrize(
    ("pooled", "other", "unrestricted"),
    [("Infinity", 1, True), ("Infinity", 0.5, False), (1, 1, False)],
)
def test_by_class_unrestricted_needs_infinity_and_every_class(
    client_of, pooled, other, unrestricted
):
    assert client_of(by_class(pooled, {}, other)).decide(ASKED).unrestricted is unrestricted


def test_an_items_model_is_served_from_the_cache(client_of, clients, tmp_path):
    client_of(document(0.5, task={"task": "items"}), cache_file=tmp_path / "cache")
    assert list(json.loads((tmp_path / "cache").read_text())["models"]) == ["quiz"]
    restarted = clients(tmp_path / "absent", cache_file=tmp_path / "cache")
    assert restarted.decide({"id": 1, "items": [0.25, 0.75]}).output == [1]


@pytest.mark.parametrize(
    "model",
    [
        {"by_class": True, "score": "aps"},
        {"segments": ["language", "tier"]},
        {"segments": ["language", "tier"], "groups": True},
    ],
    ids=lambda model: "-".join(model),
)
def test_the_monitor_counts_the_misses_and_sizes_that_the_client_served(client_of, model):
    core, rng = Core({"min_labels": 30, **model}), np.random.default_rng(0)

    def request(number):
        probs = rng.dirichlet([2, 1, 0.3])
        segments = {"language": str(rng.choice(["de", "en", ""])), "tier": int(rng.integers(2))}
        asked = {
            "id": number,
            "probs": probs.tolist(),
            "group": "ab"[number % 2],
            "segments": segments,
        }
        return asked, int(rng.choice(3, p=probs))

    for asked, truth in map(request, range(400)):
        core.take(Kind.PREDICTION, asked)
        core.label(asked["id"], label=truth)
    client = client_of(msgspec.to_builtins(build_document(core.models["quiz"], 1, "test", NOW)))
    requests, before, missed, size = list(map(request, range(400, 800))), core.stream(), 0, 0
    for number, (asked, truth) in enumerate(requests):
        decision = client.decide(asked)
        missed, size = missed + (truth not in decision.output), size + len(decision.output)
        # Some events leave `served` out, so that the monitor's own look-up is compared too.
        core.take(Kind.PREDICTION, json.loads(decision.event) if number % 3 else asked)
    for asked, truth in requests:
        core.label(asked["id"], label=truth)
    after = core.stream()
    assert after["misses"] - before["misses"] == missed > 0
    assert 800 * after["mean_size"] - 400 * before["mean_size"] == pytest.approx(size)
