"""Turns a registry's Protobuf schema, as `.proto` text or as a descriptor, into message types."""

import re
import subprocess
import sys
import tempfile
import warnings
from base64 import b64decode
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from monitor.adapters.registry.client import Schema, Unavailable

_PROTOC_SECONDS = 60
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
# Serializers register no reference for these, as every registry is taken to know them.
_GOOGLE = re.compile(r"google/(protobuf|type)/\w+\.proto")
_CONFLUENT = {
    "confluent/meta.proto": "confluent_kafka.schema_registry.confluent.meta_pb2",
    "confluent/type/decimal.proto": "confluent_kafka.schema_registry.confluent.types.decimal_pb2",
    "confluent/types/decimal.proto": "confluent_kafka.schema_registry.confluent.types.decimal_pb2",
}
# Java's serializer spells a map out as its entry type, with an option that protoc refuses in text.
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
_MAP_ENTRY_STAND_IN = "option no_standard_descriptor_accessor = true;"

_Files = dict[str, Any]
"""Descriptors by file name, each after its imports."""


def message_types(schema: Schema) -> list[Any]:
    """The descriptors of the schema's top-level messages, in the order of its file."""
    files: _Files = {}
    for name, text in (*schema.references.items(), ("the-schema-itself.proto", schema.text)):
        if re.fullmatch(r"[A-Za-z0-9+/=\s]+", text):
            file = FileDescriptorProto.FromString(b64decode(text))
            _add_built_in(file.dependency, files)
        else:
            _add_built_in(_IMPORT.findall(text), files)
            file = _compile(text, files)
        file.name = name
        files[name] = file
    pool = DescriptorPool()  # Its own, since two versions of a schema use the same names.
    for each in files.values():
        pool.Add(each)
    built = pool.FindFileByName(file.name).message_types_by_name
    return [built[message.name] for message in file.message_type]


def _add_built_in(names: Iterable[str], files: _Files) -> None:
    for name in names:
        if name not in files and (name in _CONFLUENT or _GOOGLE.fullmatch(name)):
            module = _CONFLUENT.get(name) or name.replace(".proto", "_pb2").replace("/", ".")
            with warnings.catch_warnings(record=True):  # Confluent's package forces a warning.
                serialized = import_module(module).DESCRIPTOR.serialized_pb
            file = FileDescriptorProto.FromString(serialized)
            file.name = name
            _add_built_in(file.dependency, files)
            files[name] = file


def _compile(text: str, imports: _Files) -> Any:
    """Imports go in as descriptors, so that no name from the registry becomes a path."""
    source = "the-schema-to-compile.proto"
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=in", "-oout"]
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, source).write_bytes(_MAP_ENTRY.sub(_MAP_ENTRY_STAND_IN, text).encode())
            known = FileDescriptorSet(file=imports.values())
            Path(folder, "in").write_bytes(known.SerializeToString())
            done = subprocess.run(
                [*command, source], cwd=folder, capture_output=True, timeout=_PROTOC_SECONDS
            )
            if done.returncode > 0:
                lines = done.stderr.decode(errors="replace").replace(source, "line").splitlines()
                raise ValueError("; ".join(line for line in lines if "warning" not in line.lower()))
            file = FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
    except (OSError, subprocess.TimeoutExpired) as error:
        # The machine's fault and not the schema's, so its records must wait.
        raise Unavailable(
            f"cannot compile a Protobuf schema in a temporary folder: {error}"
        ) from None
    _mark_map_entries(file.message_type)
    return file


def _mark_map_entries(messages: Iterable[Any]) -> None:
    for message in messages:
        if message.options.no_standard_descriptor_accessor and message.name.endswith("Entry"):
            message.options.map_entry = True
        _mark_map_entries(message.nested_type)
