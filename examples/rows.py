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


if __name__ == "__main__":
    make = {task.__name__: task for task in (classification, answer, claims, generation, interval)}[
        sys.argv[1]
    ]
    for number in range(3000):
        print(json.dumps({"id": number, **make()}))
