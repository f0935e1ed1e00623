"""Gives a version's labels the weights that `selection` works out, unless they bring their own."""

from msgspec import structs

from monitor.config import ModelConfig
from monitor.core.detectors.bias import LabelBias
from monitor.core.facts import Labelled
from monitor.core.labelling.selection import Selection
from monitor.core.models.learning import Learner
from monitor.core.models.state import Version
from monitor.formats.events import OVERFLOW
from monitor.formats.slices import GROUP
from monitor.tasks.base import Outcome


def applies(config: ModelConfig) -> bool:
    """Picks have exact weights, and silence labels everything."""
    return config.review is None and config.assume_correct_after is None


def group_of(version: Version, group: str) -> str:
    return group if not group or version.stream_of(GROUP, group) else OVERFLOW


def observe(version: Version, fact: Labelled, config: ModelConfig) -> None:
    """Takes a first label, as it is counted."""
    if fact.has_weight or (fact.after is not None and fact.after.weight != 1):
        if version.selection.labels or version.selection.factors is not None:
            version.selection = Selection()
        version.unweighted_for = 0
    elif version.unweighted_for is not None:
        # Those that are labelled for certain may leave the weight out.
        version.unweighted_for += 1
        if version.unweighted_for > config.window:
            version.unweighted_for = None
    elif version.selection.cohorts:
        version.selection.labelled(fact, fact.served.group and group_of(version, fact.served.group))
        if config.infers_judge and fact.after is not None:  # It may turn out to be a judge's.
            version.selection.judged(fact.served.moment, fact.after.covered)


def weighed(version: Version, fact: Labelled, config: ModelConfig) -> Labelled:
    if version.selection.factors is None:
        return fact
    weight = version.selection.weight(fact, group_of(version, fact.served.group), config.max_weight)

    def scaled(outcome: Outcome | None) -> Outcome | None:
        return None if outcome is None else structs.replace(outcome, weight=outcome.weight * weight)

    return structs.replace(fact, before=scaled(fact.before), after=scaled(fact.after))


def fit(version: Version, learner: Learner, time: float) -> None:
    selection, pooled = version.selection, version.pooled
    was_fair = selection.factors is None
    selection.fit(pooled.clustering.design_effect)
    if was_fair and selection.factors is not None:
        for stream in version.streams():
            stream.controller.drop_debt()
        version.note_any_change()
        pooled.restart_detectors(lambda each: isinstance(each, LabelBias))
        learner.record_alarms(version, pooled, time)
