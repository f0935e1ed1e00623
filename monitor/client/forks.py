"""Restarts background threads in each forked child, as servers that preload an app need."""

import os
import threading
import weakref
from typing import Protocol


class _Renewable(Protocol):
    """An object whose threads and locks must be recreated after a fork."""

    def renew(self) -> None: ...


_registered: "weakref.WeakSet[_Renewable]" = weakref.WeakSet()
_renewed_in = os.getpid()
_locks: dict[int, threading.Lock] = {}
"""By process, since a fork may copy a lock while it is held."""


def renew_after_fork(part: _Renewable) -> None:
    notice_fork()
    _registered.add(part)


def notice_fork() -> None:
    """Call it at each use. uWSGI forks from C, where Python's own hooks do not run."""
    global _renewed_in
    if (pid := os.getpid()) != _renewed_in:
        with _locks.setdefault(pid, threading.Lock()):
            if pid != _renewed_in:
                for part in list(_registered):
                    part.renew()
                _renewed_in = pid


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=notice_fork)
