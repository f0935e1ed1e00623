"""Flushes when a child of `multiprocessing` ends."""

import os
import signal
import sys
import threading
from collections.abc import Callable

_flushes: list[Callable[[], object]] = []


def in_child_at_exit(flush: Callable[[], object]) -> None:
    """Such a child runs no `atexit` function, and a pool ends its children by SIGTERM."""
    if "multiprocessing" not in sys.modules:
        return
    import multiprocessing.util

    if multiprocessing.parent_process() is None:
        return
    multiprocessing.util.Finalize(None, flush, exitpriority=0)
    _flushes.append(flush)
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _flush_and_die)


def _flush_and_die(number: int, _: object) -> None:
    for flush in _flushes:
        flush()
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
