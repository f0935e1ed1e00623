"""From a schema to the function that turns its records into JSON, where JSON's limits then apply."""

import msgspec

from monitor.adapters.registry.avro import avro_decoder
from monitor.adapters.registry.client import Schema
from monitor.adapters.registry.decoding import Cursor
from monitor.adapters.registry.protobuf import protobuf_decoder
from monitor.formats import limits
from monitor.formats.errors import Reason, Refusal
from monitor.formats.records import PREFIX_BYTES, ToJson

_DECODERS = {"AVRO": avro_decoder, "PROTOBUF": protobuf_decoder}


def to_json(schema_id: int, schema: Schema) -> ToJson:
    """Raises whatever a library raises for a schema that it cannot use."""
    if schema.type == "JSON":
        return lambda raw: raw[PREFIX_BYTES:]
    if schema.type not in _DECODERS:
        raise ValueError(f"its type is {schema.type!r}, not AVRO, PROTOBUF or JSON")
    decode, name = _DECODERS[schema.type](schema), f"{schema.type.title()} schema {schema_id}"

    def convert(raw: bytes) -> bytes:
        if len(raw) > limits.RECORD_BYTES:
            raise Refusal(Reason.TOO_LARGE, f"the record is over {limits.RECORD_BYTES:,} bytes")
        try:
            return msgspec.json.encode(decode(Cursor(raw, PREFIX_BYTES)))
        except Refusal:
            raise
        except (ValueError, IndexError, OverflowError, RecursionError) as error:
            cause = "it ends too soon" if isinstance(error, IndexError) else error
            raise Refusal(Reason.UNDECODABLE, f"the bytes do not fit the {name}: {cause}") from None

    return convert


def refusing(reason: Reason, detail: str) -> ToJson:
    """For a schema that cannot be had: each of its records is refused."""

    def refuse(_: bytes) -> bytes:
        raise Refusal(reason, detail)

    return refuse
