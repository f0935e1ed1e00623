"""Writes predictions and labels with Confluent's own serializers."""

import json
import warnings

from monitor.adapters.registry.client import Schema
from monitor.adapters.registry.descriptors import message_types

with warnings.catch_warnings(record=True):  # The package forces a warning.
    from confluent_kafka.schema_registry import Schema as Registered
    from confluent_kafka.schema_registry import SchemaReference, SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroSerializer
    from confluent_kafka.schema_registry.json_schema import JSONSerializer
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.message_factory import GetMessageClass

SERVED_PROTO = 'syntax = "proto3"; message Served { double threshold = 1; string token = 2; }'
PROTO = """syntax = "proto3"; import "served.proto";
message Prediction {
  string id = 1; string model = 2; map<string, double> probs = 3; Served served = 4; %s
}
message Feedback { message Label { string id = 1; string label = 2; %s } }
message Key { string id = 1; }"""


def record(name, /, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def _shape(event):
    return "Prediction" if "probs" in event else "Label" if "label" in event else "Key"


class Writer:
    """Version 2 of a schema has one more field."""

    def __init__(self, url, encoding, version=1):
        self._client = SchemaRegistryClient({"url": url})
        self._make, self._version = getattr(self, f"_{encoding}"), version
        self._serializers = {}

    def __call__(self, topic, event):
        shape = _shape(event)
        if shape not in self._serializers:
            self._serializers[shape] = self._make(shape)
        context = SerializationContext(topic, "key" if shape == "Key" else "value")
        return self._serializers[shape](event, context)

    def _avro(self, shape):
        served = json.dumps(record("Served", threshold="double", token="string"))
        self._client.register_schema("served", Registered(served, "AVRO"))
        probs = {"type": "map", "values": "double"}
        fields = {
            "Prediction": {"model": "string", "probs": probs, "served": ["null", "Served"]},
            "Label": {"label": {"type": "enum", "name": "Class", "symbols": list("ABCD")}},
            "Key": {},
        }[shape]
        schema = record(shape, id="string", **fields)
        if self._version == 2:
            schema["fields"].insert(0, {"name": "note", "type": "string", "default": "new"})
        references = [SchemaReference("Served", "served", 1)] * (shape == "Prediction")
        return AvroSerializer(self._client, Registered(json.dumps(schema), "AVRO", references))

    def _protobuf(self, shape):
        more = "string note = 9;" * (self._version == 2)
        schema = Schema("PROTOBUF", PROTO % (more, more), {"served.proto": SERVED_PROTO})
        prediction, feedback, key = message_types(schema)
        types = {"Prediction": prediction, "Label": feedback.nested_types[0], "Key": key}
        message = GetMessageClass(types[shape])
        serialize = ProtobufSerializer(message, self._client)
        return lambda event, context: serialize(message(**event), context)

    def _json_schema(self, shape):
        draft = "http://json-schema.org/draft-07/schema#"
        schema = {
            "$schema": draft,
            "title": shape,
            "type": "object",
            "$comment": str(self._version),
        }
        return JSONSerializer(json.dumps(schema), self._client, conf={"validate": False})

    def _json(self, _):
        return lambda event, _: json.dumps(event).encode()
