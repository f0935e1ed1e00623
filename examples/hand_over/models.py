"""Has a flan-t5 model pick among each question's options, with one step of its decoder."""

import time
from typing import NamedTuple

from questions import Question

BATCH_QUESTIONS = 32


class Reply(NamedTuple):
    answer: str
    confidence: float
    cpu_seconds: float


def ask(name: str, questions: list[Question]) -> list[Reply]:
    import torch  # Here, so that the rest of the example runs without it.
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name).requires_grad_(False)
    # Prompts of like length share a batch, so each is charged about its own cost.
    order = sorted(range(len(questions)), key=lambda number: len(questions[number].prompt))
    replies = {}
    for first in range(0, len(order), BATCH_QUESTIONS):
        batch, began = order[first : first + BATCH_QUESTIONS], time.process_time()
        inputs = tokenizer([questions[n].prompt for n in batch], padding=True, return_tensors="pt")
        start = torch.full((len(batch), 1), model.config.decoder_start_token_id)
        logits = model(**inputs, decoder_input_ids=start).logits[:, 0]
        seconds = (time.process_time() - began) / len(batch)
        for number, row in zip(batch, logits, strict=True):
            options = questions[number].options
            probs = row[[tokenizer.encode(option)[0] for option in options]].softmax(0)
            replies[number] = Reply(options[probs.argmax()], probs.max().item(), seconds)
    return [replies[number] for number in range(len(questions))]
