"""Answer or hand over, through `Client` and `Reporter` on Apache Kafka, with no history."""

import math

import numpy as np

from monitor import Client, Reporter
from tests.support.processes import eventually

ROUNDS, PER_ROUND = 12, 700


def test_the_error_among_shown_answers_is_held_through_kill_9(rig):
    monitor = rig.create().monitor({"task": "answer", "promise": "shown", "alpha": 0.05}).start()
    client = rig.enter_context(Client(monitor.url))
    reporter = rig.enter_context(
        Reporter(rig.kafka.servers, predictions_topic=rig.predictions, labels_topic=rig.labels)
    )
    client.wait_ready(timeout=60)

    def is_reloaded():
        threshold = client.decide({"id": "any", "confidence": 0}).threshold
        return threshold == float(monitor.stream()["threshold"])

    rng, risks, labels, wrong, hidden = np.random.default_rng(0), [], 0, 0, 0
    for turn in range(ROUNDS):
        # A confidence is the chance of being right, so over 0.9, a fifth of them, is the best there is.
        for number, confidence in enumerate(rng.uniform(0.5, 1, PER_ROUND).tolist()):
            prediction = {"id": f"{turn}-{number}", "confidence": confidence}
            decision, is_right = client.decide(prediction), bool(rng.random() < confidence)
            reporter.decision(decision)
            risks += [1 - confidence] * (decision.output and turn >= ROUNDS // 2)
            if not decision.output or rng.random() < 0.5:
                reporter.label({"id": prediction["id"], "correct": is_right})
                labels, hidden = labels + decision.output, hidden + (not decision.output)
                wrong += decision.output and not is_right
        reporter.flush()
        if turn == ROUNDS // 2:
            monitor.kill()
            monitor.start()
        monitor.until(lambda hidden=hidden: monitor.status()["abstention_labels"] == hidden)
        monitor.reaches(labels=labels)
        eventually(is_reloaded)

    assert (monitor.stream()["labels"], monitor.stream()["misses"]) == (labels, wrong)
    assert np.mean(risks) <= 0.05 + 3 * math.sqrt(0.05 * 0.95 / (labels / 2))
    assert len(risks) >= 0.2 / 3 * PER_ROUND * ROUNDS / 2
