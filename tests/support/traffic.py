"""Simulated traffic for every task, with an independent judge of each output."""

import numpy as np

MODELS = {
    "classification": {"task": "classification", "score": "aps"},
    "answer": {"task": "answer", "initial_threshold": 0.5},
    "claims": {"task": "claims", "initial_threshold": 0.5},
    "generation": {"task": "generation", "alpha": 0.3, "audit_share": 0.5, "max_samples": 5},
    "interval": {"task": "interval"},
    "items": {"task": "items"},
}


def serve(client, task, event_id, rng):
    """One request through the client: its decision, its label, and whether the output missed."""
    asked, label = {"id": event_id, "model": task}, {"id": event_id}
    if task == "classification":
        probs = rng.dirichlet([0.5] * 4)
        decision, truth = client.decide({**asked, "probs": probs}), int(rng.choice(4, p=probs))
        return decision, {**label, "label": truth}, truth not in decision.output
    if task == "interval":
        decision, truth = client.decide({**asked, "point": 10, "scale": 2}), rng.normal(10, 2)
        return (
            decision,
            {**label, "value": truth},
            not decision.output[0] <= truth <= decision.output[1],
        )
    if task == "generation":
        decision = client.generate(
            asked, lambda: {"score": rng.random(), "right": rng.random() < 0.5}
        )
        correct = [sample["right"] for sample in decision.samples]
        return (
            decision,
            {**label, "correct": correct},
            not any(correct[at] for at in decision.output),
        )
    confidences = rng.random(3)
    correct = (rng.random(3) < np.sqrt(confidences)).tolist()
    if task == "items":
        decision = client.decide({**asked, "items": confidences})
        relevant = np.flatnonzero(correct).tolist()
        return decision, {**label, "relevant": relevant}, not set(relevant) <= set(decision.output)
    if task == "answer":
        decision = client.decide({**asked, "confidence": confidences[0]})
        return decision, {**label, "correct": correct[0]}, decision.output and not correct[0]
    decision = client.decide({**asked, "claims": confidences})
    return decision, {**label, "correct": correct}, not all(correct[at] for at in decision.output)
