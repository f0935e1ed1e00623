"""Under `by_class`, the classes with too few labels for a threshold of their own share one stream."""

from monitor.config import ModelConfig
from monitor.core.calibration.window import Window
from monitor.core.models.state import Version
from monitor.core.models.stream import Stream
from monitor.formats.events import OVERFLOW
from monitor.formats.slices import CLASS, RARE_CLASSES


def is_rare(stream: Stream, config: ModelConfig) -> bool:
    """Whether it is served `other_classes`. `config` is that of the stream."""
    dimension, value = stream.slice
    is_promised_class = config.by_class and dimension == CLASS
    return is_promised_class and (stream.window.count < config.min_labels or value == OVERFLOW)


def refill(version: Version, config: ModelConfig) -> None:
    """Fill their shared window afresh, so that it holds no class that has its own threshold."""
    if version.rare_classes is not None:
        config, classes = config.for_slice(RARE_CLASSES), version.slices.get(CLASS, {}).values()
        rare = (each.window for each in classes if is_rare(each, config))
        version.rare_classes.window = Window.merged(rare, config.window)
