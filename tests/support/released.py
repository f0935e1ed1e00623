"""The source of each release, taken from the repository's history."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = {"0.1.0": "3e799c6", "0.2.0": "15205c6"}


def importing(release, folder):
    """The environment in which a process imports that release's package, unpacked under `folder`."""
    command = ["git", "archive", RELEASES[release], "monitor"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"{release} is not in this checkout's history")
    source = folder / release
    source.mkdir()
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    # Without PYTHONSAFEPATH, Python would look in the current folder first.
    environment = {**os.environ, "PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
    asking = [sys.executable, "-c", "import monitor; print(monitor.__file__)"]
    found = subprocess.check_output(asking, env=environment, text=True)
    assert Path(found.strip()).is_relative_to(source), found
    return environment
