"""The streams of true classes. A label alone says which it belongs to, and a correction can move it."""

from monitor.config import ModelConfig
from monitor.core.calibration.window import Window
from monitor.core.facts import Judged, Revised
from monitor.core.models.state import Version
from monitor.core.models.stream import Stream
from monitor.core.models.versions import Versions
from monitor.formats.events import OVERFLOW


def count(versions: Versions, version: Version, fact: Judged | Revised) -> None:
    if isinstance(fact, Judged):
        if fact.true_class is not None:
            versions.class_stream(version, fact.true_class).count(fact)
    elif fact.after is not None:
        if (stream := that_counted(version, fact.before.true_class)) is not None:
            revise_totals(stream, fact)
        if fact.after.true_class != fact.before.true_class:
            count(versions, version, fact.as_first_label(fact.after))


def that_counted(version: Version, name: str | None) -> Stream | None:
    return None if name is None else version.classes.get(name) or version.classes.get(OVERFLOW)


def revise_totals(stream: Stream, fact: Revised) -> None:
    if fact.after is not None and stream.tally.can_take(fact):
        if fact.after.true_class == fact.before.true_class:
            stream.tally.count_revision(fact)
        else:
            stream.tally.take_back(fact.before)


def is_rare(stream: Stream, config: ModelConfig) -> bool:
    """Whether it is served `other_classes`."""
    return stream.window.count < config.min_labels or stream.name[1] == OVERFLOW


def pool_the_rare(version: Version, config: ModelConfig) -> None:
    """Fill their shared window afresh, so that it holds no class that has its own threshold."""
    if version.rare_classes is not None:
        rare = (each.window for each in version.classes.values() if is_rare(each, config))
        version.rare_classes.window = Window.merged(rare, config.window)
