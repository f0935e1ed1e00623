"""`monitor.calibrate` and `monitor.replay`. They import nothing more until one is called."""

import os
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from monitor.notebook.fit import Fit
    from monitor.notebook.past import Past


def calibrate(
    data: Any,
    labels: Any = None,
    *,
    model: str = "default",
    config: str | os.PathLike[str] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    **options: Any,
) -> "Fit":
    """Find thresholds from labelled rows, as the command `calibrate` does.

    `data` and `labels` are each a pandas or Polars frame, an Arrow table, a mapping of columns,
    dicts, or a path. `options` are a model's config keys, such as `task` and `alpha`, and `model` is
    its name; or `config` is a config file. It raises `ValueError`, and warns of rows that it skips.
    """
    from monitor.notebook.fit import Fit
    from monitor.notebook.given import Given

    return Fit(Given(data, labels, model, config, date_order, options))


def replay(
    data: Any,
    labels: Any = None,
    *,
    label_delay: int = 0,
    model: str = "default",
    config: str | os.PathLike[str] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    **options: Any,
) -> "Past":
    """Run the monitor over a log, as the command `replay` does. See `calibrate` for the arguments.

    Each label comes `label_delay` predictions late, unless `labels` holds them, with their times.
    """
    from monitor.notebook.given import Given
    from monitor.notebook.past import Past

    return Past(Given(data, labels, model, config, date_order, options), label_delay)
