"""Traffic for each task, with what any threshold would give it, worked out apart from the tasks."""

import numpy as np


def _classification(rng, count):
    probs = rng.dirichlet([0.5] * 6, count)
    truth = np.minimum((probs.cumsum(axis=1) < rng.random((count, 1))).sum(axis=1), 5)

    def at(threshold):
        kept = 1 - probs <= threshold
        return ~kept[np.arange(count), truth], kept.sum(axis=1)

    return {"probs": probs, "label": truth}, at


def _interval(rng, count):
    scale = rng.uniform(1, 5, count)
    value = rng.normal(0, scale)
    columns = {"point": np.zeros(count), "scale": scale, "value": value}
    return columns, lambda threshold: (abs(value) > threshold * scale, 2 * threshold * scale)


def _answer(rng, count):
    confidence = rng.random(count)
    right = rng.random(count) < confidence

    def at(threshold):
        return (confidence > threshold) & ~right, confidence > threshold

    return {"confidence": confidence, "correct": right}, at


def _claims(rng, count):
    claims = rng.random((count, 3))
    right = rng.random((count, 3)) < np.sqrt(claims)

    def at(threshold):
        return ((claims > threshold) & ~right).any(axis=1), (claims > threshold).mean(axis=1)

    return {"claims": claims, "correct": right}, at


def _items(rng, count):
    items = rng.random((count, 5))
    relevant = rng.random((count, 5)) < items**2

    def at(threshold):
        kept = 1 - items <= threshold
        return (relevant & ~kept).any(axis=1), kept.sum(axis=1)

    return {"items": items, "relevant": map(np.flatnonzero, relevant)}, at


def _generation(rng, count):
    """Half are no audits, and stopped at their first sample."""
    scores, right = rng.random((count, 8)), rng.random((count, 8)) < 0.5
    audit = rng.random(count) < 0.5
    drawn = np.where(audit, 8, 1)

    def at(threshold):
        kept = scores.cumsum(axis=1) - scores <= threshold + 1e-9
        kept[:, 0] = True
        return ~(kept & right).any(axis=1), kept.sum(axis=1)

    columns = {
        "samples": (
            np.array([{"score": s} for s in scores[i, :n].tolist()]) for i, n in enumerate(drawn)
        ),
        "correct": (right[i, :n] for i, n in enumerate(drawn)),
        "audit": audit,
    }
    return columns, at


TASKS = {
    "classification": ({}, _classification),
    "interval": ({}, _interval),
    "answer": ({}, _answer),
    "claims": ({}, _claims),
    "items": ({}, _items),
    "generation": ({"set_confidence": "sum", "max_samples": 8, "min_quality": 0}, _generation),
}


def model_of(task, **settings):
    return {"task": task, **TASKS[task][0], **settings}


def rows_of(task, count, seed=0):
    """Each is a prediction with its label."""
    columns = TASKS[task][1](np.random.default_rng(seed), count)[0]
    return [
        {
            "id": f"{seed}-{at}",
            **{name: cell.tolist() for name, cell in zip(columns, row, strict=True)},
        }
        for at, row in enumerate(zip(*columns.values(), strict=True))
    ]


def truth_of(task, count=50_000):
    """From a threshold to whether each of many new requests misses, and the size of its output."""
    return TASKS[task][1](np.random.default_rng(count), count)[1]
