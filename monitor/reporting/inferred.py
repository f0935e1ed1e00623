"""What the monitor has worked out about a model's labels, in a sentence each."""

from collections.abc import Iterator

from monitor.formats.summary import Inference
from monitor.reporting.view import ModelView, StreamView
from monitor.reporting.wording import duration

_BATCH_RECALLED_SECONDS = 8 * 86400
_NEARLY_ALL = 0.95


def inferences(model: ModelView, now: float) -> Iterator[Inference]:
    """A wait is not among them, as the summary's `label_waits` has it."""
    for kind, sentence in _of_model(model, now):
        yield Inference(model=model.name, model_version=None, kind=kind, explanation=sentence)
    for pool in model.pools:
        for kind, sentence in _of_version(model, pool):
            yield Inference(
                model=model.name, model_version=pool.version, kind=kind, explanation=sentence
            )


def _of_model(model: ModelView, now: float) -> Iterator[tuple[str, str]]:
    if (priority := model.inferred_trust) is not None:
        yield (
            "judge",
            f"Labels of `priority` {priority} or more are taken for reviews, and the rest for a judge's. "
            "Coverage is that of the reviews (`trust_priority: auto`).",
        )
    if model.last_batch and now - model.last_batch[1] < _BATCH_RECALLED_SECONDS:
        size, time = model.last_batch
        yield (
            "batches",
            f"Labels come in batches, the last of {size:,} labels {duration(max(now - time, 0))} ago. "
            "Each is held until it is whole, and learnt in the order served (`label_batch: auto`).",
        )


def _of_version(model: ModelView, pool: StreamView) -> Iterator[tuple[str, str]]:
    labelling, tally = pool.labelling, pool.tally
    if labelling is None:
        return
    if labelling.is_weighted:
        yield (
            "weights",
            "Some kinds of prediction get labels more often than others, so each label is weighted "
            "by 1 over its kind's rate.",
        )
    if pool.design_effect > 1:
        yield (
            "runs",
            f"Misses come in runs, as when a session's requests miss together. About "
            f"{pool.design_effect:.0f} labels say as much as one would alone, and alarms allow for it.",
        )
    if labelling.probed_since is not None:
        doing = (
            "tightened for a moment, to test them"
            if labelling.is_probing
            else "held where it is safe"
        )
        yield (
            "probe",
            f"Labels have stopped missing, so they do not steer. The threshold is {doing}.",
        )
    promised = tally.predictions - tally.empty * model.config.task.judges_only_shown
    if model.config.review is None and 0 < tally.labels < _NEARLY_ALL * promised:
        share, noun = tally.labels / promised, "review" if model.config.has_judge else "label"
        whole = "shown answers" if model.config.task.judges_only_shown else "predictions"
        yield (
            "labelled_share",
            f"{f'{share:.0%}' if share >= 0.01 else 'Under 1%'} of {whole} have a {noun}. Coverage "
            "assumes that the rest are alike: a miss that no one reports cannot be seen.",
        )
