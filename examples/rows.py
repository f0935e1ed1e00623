"""Prints simulated, labelled rows for a task: `python examples/rows.py answer > rows.jsonl`."""

import json
import sys

import numpy as np

rng = np.random.default_rng(1)


def classification() -> dict[str, object]:
    probs = rng.dirichlet([0.3] * 4)
    return {
        "probs": dict(zip("ABCD", probs.tolist(), strict=True)),
        "label": "ABCD"[rng.choice(4, p=probs)],
    }


def answer() -> dict[str, object]:
    confidence = rng.beta(2, 1)
    return {"confidence": confidence, "correct": bool(rng.random() < confidence)}


def claims() -> dict[str, object]:
    confidences = rng.beta(4, 1, size=rng.integers(2, 6))
    return {
        "claims": confidences.tolist(),
        "correct": (rng.random(len(confidences)) < confidences).tolist(),
    }


def generation() -> dict[str, object]:
    scores = rng.beta(2, 2, size=10)
    return {
        "samples": [{"score": score} for score in scores.tolist()],
        "correct": (rng.random(10) < scores).tolist(),
    }


def interval() -> dict[str, object]:
    point, scale = rng.uniform(0, 100), rng.uniform(1, 5)
    return {"point": point, "scale": scale, "value": rng.normal(point, scale)}


def items() -> dict[str, object]:
    """A retriever's top 20 passages. One to three are relevant, and those tend to score higher."""
    names = [f"doc-{number}" for number in rng.choice(10_000, size=20, replace=False)]
    count = rng.integers(1, 4)
    scores = np.concatenate([rng.beta(6, 3, size=count), rng.beta(2, 6, size=20 - count)])
    ranked = sorted(zip(names, scores.tolist(), strict=True), key=lambda item: -item[1])
    return {"items": dict(ranked), "relevant": names[:count]}


if __name__ == "__main__":
    tasks = (classification, answer, claims, generation, interval, items)
    make = {task.__name__: task for task in tasks}[sys.argv[1]]
    for number in range(3000):
        print(json.dumps({"id": number, **make()}))
