"""A command's output file, which takes the place of an existing one only if the command succeeds."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from monitor.formats.errors import Failure


@contextmanager
def output_file(path: Path) -> Iterator[IO[bytes]]:
    """Fails at once if the path cannot be written, and not after a long run."""
    with ExitStack() as stack:
        try:
            if _is_stream(path):
                draft, file = None, stack.enter_context(path.open("wb"))
            else:
                draft = _draft_for(path.resolve(), stack)
                file = stack.enter_context(draft.open("wb"))
        except OSError as error:
            raise _failure(path, error) from None
        yield file
        try:
            file.close()
            if draft is not None:
                _put_in_place(draft, path.resolve())
        except OSError as error:
            raise _failure(path, error) from None


def _is_stream(path: Path) -> bool:
    """A pipe or a device has nothing to lose. `/dev/stdout` is one even if it leads to a file."""
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/"))
    return is_descriptor or (path.exists() and not path.is_file())


def _draft_for(target: Path, stack: ExitStack) -> Path:
    folder: Path | None = target.parent
    if target.exists():
        target.open("ab").close()
        folder = folder if os.access(target.parent, os.W_OK) else None
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=folder))) / "draft"


def _put_in_place(draft: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, draft)
    try:
        draft.replace(target)
    except OSError:  # Such as a file that is mounted into a container by itself.
        shutil.copyfile(draft, target)


def _failure(path: Path, error: OSError) -> Failure:
    return Failure(f"cannot write {path}: {error.strerror}")
