"""`decide(..., enforce=False)`."""

import json
from unittest.mock import ANY

import pytest

from monitor.tasks import TASKS
from tests.support.documents import document

PROBS = {"probs": {"A": 0.3, "B": 0.6, "C": 0.1}}
CASES = [
    ({"task": "classification"}, PROBS, 0.8, ["B"]),
    ({"task": "classification"}, PROBS, 0.1, ["B"]),
    ({"task": "classification"}, {"logprobs": [-2, -0.5, -3]}, 0.9, [1]),
    ({"task": "classification", "score": "aps"}, PROBS, 1.0, ["B"]),
    ({"task": "classification", "score": "given"}, {"scores": {"A": 5, "B": 2}}, 9, ["B"]),
    ({"task": "answer"}, {"confidence": 0.2}, 0.5, True),
    ({"task": "claims"}, {"claims": [0.2, 0.9, 0.1]}, 0.5, [0, 1, 2]),
    ({"task": "generation"}, {"samples": [{"score": 0.9}] * 3}, 0.5, [0, 1, 2]),
    ({"task": "interval"}, {"point": 10, "scale": 2}, 1.5, [10, 10]),
    ({"task": "interval"}, {"lower": 8, "upper": 11}, 1.5, [8, 11]),
    ({"task": "items"}, {"items": {"a": 0.2, "b": 0.9}}, 0.5, ["b", "a"]),
]


def test_every_task_has_a_case():
    assert {task["task"] for task, *_ in CASES} == set(TASKS)


@pytest.mark.parametrize(("task", "fields", "threshold", "own"), CASES)
def test_the_output_is_the_models_own_and_the_event_is_what_enforcing_would_send(
    client_of, task, fields, threshold, own
):
    client = client_of(document(threshold, task=task))
    watched = client.decide({"id": 1, **fields}, enforce=False)
    enforced = client.decide({"id": 1, **fields})
    assert watched.output == own != enforced.output
    assert json.loads(watched.event) == json.loads(enforced.event) | {"ts": ANY}
    assert json.loads(watched.event)["served"]["threshold"] == watched.threshold == threshold


def test_with_no_thresholds_an_answer_is_still_shown(clients, tmp_path):
    client, asked = clients(tmp_path / "absent.json"), {"id": 1, "confidence": 0.9}
    assert (client.decide(asked).output, client.decide(asked, enforce=False).output) == (
        False,
        True,
    )
