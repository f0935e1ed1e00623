import json
from unittest.mock import ANY

import numpy as np
import pytest

from monitor.formats.events import Kind
from tests.support.core import Core
from tests.support.documents import bundle, document
from tests.support.processes import eventually

PREDICTION = {"id": "r-17", "probs": {"A": 0.4, "B": 0.3, "C": 0.2, "D": 0.1}}


def test_the_event_is_the_prediction_with_what_was_served(client_of):
    entry = {
        "model_version": "",
        "group": "*",
        "threshold": 0.75,
        "token": "opaque",
        "status": "new",
        "more": 1,
    }
    decision = client_of(document(revision=7, entries=[entry], unknown=True)).decide(
        {**PREDICTION, "trace": "t"}
    )
    assert (decision.output, decision.revision, decision.stale, decision.unrestricted) == (
        ["A", "B"],
        7,
        False,
        False,
    )
    assert json.loads(decision.event) == {
        **PREDICTION,
        "ts": ANY,
        "model": "quiz",
        "trace": "t",
        "served": {"threshold": 0.75, "token": "opaque"},
    }


def test_look_up_goes_from_the_group_to_the_pool_to_the_default(client_of):
    entries = [
        {"model_version": "v3", "group": group, "threshold": t}
        for group, t in (("*", 0.2), ("law", 0.1))
    ]
    client = client_of(document(0.3, entries=entries))
    asked = [("v3", "law"), ("v3", "art"), ("v4", "law")]
    assert [
        client.decide({**PREDICTION, "model_version": v, "group": g}).threshold for v, g in asked
    ] == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"never_empty": True},
        {"score": "aps"},
        {"score": "raps"},
        {"score": "aps", "randomize": False},
    ],
)
def test_client_and_monitor_agree_on_float32_and_on_certainty(client_of, options):
    client, core = (
        client_of(document(0.3, task={"task": "classification", **options})),
        Core(options),
    )
    rows = [
        np.array([1, 0, 0], np.float32),
        *np.random.default_rng(0).dirichlet([1, 1, 1], 300).astype(np.float32),
    ]
    decisions = [
        client.decide({"id": np.int64(number), "probs": probs}) for number, probs in enumerate(rows)
    ]
    for number, decision in enumerate(decisions):
        core.take(Kind.PREDICTION, json.loads(decision.event))
        core.label(number, label=0)
    assert core.totals("misses", "mean_size") == (
        sum(0 not in decision.output for decision in decisions),
        sum(len(decision.output) for decision in decisions) / len(rows),
    )


def test_a_logprob_of_minus_infinity_is_sent_as_strict_json(client_of):
    decision = client_of(document()).decide({"id": 1, "logprobs": {0: 0.0, 1: -np.inf}})
    assert json.loads(decision.event)["logprobs"] == {"0": 0, "1": "-Infinity"}


def test_a_bad_prediction_is_the_callers_error(client_of):
    with pytest.raises(ValueError, match="probs"):
        client_of(document()).decide({"id": 1, "probs": {"A": float("nan")}})


def test_a_changed_file_is_reloaded(client_of, tmp_path):
    client = client_of(document(0.5))
    (tmp_path / "thresholds.json").write_text(bundle(document(0.6, revision=2)))
    eventually(lambda: client.decide(PREDICTION).threshold == 0.6)


def test_generate_stops_when_the_rule_says_except_for_the_audit_share(client_of):
    task = {"task": "generation", "max_similarity": 0.5, "audit_share": 0.2, "max_samples": 6}
    client, audited = client_of(document(1, task=task)), 0
    for number in range(1000):
        texts = iter("aabcde")
        decision = client.generate(
            {"id": number},
            lambda texts=texts: {"score": 0.5, "text": next(texts)},
            lambda a, b: a["text"] == b["text"],
        )
        event = json.loads(decision.event)
        assert [decision.samples[at]["text"] for at in decision.output] == ["a", "b"]
        assert event["samples"] == [{"score": 0.5}] * (6 if event["audit"] else 3)
        assert client.decide(event).output == decision.output
        audited += event["audit"]
    assert audited == pytest.approx(200, abs=4.5 * (1000 * 0.2 * 0.8) ** 0.5)
