"""Passes the latest thresholds from the publishing thread to the HTTP server's long polls."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b

from monitor.formats.thresholds import encode_bundle


class LatestThresholds:
    """Each model's newest thresholds document, as the bundle that `/v1/thresholds` serves."""

    def __init__(self) -> None:
        self._documents: dict[str, bytes] = {}
        self._waiters: set[asyncio.Future[None]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False
        self.bundle: tuple[str, bytes] | None = None
        """The ETag and the body."""

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    def post(self, documents: Mapping[str, bytes]) -> bytes:
        """Add or replace documents, wake the long polls, and return the new bundle."""
        self._documents.update(documents)
        bundle = encode_bundle(self._documents.items())
        self.bundle = f'"{blake2b(bundle, digest_size=12).hexdigest()}"', bundle
        self._wake()
        return bundle

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def changed_from(self, etag: str | None, seconds: float) -> None:
        """Wait up to `seconds` for a bundle with a different ETag."""
        self._loop = asyncio.get_running_loop()
        if self._closed or (self.bundle is not None and self.bundle[0] != etag):
            return
        waiter = self._loop.create_future()
        self._waiters.add(waiter)
        try:
            await asyncio.wait([waiter], timeout=seconds)
        finally:
            self._waiters.discard(waiter)

    def _wake(self) -> None:
        if self._loop is not None:
            with suppress(RuntimeError):  # The server has stopped.
                self._loop.call_soon_threadsafe(self._release)

    def _release(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
