"""Gives each forked child its own threads, as `gunicorn --preload` needs."""

import os
import weakref
from typing import Protocol


class _Renewable(Protocol):
    def renew(self) -> None: ...


_living: "weakref.WeakSet[_Renewable]" = weakref.WeakSet()


def renew_after_fork(part: _Renewable) -> None:
    _living.add(part)


def _renew_all() -> None:
    for part in list(_living):
        part.renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
