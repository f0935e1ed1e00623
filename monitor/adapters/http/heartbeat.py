"""Tracks whether a main loop is still running, for `/healthz`."""

import time


class Heartbeat:
    """The time of a loop's last iteration."""

    def __init__(self) -> None:
        self.beat()

    def beat(self) -> None:
        self._at = time.monotonic()

    def age(self) -> float:
        return time.monotonic() - self._at
