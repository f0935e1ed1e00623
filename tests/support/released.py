"""The source of a release, taken from the repository's history."""

import os
import subprocess
from pathlib import Path

RELEASE = "3e799c6"


def released_source(folder):
    """A folder that holds its package, or None in a checkout without that history."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "monitor"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        return None
    source = folder / "released"
    source.mkdir()
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    return source


def importing_from(source):
    """The environment for a process that runs it. `python -m` would look in its own folder first."""
    return {**os.environ, "PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
