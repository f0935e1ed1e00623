"""Writes small files atomically, and reads secrets from files."""

import os
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from monitor.formats.errors import ConfigError


def make_private_folder(folder: Path) -> None:
    """A folder that already holds something keeps its mode, which a backup may depend on."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(PermissionError):  # A mounted volume may be another user's.
        if not any(folder.iterdir()):
            folder.chmod(0o700)


def write_atomically(path: Path, content: bytes, is_private: bool = False) -> None:
    """Replace the file, so that a reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    opener = partial(os.open, mode=0o600 if is_private else 0o666)
    try:
        with open(draft, "wb", opener=opener) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_secret(path: Path) -> str:
    """The file's text, without the trailing newline that editors and `echo` add."""
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8") from None
