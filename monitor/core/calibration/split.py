"""Calibration on a fixed set of labelled examples."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from monitor.config import ModelConfig
from monitor.core.calibration.ranking import Ranking
from monitor.core.calibration.weighted import WeightedRanking
from monitor.formats.events import POOLED
from monitor.formats.parts import RARE_CLASSES, Part, Segments, StreamName, is_class
from monitor.formats.thresholds import Status


class Example(NamedTuple):
    """A labelled prediction, scored."""

    model: str
    version: str
    group: str
    features: Any
    truth: Any
    score: float
    weight: float
    draw: float
    """Uniform, from the id: splits by it are the same on every run."""
    segments: Segments = None
    true_class: str | None = None


@dataclass(frozen=True)
class Fit:
    """The threshold that some examples give."""

    threshold: float
    status: Status
    best_coverage: float | None = None


def by_stream(
    config: ModelConfig, examples: Sequence[Example]
) -> dict[tuple[str, StreamName], list[Example]]:
    """Each version's pool and groups, and then the parts that the config promises."""
    return {**_by_group(examples), **_by_part(config, examples)}


def has_enough(config: ModelConfig, name: StreamName, labels: int) -> bool:
    """Whether a group or a part gets a threshold of its own."""
    least = config.class_labels if is_class(name) else config.min_labels
    return labels >= max(least, config.labels_for_finite_threshold)


def _by_part(
    config: ModelConfig, examples: Sequence[Example]
) -> dict[tuple[str, StreamName], list[Example]]:
    parts: dict[tuple[str, Part], list[Example]] = defaultdict(list)
    for example in examples:
        for segment in (example.segments or {}).items():
            parts[example.version, Part(*segment)].append(example)
        if config.by_class and example.true_class is not None:
            parts[example.version, Part(None, example.true_class)].append(example)
    kept: dict[tuple[str, StreamName], list[Example]] = {}
    taken = Counter[tuple[str, str | None]]()
    # Past a cap, the commonest are kept.
    for version, part in sorted(parts, key=lambda key: (-len(parts[key]), key[0], key[1].value)):
        members, family = parts[version, part], (version, part.segment)
        taken[family] += 1
        has_room = taken[family] <= (config.max_groups if part.segment else config.max_classes)
        is_common = has_room and part != RARE_CLASSES and has_enough(config, part, len(members))
        if part.segment is None and not is_common:
            kept.setdefault((version, RARE_CLASSES), []).extend(members)
        elif has_room:
            kept[version, part] = members
    return kept


def _by_group(examples: Sequence[Example]) -> dict[tuple[str, StreamName], list[Example]]:
    """Each version's pool, and then its groups, unless "" is the only one."""
    streams: dict[tuple[str, str], list[Example]] = defaultdict(list)
    grouped = {example.version for example in examples if example.group}
    for example in examples:
        streams[example.version, POOLED].append(example)
        if example.version in grouped:
            streams[example.version, example.group].append(example)
    return dict(
        sorted(streams.items(), key=lambda item: (item[0][0], item[0][1] != POOLED, item[0][1]))
    )


def split_conformal(config: ModelConfig, examples: Sequence[Example]) -> Fit:
    if config.task.judges_only_shown:
        return _among_shown(config, examples)
    if all(example.weight == 1 for example in examples):
        threshold = Ranking(example.score for example in examples).threshold(config.alpha)
    else:
        weighted = WeightedRanking((example.score, example.weight) for example in examples)
        threshold = weighted.threshold(config.alpha)
    if threshold < math.inf:
        return Fit(threshold, Status.OK)
    if not config.task.infinity_covers:
        listed = sum(example.weight for example in examples if example.score < math.inf)
        if (best := listed / sum(example.weight for example in examples)) < 1 - config.alpha:
            return Fit(threshold, Status.UNREACHABLE, best)
    too_few = len(examples) < config.labels_for_finite_threshold
    return Fit(threshold, Status.WARMING_UP if too_few else Status.SATURATED)


def _among_shown(config: ModelConfig, examples: Sequence[Example]) -> Fit:
    """The lowest threshold at which the error among those shown, with one more wrong, is within alpha."""

    def confidence(example: Example) -> float:
        return config.task.candidate(example.features, example.draw, 0.0) or 0.0

    shown = wrong = sum(example.weight for example in examples) / len(examples)
    lowest, least_error = math.inf, 1.0
    for value, tied in groupby(sorted(examples, key=confidence, reverse=True), confidence):
        for example in tied:
            shown += example.weight
            wrong += example.weight * (example.score > -math.inf)
        least_error = min(least_error, wrong / shown)
        if wrong / shown <= config.alpha:
            lowest = math.nextafter(value, -math.inf)
    return (
        Fit(lowest, Status.OK)
        if lowest < math.inf
        else Fit(lowest, Status.UNREACHABLE, 1 - least_error)
    )
