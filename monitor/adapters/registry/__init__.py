"""Reads records in Schema Registry's wire format. Only this file imports without the extra."""

import tempfile
from importlib import import_module
from typing import TYPE_CHECKING

from monitor.config import Config
from monitor.formats.errors import ConfigError

if TYPE_CHECKING:
    from monitor.adapters.registry.schemas import Schemas

# Those that only some schemas need would otherwise be missed days after the start.
_NEEDED = ("confluent_kafka", "fastavro", "google.protobuf", "google.type", "grpc_tools", "httpx")


def open_schemas(config: Config) -> "Schemas | None":
    """None if no registry is set. It does not call the registry."""
    if config.schema_registry is None:
        return None
    try:
        for name in _NEEDED:
            import_module(name)
    except ImportError:
        raise ConfigError(
            'schema_registry needs the extra `registry`: pip install "conformal-monitor[registry]"'
        ) from None
    from monitor.adapters.registry.client import RegistryClient
    from monitor.adapters.registry.schemas import Schemas

    try:
        tempfile.gettempdir()
    except FileNotFoundError:  # A container with a read-only root. protoc needs a folder.
        tempfile.tempdir = str(config.state_dir.absolute())
    keyed = {each.topic for each in config.all_inputs if each.reads_key}
    return Schemas(RegistryClient(config.schema_registry).schema, keyed)
