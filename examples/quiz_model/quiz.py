"""Serves a language model's answers to a quiz that gets harder half-way, and labels them late."""

import argparse
import json
import random
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from statistics import fmean
from typing import Any, NamedTuple

import torch
from kafka import KafkaProducer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from monitor import Client, Decision
from monitor.scores import option_probs

MODEL = "google/flan-t5-small"
PEOPLE = ["Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry"]
# Each city is one token, so the first token of a reply is a whole answer.
CITIES = ["Paris", "Rome", "Berlin", "Madrid", "London", "Vienna", "Dublin", "Boston"]
MONITORED = ("adaptive", "frozen")
LABEL_DELAY_QUESTIONS = 25
BLOCK_QUESTIONS = 200


class Question(NamedTuple):
    prompt: str
    options: list[str]
    answer: str


class Served(NamedTuple):
    answer: str
    likeliest: str
    decisions: dict[str, Decision]


def make_question(rng: random.Random, hard: bool) -> Question:
    """An easy question is answered by one fact. A hard one needs two."""
    *residents, guest = rng.sample(PEOPLE, 5)
    homes = dict(zip(residents, rng.sample(CITIES, 4), strict=True))
    facts = [f"{person} lives in {city}." for person, city in homes.items()]
    host = rng.choice(residents)
    if hard:
        facts.append(f"{guest} lives with {host}.")
    rng.shuffle(facts)
    subject = guest if hard else host
    prompt = f"Answer with a city.\n{' '.join(facts)}\nQuestion: Where does {subject} live?"
    return Question(prompt, sorted(homes.values()), homes[host])


class LanguageModel:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForSeq2SeqLM.from_pretrained(name).eval()

    @torch.inference_mode()
    def complete(self, prompt: str) -> dict[str, Any]:
        """One token with its top 20, shaped as a completions server would send it."""
        start = torch.tensor([[self._model.config.decoder_start_token_id]])
        inputs = self._tokenizer(prompt, return_tensors="pt")
        top = self._model(**inputs, decoder_input_ids=start).logits[0, -1].log_softmax(-1).topk(20)
        tokens = self._tokenizer.convert_ids_to_tokens(top.indices.tolist())
        values = top.values.tolist()
        logprobs = {
            "tokens": tokens[:1],
            "token_logprobs": values[:1],
            "top_logprobs": [dict(zip(tokens, values, strict=True))],
        }
        return {"choices": [{"logprobs": logprobs}]}


def serve(
    questions: list[Question], model: LanguageModel, client: Client, producer: KafkaProducer
) -> Iterator[Served]:
    late_labels: deque[bytes] = deque()
    for question in questions:
        event_id = uuid.uuid4().hex  # A repeated id would be counted as a duplicate.
        probs = option_probs(model.complete(question.prompt), question.options)
        decisions = {
            name: client.decide({"id": event_id, "model": name, "probs": probs})
            for name in MONITORED
        }
        for decision in decisions.values():
            producer.send("predictions", decision.event)
        late_labels.append(json.dumps({"id": event_id, "label": question.answer}).encode())
        if len(late_labels) > LABEL_DELAY_QUESTIONS:
            producer.send("labels", late_labels.popleft())
        yield Served(question.answer, max(probs, key=probs.__getitem__), decisions)
    for label in late_labels:
        producer.send("labels", label)


def describe(block: list[Served]) -> str:
    parts = [f"accuracy {fmean(each.likeliest == each.answer for each in block):.3f}"]
    for name in MONITORED:
        coverage = fmean(each.answer in each.decisions[name].output for each in block)
        size = fmean(len(each.decisions[name].output) for each in block)
        parts.append(f"{name}: coverage {coverage:.3f}, size {size:.2f}")
    return " | ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", default="127.0.0.1:19092")
    parser.add_argument("--monitor", default="http://127.0.0.1:9464")
    parser.add_argument("--questions", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)
    rng, total = random.Random(args.seed), args.questions
    questions = [make_question(rng, hard=number >= total // 2) for number in range(total)]
    with closing(Client(args.monitor)) as client:
        if not client.wait_ready(30):
            raise SystemExit(f"no thresholds at {args.monitor}: is the monitor running?")
        model = LanguageModel(MODEL)
        with closing(KafkaProducer(bootstrap_servers=args.kafka)) as producer:
            block = []
            for count, served in enumerate(serve(questions, model, client, producer), 1):
                block.append(served)
                if len(block) == BLOCK_QUESTIONS or count == total:
                    print(f"{count:5} | {describe(block)}", flush=True)
                    block.clear()
            producer.flush()


if __name__ == "__main__":
    main()
