"""Faults for a monitor process, which a test turns on and off by making a file in its folder.

`sitecustomize.py` puts them into the process. They stand in for what a test cannot wait for.
"""

import os
from contextlib import contextmanager
from pathlib import Path

SLOW = "slow"
"""Each input record takes a fifth of a second."""
STUCK = "stuck"
"""The next input record takes until the file is gone."""
TOMORROW = "tomorrow"
"""The clock that releases held labels is a day ahead."""


def with_faults(patience=60):
    """The environment. `patience` is the seconds after which a monitor is behind or stuck."""
    paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "FAULTS_PATIENCE": str(patience),
    }


@contextmanager
def fault(name, *monitors):
    for monitor in monitors:
        (monitor.folder / name).touch()
    try:
        yield
    finally:
        for monitor in monitors:
            (monitor.folder / name).unlink()
