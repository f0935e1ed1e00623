"""Every use of kafka-python's private names. A test fails when a release moves one."""

from contextlib import suppress
from typing import Any

from kafka.errors import KafkaConnectionError, SaslAuthenticationFailedError


def cancel_exit_handler(producer: Any) -> None:
    """Remove the library's exit handler, which would close before we flush, and run in forks."""
    producer._unregister_cleanup()


def send_request(admin: Any, request: Any) -> Any:
    """Send any broker a request for which the admin client has no method."""
    return admin._manager.run(admin._manager.send, request)


class ConnectionAttempt:
    """Watches a client connect, to learn why it failed and to stop its I/O thread.

    A constructor that fails says only that it timed out, and leaves that thread running.
    """

    def __init__(self, network_class: Any, auto_creates: bool = False) -> None:
        self._auto_creates = auto_creates
        self._network_class = network_class
        self._network: Any = None
        self._cause: Exception | None = None
        self._is_logging_in = False

    def network(self, **config: Any) -> Any:
        """Build the client's network layer with our hooks in it. Pass this as `kafka_client`."""
        self._network = self._network_class(**config)
        manager = self._network._manager
        # The library takes `allow_auto_create_topics`, but never hands it on to here.
        manager.cluster.config["allow_auto_create_topics"] = self._auto_creates
        connect = manager._connect

        def watched(node: Any, connection: Any, **options: Any) -> Any:
            log_in = connection._sasl_authenticate

            async def watched_log_in(*arguments: Any, **named: Any) -> None:
                self._is_logging_in = True
                await log_in(*arguments, **named)
                self._is_logging_in = False

            connection._sasl_authenticate = watched_log_in
            connection.init_future.add_errback(self._failed)
            return connect(node, connection, **options)

        manager._connect = watched
        return self._network

    def abandon(self) -> Exception | None:
        """Stop the I/O thread, and return the first connection error, if there was one."""
        cause = self._cause
        with suppress(Exception):
            self._network.close()
        return cause

    def _failed(self, error: Exception) -> None:
        # The broker refuses a login and disconnects, and the library reports only the disconnect.
        if self._is_logging_in and isinstance(error, KafkaConnectionError):
            error = SaslAuthenticationFailedError()
        self._cause = self._cause or error
