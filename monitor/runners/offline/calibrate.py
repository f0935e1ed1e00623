"""`calibrate`: thresholds from every row of a labelled file, and what they give on those rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.config import ModelConfig
from monitor.core.calibration.learn_then_test import learn_then_test
from monitor.core.calibration.planning import coverage_interval
from monitor.core.calibration.split import Example, Fit, by_stream, split_conformal
from monitor.formats.events import POOLED, rfc3339
from monitor.formats.thresholds import Document, Entry, Status, next_revision
from monitor.formats.wire import spell
from monitor.tasks import AnyTask
from monitor.tasks.generation import Generation

CONFIDENCE = 0.95

_USELESS_FROM = 0.9


@dataclass(frozen=True)
class Calibrated:
    """One stream's examples, and the threshold that it is served."""

    version: str
    group: str
    examples: list[Example]
    fit: Fit
    is_own: bool
    """False for a group that is served the pooled threshold."""


@dataclass(frozen=True)
class Measured:
    """Coverage, mean output size and mean samples drawn, over some examples."""

    coverage: float | None
    size: float
    drawn: float | None


class Calibration:
    """One model's thresholds, fitted for each stream of its examples."""

    def __init__(self, config: ModelConfig, examples: Sequence[Example]) -> None:
        self.config = config
        self.task = config.task
        streams = by_stream(examples)
        fits: dict[tuple[str, str], Fit] = {}
        # A model has one rejection rule, so its largest stream chooses it for all.
        for key in sorted(streams, key=lambda key: (key[1] != POOLED, -len(streams[key]))):
            if key[1] == POOLED or (config.groups and len(streams[key]) >= config.min_labels):
                fits[key] = self._fit(streams[key], choose_rule=not fits)
        self.streams = []
        for (version, group), members in streams.items():
            own, pooled = fits.get((version, group)), fits[version, POOLED]
            if own is not None and (group == POOLED or own.status is not Status.WARMING_UP):
                self.streams.append(Calibrated(version, group, members, own, is_own=True))
            else:
                shared = Fit(pooled.threshold, Status.FALLBACK) if config.groups else pooled
                self.streams.append(Calibrated(version, group, members, shared, is_own=False))

    def interval(self, stream: Calibrated) -> tuple[float, float] | None:
        """Where the threshold's true coverage lies, for the rules that the Beta law describes."""
        if not stream.is_own or self.task.judges_only_shown or isinstance(self.task, Generation):
            return None
        weights = [example.weight for example in stream.examples]
        labels = round(sum(weights) ** 2 / sum(weight**2 for weight in weights))
        if stream.fit.threshold == math.inf:
            return 1.0, 1.0
        covered = sum(
            example.weight
            for example in stream.examples
            if self.task.covers(example.features, stream.fit.threshold, example.truth)
        )
        return coverage_interval(
            labels, self.config.alpha, CONFIDENCE, round(labels * covered / sum(weights))
        )

    def threshold_for(self, example: Example) -> float:
        served = {s.group: s.fit.threshold for s in self.streams if s.version == example.version}
        return served.get(example.group, served.get(POOLED, math.inf))

    def measure(self, examples: Sequence[Example]) -> Measured:
        task, thresholds = self.task, dict[tuple[str, str], float]()
        weight = judged = covered = size = drawn = 0.0
        for example in examples:
            key = example.version, example.group
            if key not in thresholds:
                thresholds[key] = self.threshold_for(example)
            served = task.size(example.features, thresholds[key])
            weight += example.weight
            size += example.weight * served
            drawn += example.weight * task.drawn(example.features, thresholds[key])
            if served or not task.judges_only_shown:
                judged += example.weight
                covered += example.weight * task.covers(
                    example.features, thresholds[key], example.truth
                )
        return Measured(covered / judged if judged else None, size / weight, drawn / weight or None)

    def warnings(self) -> list[str]:
        found = []
        for stream in self.streams:
            if stream.is_own and (problem := self._problem(stream)):
                named = [
                    f"{kind} {name!r}"
                    for kind, name in (("version", stream.version), ("group", stream.group))
                    if name not in ("", POOLED)
                ]
                found.append(": ".join([*named, problem]))
        return found

    def document(self, name: str, now: float) -> Document:
        default = self.config.initial_threshold
        if default is None:
            default = next((s.fit.threshold for s in self.streams if not s.version), math.inf)
        return Document(
            schema=1,
            model=name,
            revision=next_revision(0, now),
            published_at=rfc3339(now),
            writer="calibrate",
            task=self.task.model_dump(mode="json", exclude_none=True),
            target_alpha=self.config.alpha,
            default_threshold=spell(default),
            thresholds=[
                Entry(
                    model_version=stream.version,
                    group=stream.group,
                    threshold=spell(stream.fit.threshold),
                    alpha=self.config.alpha,
                    labels=len(stream.examples),
                    status=stream.fit.status.value,
                    best_coverage=stream.fit.best_coverage,
                    coverage_interval=self.interval(stream),
                )
                for stream in self.streams
                if stream.is_own or self.config.groups
            ],
        )

    def _fit(self, examples: list[Example], choose_rule: bool) -> Fit:
        task: AnyTask = self.task
        if not isinstance(task, Generation):
            return split_conformal(self.config, examples)
        self.task, fit = learn_then_test(task, self.config.alpha, examples, choose_rule)
        return fit

    def _problem(self, stream: Calibrated) -> str | None:
        fit, target = stream.fit, 1 - self.config.alpha
        if fit.status is Status.UNREACHABLE:
            return f"coverage {target:.4g} is unreachable; the best possible is {fit.best_coverage:.3f}"
        if fit.status is Status.WARMING_UP:
            return f"{len(stream.examples)} labels are too few to promise {target:.4g}; see `plan`"
        cases = [(example.features, example.truth) for example in stream.examples]
        if self.task.vagueness(cases, fit.threshold) >= _USELESS_FROM:
            return (
                "the outputs are nearly useless, being close to what is safe with no model at all; "
                "raise alpha, or find a better score (--compare)"
            )
        return None
