"""`calibrate`: thresholds from every row of a labelled file, and what they give on those rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from monitor.client.table import Table
from monitor.config import ModelConfig
from monitor.core.calibration.learn_then_test import learn_then_test
from monitor.core.calibration.planning import coverage_interval
from monitor.core.calibration.split import Example, Fit, by_stream, has_enough, split_conformal
from monitor.formats.events import POOLED, rfc3339
from monitor.formats.slices import CLASS, POOL, RARE_CLASSES, Slice
from monitor.formats.thresholds import Document, Entry, SegmentEntry, Status, next_revision
from monitor.formats.wire import spell
from monitor.reporting.wording import slice_name
from monitor.tasks import AnyTask
from monitor.tasks.classification import Classification
from monitor.tasks.generation import Generation

CONFIDENCE = 0.95

_USELESS_FROM = 0.9


@dataclass(frozen=True)
class Calibrated:
    """One stream's examples, and the threshold that it is served."""

    version: str
    name: Slice
    examples: Sequence[Example]
    fit: Fit
    is_own: bool
    """False where it is served the pooled threshold."""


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
        streams = by_stream(config, examples)
        fits: dict[tuple[str, Slice], Fit] = {}
        # A model has one rejection rule, so its largest stream chooses it for all.
        for key in sorted(streams, key=lambda key: (key[1] != POOL, -len(streams[key]))):
            name, members = key[1], streams[key]
            if name == POOL or (config.promises(name) and has_enough(config, name, len(members))):
                fits[key] = self._fit(members, choose_rule=not fits)
        self.streams: list[Calibrated] = []
        for (version, name), members in streams.items():
            own, pooled = fits.get((version, name)), fits[version, POOL]
            if own is not None and (name == POOL or own.status is not Status.WARMING_UP):
                self.streams.append(Calibrated(version, name, members, own, is_own=True))
            else:
                shared = Fit(pooled.threshold, Status.FALLBACK) if config.promises(name) else pooled
                self.streams.append(Calibrated(version, name, members, shared, is_own=False))

    @property
    def labels(self) -> int:
        return sum(len(stream.examples) for stream in self.streams if stream.name == POOL)

    @cached_property
    def _table(self) -> Table:
        return Table(msgspec.json.encode(self._document("model", 0.0, lambda _: None)))

    def interval(self, stream: Calibrated) -> tuple[float, float] | None:
        """Where the threshold's true coverage lies, for the rules that the Beta law describes."""
        if not stream.is_own or self.task.judges_only_shown or isinstance(self.task, Generation):
            return None
        if stream.fit.threshold == math.inf:
            return (1.0, 1.0) if self.task.infinity_covers else None
        labels, covered = self._effective_counts(stream)
        return coverage_interval(labels, self.config.alpha, CONFIDENCE, covered)

    def is_served_alone(self, stream: Calibrated) -> bool:
        """Whether its examples get its threshold and no other."""
        return stream.name.dimension == CLASS or not (self.config.by_class or self.config.segments)

    def measure(self, examples: Sequence[Example]) -> Measured:
        """As a client would serve them."""
        weight = judged = covered = size = drawn = 0.0
        for example in examples:
            served, is_covered, samples = self._serve(example)
            weight += example.weight
            size += example.weight * served
            drawn += example.weight * samples
            if served or not self.task.judges_only_shown:
                judged += example.weight
                covered += example.weight * is_covered
        return Measured(covered / judged if judged else None, size / weight, drawn / weight or None)

    def coverage_if_pooled(self, stream: Calibrated) -> float | None:
        """What a class or a segment would get from its version's pooled threshold."""
        task, (threshold, _) = self.task, self._table.lookup(stream.version, POOLED)
        judged = [
            each
            for each in stream.examples
            if not task.judges_only_shown or task.size(each.features, threshold)
        ]
        covered = (each for each in judged if task.covers(each.features, threshold, each.truth))
        weight = sum(each.weight for each in judged)
        return sum(each.weight for each in covered) / weight if weight else None

    def warnings(self) -> list[str]:
        seen = {stream.name.segment for stream in self.streams}
        found = [
            f"no row has `segments.{name}`" for name in self.config.segments if name not in seen
        ]
        for stream in self.streams:
            if stream.is_own and (problem := self._problem(stream)):
                version = stream.version and f"version {stream.version!r}"
                name = (
                    "" if stream.name == POOL or not stream.name.value else slice_name(stream.name)
                )
                found.append(": ".join(filter(None, (version, name, problem))))
        return found

    def document(self, name: str, now: float) -> Document:
        return self._document(name, now, self.interval)

    def _effective_counts(self, stream: Calibrated) -> tuple[int, int]:
        """Its labels, and those that its threshold covers, as if all had one weight."""
        weights = [example.weight for example in stream.examples]
        labels = round(sum(weights) ** 2 / sum(weight**2 for weight in weights))
        covered = sum(each.weight for each in stream.examples if self._covers_alone(stream, each))
        return labels, round(labels * covered / sum(weights))

    def _vagueness(self, stream: Calibrated) -> float:
        cases = [(example.features, example.truth) for example in stream.examples]
        return self.task.vagueness(cases, stream.fit.threshold)

    def _covers_alone(self, stream: Calibrated, example: Example) -> bool:
        """Whether the stream's own threshold covers it."""
        if stream.name.dimension == CLASS:  # By class, unrandomised APS adds no crossing class.
            return self._serve(example)[1]
        return self.task.covers(example.features, stream.fit.threshold, example.truth)

    def _serve(self, example: Example) -> tuple[float, bool, float]:
        """The output's size, whether it covers, and the samples drawn."""
        task, features = self.task, example.features
        threshold, _ = self._table.lookup(example.version, example.group, example.segments)
        by_class = self._table.classes_for(example.version, example.group)
        if by_class and isinstance(task, Classification):
            output = task.output_by_class(features, by_class)
            is_unrestricted = threshold == math.inf and len(output) == len(features.values)
            return len(output), is_unrestricted or example.true_class in set(map(str, output)), 0
        is_covered = task.covers(features, threshold, example.truth)
        return task.size(features, threshold), is_covered, task.drawn(features, threshold)

    def _document(
        self, name: str, now: float, interval: Callable[[Calibrated], tuple[float, float] | None]
    ) -> Document:
        config, default = self.config, self.config.initial_threshold
        if default is None:
            default = next((s.fit.threshold for s in self.streams if not s.version), math.inf)
        entries: dict[tuple[str, str], Entry] = {}
        segments = []
        for stream in self.streams:
            version, part, threshold = stream.version, stream.name, spell(stream.fit.threshold)
            if part.kind == "group":
                if config.promises(part):
                    entries[version, part.value] = Entry(
                        model_version=version,
                        group=part.value,
                        threshold=threshold,
                        alpha=config.alpha,
                        labels=len(stream.examples),
                        status=stream.fit.status.value,
                        best_coverage=stream.fit.best_coverage,
                        coverage_interval=interval(stream),
                        classes={} if config.by_class else None,
                        other_classes=threshold if config.by_class else None,
                    )
            elif part.segment is not None:
                segments.append(
                    SegmentEntry(
                        model_version=version,
                        segment=part.segment,
                        value=part.value,
                        threshold=threshold,
                        status=stream.fit.status.value,
                    )
                )
            elif part == RARE_CLASSES:
                entries[version, POOLED].other_classes = threshold
            elif (classes := entries[version, POOLED].classes) is not None:
                classes[part.value] = threshold
        return Document(
            schema=1,
            model=name,
            revision=next_revision(0, now),
            published_at=rfc3339(now),
            writer="calibrate",
            task=self.task.model_dump(mode="json", exclude_none=True),
            target_alpha=config.alpha,
            default_threshold=spell(default),
            thresholds=list(entries.values()),
            segments=segments if config.segments else None,
            segment_names=config.segments or None,
            groups=config.groups and bool(config.segments),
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
        if stream.name.dimension == CLASS:  # One class's threshold does not make an output.
            return None
        if self._vagueness(stream) >= _USELESS_FROM:
            return (
                "the outputs are nearly useless, being close to what is safe with no model at all; "
                "raise alpha, or find a better score (--compare)"
            )
        return None
