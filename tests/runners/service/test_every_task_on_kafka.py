from collections import Counter

import numpy as np

from monitor import Client
from tests.support.traffic import MODELS, serve


def test_each_task_is_served_judged_and_recalibrated(rig):
    monitor = rig.create(2, 2).monitor(models=MODELS).start()
    client, rng, misses = Client(monitor.url), np.random.default_rng(0), Counter()
    rig.callback(client.close)
    assert client.wait_ready(60)

    def in_use():
        return {task: serve(client, task, "probe", rng)[0].threshold for task in MODELS}

    first = in_use()
    for done in (300, 600):
        for task in MODELS:
            served = [serve(client, task, f"{task}-{done}-{number}", rng) for number in range(300)]
            rig.send(rig.predictions, [decision.event for decision, _, _ in served])
            rig.send(rig.labels, [label for _, label, _ in served])
            misses[task] += sum(missed for _, _, missed in served)
        monitor.until(
            lambda done=done: (
                [s["labels"] for s in monitor.status()["streams"]] == [done] * len(MODELS)
            )
        )
        monitor.until(
            lambda: (
                in_use() == {s["model"]: float(s["threshold"]) for s in monitor.status()["streams"]}
            )
        )
    assert all(threshold != first[task] for task, threshold in in_use().items())
    assert {task: monitor.metric("conformal_misses_total", model=task) for task in MODELS} == misses
    assert monitor.metric("conformal_label_weight_total") == 600 * len(MODELS)
    assert monitor.metric("conformal_samples_drawn_total", model="generation") >= 600
    assert monitor.status()["rejected"] == {}
