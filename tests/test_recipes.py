"""Runs each config of `docs/recipes.md` on records of its system."""

import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai
from ruamel.yaml import YAML

from tests.support.core import Core
from tests.test_docs import tagged


def recipe(name, threshold):
    settings = YAML(typ="safe").load(tagged("recipes.md", f"{name}.yaml"))
    for model in settings["models"].values():
        model |= {"adapt": "frozen", "initial_threshold": threshold}
    return Core(**settings)


def test_kserve():
    core, response = recipe("kserve", 0.5), json.loads(tagged("recipes.md", "kserve"))
    for kind, value in (("request", {"id": "b-17", "inputs": []}), ("response", response)):
        core.record("inference-log", value, ce_type=f"org.kubeflow.serving.inference.{kind}")
    core.record("labels", {"id": "b-17-0", "label": "setosa"})
    core.record("labels", {"id": "b-17-1", "label": "virginica"})
    assert core.totals("model_version", "labels", "misses", "skipped") == ("2", 2, 1, 1)


def test_opentelemetry():
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracers, loggers = (
        TracerProvider(shutdown_on_exit=False),
        LoggerProvider(shutdown_on_exit=False),
    )
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    tracer, logger = tracers.get_tracer("app"), loggers.get_logger("app")
    tracer.start_span("GET /").end()
    logger.emit(body="started")
    for number, (confidence, result) in enumerate([(0.9, "pass"), (0.8, "fail"), (0.1, "fail")]):
        named = {gen_ai.GEN_AI_RESPONSE_ID: f"chat-{number}"}
        about = {gen_ai.GEN_AI_RESPONSE_MODEL: "m-1", "app.confidence": confidence}
        tracer.start_span("chat m-1", attributes=named | about).end()
        for name, label in (("toxicity", "fail"), ("correctness", result)):
            found = {
                gen_ai.GEN_AI_EVALUATION_NAME: name,
                gen_ai.GEN_AI_EVALUATION_SCORE_LABEL: label,
            }
            logger.emit(event_name="gen_ai.evaluation.result", attributes=named | found)
    core = recipe("otel", 0.5)
    core.record("otlp_spans", MessageToDict(encode_spans(spans.get_finished_spans())))
    core.record("otlp_logs", MessageToDict(encode_logs(logs.get_finished_logs())))
    names = ("model_version", "predictions", "labels", "misses", "rejected", "conflicting_labels")
    assert core.totals(*names) == ("m-1", 3, 3, 1, {}, 0)


def test_debezium():
    core, update = recipe("debezium", 0.5), json.loads(tagged("recipes.md", "debezium"))
    earlier = {"ts_ms": update["source"]["ts_ms"] - 1}
    create = {"before": None, "after": update["before"], "source": earlier, "op": "c"}
    delete = update | {"before": update["after"], "after": None, "op": "d"}
    core.record("predictions", {"id": "r-17", "probs": {"A": 0.8, "B": 0.2}})
    for change in (create, update, delete, None):
        core.record("shop.public.labels", change)
    assert core.totals("labels", "misses", "skipped", "rejected") == (1, 1, 2, {})


def test_hugging_face():
    core = recipe("huggingface", 0.5)
    for record in map(json.loads, tagged("recipes.md", "huggingface").splitlines()):
        core.record("classified", record)
        core.record("labels", {"id": record["id"], "label": "spam"})
    assert core.totals("labels", "misses", "unlisted") == (2, 1, 0)
