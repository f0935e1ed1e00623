"""Keeps an `interval` model with `score: auto` to one score, as scores of two forms do not mix."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from monitor.adapters.readers.rows import FileRow
from monitor.config import ModelConfig
from monitor.formats.errors import Reason, Refusal
from monitor.formats.events import Kind, text
from monitor.tasks.interval import Interval

_ROWS_COMPARED = 1000
_FIELDS = {
    "absolute": "`point` and no `scale`",
    "scaled": "`point` and `scale`",
    "quantile": "`lower` and `upper`",
}

_Events = Iterator[tuple[Kind, FileRow]]
_Form = tuple[tuple[str, str], str]
"""A model and a version, and a score."""


def of_one_form(events: _Events, models: Mapping[str, ModelConfig]) -> _Events:
    """Refuses the predictions whose form is not the commonest among their version's first."""
    names = {
        name
        for name, model in models.items()
        if isinstance(model.task, Interval) and model.task.score == "auto"
    }
    return _checked(events, names, next(iter(models)) * (len(models) == 1)) if names else events


def _checked(events: _Events, names: set[str], unnamed: str) -> _Events:
    def form_of(kind: Kind, row: FileRow) -> _Form | None:
        if kind is not Kind.PREDICTION or isinstance(fields := row.fields, Refusal):
            return None
        model, score = text(fields.get("model")) or unnamed, Interval.form_of(fields)
        if score is None or model not in names:
            return None
        return (model, text(fields.get("model_version"))), score

    usual: dict[tuple[str, str], str] = {}
    while some := list(islice(events, _ROWS_COMPARED)):
        forms = [form_of(kind, row) for kind, row in some]
        # Sorted, so that the order of the rows does not settle a tie.
        counts = Counter(filter(None, forms))
        for version, score in sorted(counts, key=lambda f: (counts[f], f), reverse=True):
            usual.setdefault(version, score)
        for (kind, row), form in zip(some, forms, strict=True):
            if form is None or form[1] == usual[form[0]]:
                yield kind, row
                continue
            detail = (
                f"the prediction has {_FIELDS[form[1]]}, and others have "
                f"{_FIELDS[usual[form[0]]]}; their scores do not mix, so send one form, or set `score`"
            )
            yield kind, row._replace(fields=Refusal(Reason.INVALID_PREDICTION, detail))
