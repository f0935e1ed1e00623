"""`run` on Avro and Protobuf, from Confluent's serializers and a real registry, against JSON."""

from collections.abc import Iterator

from benchmarks.measure import Result, compared, in_turn
from benchmarks.service import HORIZON_SECONDS, ROUND, Fed
from benchmarks.stand import Bench
from benchmarks.traffic import Traffic
from tests.support.registry import Apicurio
from tests.support.serializers import Writer


def registry(bench: Bench) -> Iterator[Result]:
    size, url = bench.scaled(ROUND), bench.enter_context(Apicurio(bench.folder())).url
    feds = [Fed(bench, Traffic(), size, label_horizon=HORIZON_SECONDS)]
    for encoding in ("avro", "protobuf"):
        fed = Fed(
            bench, Traffic(), size, label_horizon=HORIZON_SECONDS, schema_registry={"url": url}
        )
        fed.stand.encode = Writer(url, encoding)
        feds.append(fed)
    rounds = [fed.warm(size // 10 + 1).round for fed in feds]
    plain, *costs = in_turn(*rounds, rounds=max(bench.rounds, 3))
    for fed in feds:
        fed.check()
    for name, cost in zip(("Avro", "Protobuf"), costs, strict=True):
        yield compared(f"The service, per message of {name}", cost, "JSON", plain, "1.5×")
