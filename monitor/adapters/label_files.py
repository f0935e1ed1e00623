"""A folder of labels that Kafka has yet to acknowledge: a file of JSON Lines for each request."""

import os
import secrets
import time
from collections.abc import Sequence
from pathlib import Path

from monitor.adapters.disk import make_private_folder, write_atomically


class LabelFiles:
    """Every method raises `OSError`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self) -> dict[Path, list[bytes]]:
        """Returns what an earlier relay left, the oldest first."""
        make_private_folder(self.folder)
        for draft in self.folder.glob(".labels-*"):  # Cut short, and so never acknowledged.
            draft.unlink()
        paths = sorted(self.folder.glob("labels-*.jsonl"))
        return {path: path.read_bytes().splitlines() for path in paths}

    def write(self, labels: Sequence[bytes]) -> Path:
        path = self.folder / f"labels-{time.time_ns()}-{secrets.token_hex(4)}.jsonl"
        write_atomically(path, b"\n".join(labels) + b"\n", is_private=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)  # Or a power cut could lose the file's name.
        finally:
            os.close(descriptor)
        return path
