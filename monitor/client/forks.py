"""Restarts background threads in each forked child, as `gunicorn --preload` needs."""

import os
import weakref
from typing import Protocol


class _Renewable(Protocol):
    """An object whose threads and locks must be recreated after a fork."""

    def renew(self) -> None: ...


_registered: "weakref.WeakSet[_Renewable]" = weakref.WeakSet()


def renew_after_fork(part: _Renewable) -> None:
    _registered.add(part)


def _renew_all() -> None:
    for part in list(_registered):
        part.renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
