"""How long ago a loop last turned, for `/healthz`."""

import time


class Heartbeat:
    def __init__(self) -> None:
        self.beat()

    def beat(self) -> None:
        self._at = time.monotonic()

    def age(self) -> float:
        return time.monotonic() - self._at
