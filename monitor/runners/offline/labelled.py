"""Converts labelled rows to calibration examples."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from monitor.adapters.readers.rows import FileRow
from monitor.config import ModelConfig
from monitor.core.calibration.split import Example
from monitor.core.ingest.parser import EventParser
from monitor.core.join.matching import check_weight
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import has_answer

Report = Callable[[Refusal, str], None]


@dataclass
class Skipped:
    """Counts of the rows that gave no example."""

    rejected: Counter[str] = field(default_factory=Counter)
    unlabelled: int = 0
    duplicates: int = 0
    untrusted: int = 0
    nothing_relevant: int = 0
    not_taken: int = 0
    """Rows that no `where` of `inputs` takes."""
    unmatched: int = 0
    """Labels that have no prediction."""
    why_unmatched: str | None = None

    def why_none(self) -> str:
        if self.untrusted:
            return f"{self.untrusted:,} labels have a `priority` below `trust_priority`, so are a judge's"
        if self.nothing_relevant:
            return "with `min_recall: mean`, a row with nothing relevant is no label"
        if self.unmatched:
            return self.why_unmatched or f"{self.unmatched:,} labels match no prediction's id"
        if self.not_taken:
            return f"no `where` of `inputs` takes {self.not_taken:,} of them"
        return "calibration needs predictions with their labels"


def examples_in(
    rows: Iterable[FileRow], models: Mapping[str, ModelConfig], report: Report, skipped: Skipped
) -> Iterator[Example]:
    parser = EventParser(models, lambda *_: (math.inf, "", 0, None))
    seen: set[tuple[str, str, str]] = set()
    for file_row in rows:
        try:
            fields = file_row.fields
            if isinstance(fields, Refusal):
                raise fields
            event_id, row, _ = parser.prediction(fields, 0.0)
            served = row.served
            if not has_answer(fields, parser.answers):
                skipped.unlabelled += 1
                continue
            task = models[served.model].task
            label = parser.label(fields, 0.0)[1]
            if models[served.model].is_below_trust(label.priority):
                skipped.untrusted += 1
                continue
            check_weight(label, models[served.model])
            truth = getattr(label, task.label_field)
            if truth is None:
                raise Refusal(Reason.INVALID_LABEL, f"calibration needs `{task.label_field}`")
            features = task.unpack(row.features)
            judgement = task.judge(features, math.inf, truth)
            if not judgement.weight:
                skipped.nothing_relevant += 1
                continue
            if (score := judgement.score) is None:
                raise Refusal(
                    Reason.INVALID_PREDICTION, "calibration needs every sample; `audit` is false"
                )
        except Refusal as refusal:
            skipped.rejected[refusal.reason.value] += 1
            report(refusal, file_row.origin)
            continue
        if (key := (event_id, served.model, served.version)) in seen:
            skipped.duplicates += 1
        else:
            seen.add(key)
            yield Example(
                model=served.model,
                version=served.version,
                group=served.group,
                features=features,
                truth=truth,
                score=score,
                weight=label.weight,
                draw=served.tiebreak,
                segments=served.segments,
                true_class=judgement.true_class,
            )
