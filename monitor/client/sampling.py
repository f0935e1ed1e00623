"""Draws samples for the generation task until its stopping rule is met."""

from collections.abc import Callable, Mapping
from typing import Any

from monitor.formats.hashing import uniform
from monitor.formats.wire import Fields, plain
from monitor.tasks.generation import Generation

Sample = Mapping[str, Any]
Similarity = Callable[[Any, Any], float]


def draw_samples(
    task: Generation,
    threshold: float,
    event_id: str,
    draw: Callable[[], Sample],
    similarity: Similarity | None,
) -> tuple[list[Sample], Fields]:
    """The samples as drawn, and the fields that describe them without their text."""
    audit = uniform(event_id) < task.audit_share
    samples: list[Sample] = []
    fields: Fields = {"samples": [], "audit": audit}
    matrix: list[list[float]] = []
    while len(samples) < task.max_samples:
        sample = draw()
        fields["samples"].append(
            {name: plain(sample[name]) for name in ("score", "cluster") if name in sample}
        )
        if similarity is not None:
            similarities = [float(similarity(sample, earlier)) for earlier in samples]
            matrix = [[*row, each] for row, each in zip(matrix, similarities, strict=True)]
            matrix.append([*similarities, 1.0])
            fields["similarity"] = matrix
        samples.append(sample)
        confidences, _ = task.walk(task.read(fields, event_id))
        if confidences[-1] > threshold and not audit:
            break
    return samples, fields
