"""Lets a small model answer when it is sure, and hands the other questions to a larger one."""

import argparse
import json
import math
import random
import time
import uuid
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from models import Reply, ask
from questions import make_questions

import monitor

SMALL, LARGER = "google/flan-t5-small", "google/flan-t5-base"
CONFIG = Path(__file__).with_name("monitor.yaml")
CHECKED_SHARE = 0.05
REPLAY_EVERY = 100
SECONDS_BETWEEN_REQUESTS = 0.02


class Request(NamedTuple):
    truth: str
    small: Reply
    larger: Reply


class Served(NamedTuple):
    request: Request
    is_shown: bool
    used_larger: bool


class Replayed:
    """With no Kafka: keeps a log, and replays it now and then for the next threshold."""

    def __init__(self) -> None:
        self._log: dict[str, dict[str, Any]] = {}
        self._threshold = math.inf

    def decide(self, prediction: dict[str, Any]) -> bool:
        if self._log and len(self._log) % REPLAY_EVERY == 0:
            past = monitor.replay(list(self._log.values()), config=CONFIG)
            self._threshold = float(past.summary["streams"][0]["threshold"])
        self._log[prediction["id"]] = {**prediction, "served": {"threshold": self._threshold}}
        return prediction["confidence"] > self._threshold

    def label(self, label: dict[str, Any]) -> None:
        self._log[label["id"]].update(label)


class Live:
    """With a running monitor, as in production."""

    def __init__(self, address: str, kafka: str) -> None:
        self._client, self._reporter = monitor.Client(address), monitor.Reporter(kafka)
        if not self._client.wait_ready(30):
            raise SystemExit(f"no thresholds at {address}: is the monitor running?")

    def decide(self, prediction: dict[str, Any]) -> bool:
        time.sleep(SECONDS_BETWEEN_REQUESTS)  # Or all would be served before the monitor read one.
        decision = self._client.decide(prediction)
        self._reporter.decision(decision)
        return decision.output

    def label(self, label: dict[str, Any]) -> None:
        self._reporter.label(label)


def serve(requests: list[Request], gate: Replayed | Live, labels: str, seed: int) -> list[Served]:
    rng, served = random.Random(f"checks {seed}"), []
    for request in requests:
        event_id, small = uuid.uuid4().hex, request.small
        is_shown = gate.decide({"id": event_id, "model": "small", "confidence": small.confidence})
        is_labelled = rng.random() < CHECKED_SHARE or not is_shown
        if is_labelled:
            # The label judges the small model's answer, whichever one the user got.
            expected = request.larger.answer if labels == "larger" else request.truth
            gate.label({"id": event_id, "correct": small.answer == expected})
        used_larger = is_labelled if labels == "larger" else not is_shown
        served.append(Served(request, is_shown, used_larger))
    return served


def measure(served: list[Served]) -> dict[str, float]:
    requests = [each.request for each in served]
    shown = [each.request for each in served if each.is_shown]
    handed = [each.request for each in served if not each.is_shown]
    wrong_shown = sum(each.small.answer != each.truth for each in shown)
    wrong_handed = sum(each.larger.answer != each.truth for each in handed)
    unlike_larger = sum(each.small.answer != each.larger.answer for each in shown)
    spent = sum(each.small.cpu_seconds for each in requests)
    spent += sum(each.request.larger.cpu_seconds for each in served if each.used_larger)
    return {
        "handed over": len(handed) / len(served),
        "wrong, of those shown": wrong_shown / len(shown) if shown else math.nan,
        "unlike the larger, of those shown": unlike_larger / len(shown) if shown else math.nan,
        "wrong, end to end": (wrong_shown + wrong_handed) / len(served),
        "wrong, small alone": fmean(each.small.answer != each.truth for each in requests),
        "wrong, larger alone": fmean(each.larger.answer != each.truth for each in requests),
        "compute saved": 1 - spent / sum(each.larger.cpu_seconds for each in requests),
    }


def load_requests(count: int, seed: int, folder: Path) -> list[Request]:
    """Both models answer every question, so that each can also be measured alone."""
    questions, path = make_questions(count, seed), folder / f"replies-{count}-{seed}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([ask(SMALL, questions), ask(LARGER, questions)]))
    rows = zip(questions, *json.loads(path.read_text()), strict=True)
    return [Request(each.answer, Reply(*small), Reply(*larger)) for each, small, larger in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", choices=["truth", "larger"], default="truth")
    parser.add_argument("--questions", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shuffle", type=int, default=0, help="another order, and other checks")
    parser.add_argument("--replies", type=Path, default=CONFIG.with_name("replies"))
    parser.add_argument("--monitor", help="a running monitor, such as http://127.0.0.1:9464")
    parser.add_argument("--kafka", default="127.0.0.1:19092")
    args = parser.parse_args()

    gate = Live(args.monitor, args.kafka) if args.monitor else Replayed()
    requests = load_requests(args.questions, args.seed, args.replies)
    if args.shuffle:
        requests = random.Random(args.shuffle).sample(requests, len(requests))
    served = serve(requests, gate, args.labels, args.shuffle)
    whole, late = measure(served), measure(served[len(served) // 2 :])
    print(f"{'':34}{'all':>8}{'second half':>14}")
    for name in whole:
        print(f"{name:34}{whole[name]:8.1%}{late[name]:14.1%}")


if __name__ == "__main__":
    main()
