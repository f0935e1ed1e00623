"""Replies of each API, as its maker's own objects and as the JSON that those are read from."""

import json
from math import log

import ollama
import pytest
from google.genai.types import GenerateContentResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter
from pytest import approx

from monitor.scores import NoInformation, mean_logprob, option_probs

B = {"B": 0.7, "A": 0.2}
EXPECTED = approx({"A": 0.2, "B": 0.7})
DOUBT = {"A": 0.6, "B": 0.3}
"""Within reasoning, where it says nothing of the answer."""


def tops(*tokens):
    """A text is a token with no alternative. Of a table, the first was sampled."""
    return [{each: 1.0} if isinstance(each, str) else each for each in tokens]


def said(tokens):
    return "".join(next(iter(each)) for each in tokens)


def listed(tokens):
    rows = [
        [{"token": t, "logprob": log(p), "bytes": []} for t, p in top.items()] for top in tokens
    ]
    return [{**row[0], "top_logprobs": row} for row in rows]


def chat(tokens, text=None, reasoning=None, key="message"):
    message = {"role": "assistant", "content": said(tokens) if text is None else text}
    choice = {"index": 0, "finish_reason": "stop", "logprobs": {"content": listed(tokens)}}
    kind = "chat.completion" if key == "message" else "chat.completion.chunk"
    choices = [{**choice, key: message | {"reasoning_content": reasoning}}]
    return {"id": "c", "created": 0, "model": "m", "object": kind, "choices": choices}


def message(tokens, **fields):
    part = {
        "type": "output_text",
        "text": said(tokens),
        "annotations": [],
        "logprobs": listed(tokens),
    }
    whole = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return {**whole, "content": [part], **fields}


def response(*items, **fields):
    fixed = {"id": "r", "created_at": 0, "model": "m", "object": "response", "tool_choice": "auto"}
    output = [{"type": "reasoning", "id": "t", "summary": []}, *items]
    return {**fixed, "parallel_tool_calls": True, "tools": [], "output": output, **fields}


def response_events(tokens):
    preamble = message(tops(DOUBT), id="p", phase="commentary")
    place = {"item_id": "m", "output_index": 1, "content_index": 0}
    delta = {"type": "response.output_text.delta", **place}
    events = [
        {"type": "response.created", "response": response()},
        {"type": "response.output_item.added", "item": preamble, "output_index": 0},
        {**delta, "item_id": "p", "delta": "A", "logprobs": listed(tops(DOUBT))},
        *({**delta, "delta": said([each]), "logprobs": listed([each])} for each in tokens),
        {
            "type": "response.output_text.done",
            **place,
            "text": said(tokens),
            "logprobs": listed(tokens),
        },
        {"type": "response.completed", "response": response(preamble, message(tokens))},
    ]
    return [each | {"sequence_number": at} for at, each in enumerate(events)]


def gemini(tokens, parts=None, **fields):
    rows = [
        [{"token": t} | ({"logProbability": log(p)} if p < 1 else {}) for t, p in top.items()]
        for top in tokens
    ]
    result = {
        "chosenCandidates": [row[0] for row in rows],
        "topCandidates": [{"candidates": row} for row in rows],
    }
    content = {"role": "model", "parts": parts or [{"text": said(tokens)}]}
    return {"candidates": [{"content": content, "logprobsResult": result, **fields}]}


def ollama_chat(tokens, text=None, thinking=None):
    content = said(tokens) if text is None else text
    fields = {"role": "assistant", "content": content, "thinking": thinking}
    return {"model": "m", "done": False, "message": fields, "logprobs": listed(tokens)}


def ollama_generate(tokens):
    return {"model": "m", "done": True, "response": said(tokens), "logprobs": listed(tokens)}


APIS = {
    "chat": (ChatCompletion, lambda tokens: [chat(tokens)]),
    "chat stream": (ChatCompletionChunk, lambda tokens: [chat([t], key="delta") for t in tokens]),
    "responses": (Response, lambda tokens: [response(message(tokens))]),
    "responses stream": (ResponseStreamEvent, response_events),
    "responses deltas": (ResponseStreamEvent, lambda tokens: response_events(tokens)[:-1]),
    "gemini": (GenerateContentResponse, lambda tokens: [gemini(tokens, finishReason="STOP")]),
    "gemini stream": (
        GenerateContentResponse,
        lambda tokens: [*(gemini([t]) for t in tokens), {"usageMetadata": {}}],
    ),
    "ollama": (ollama.GenerateResponse, lambda tokens: [ollama_generate(tokens)]),
    "ollama stream": (ollama.ChatResponse, lambda tokens: [ollama_chat([t]) for t in tokens]),
}


@pytest.mark.parametrize(("shape", "chunks_of"), APIS.values(), ids=APIS)
def test_every_api_is_scored_like_a_chat_completion(shape, chunks_of):
    chunks = chunks_of(tops("**", B, {"**": 0.5}))
    objects = list(map(TypeAdapter(shape).validate_python, chunks))
    lines = [json.dumps(each) for each in chunks]
    events = "".join(f"event: x\ndata: {line}\n\n" for line in lines)
    forms = [chunks, objects, "\n".join(lines) + "\n", events, json.dumps(chunks, indent=1)]
    for reply in forms + [chunks[0], objects[0]] * (len(chunks) == 1):
        assert option_probs(reply, "AB") == EXPECTED
        assert mean_logprob(reply) == approx(log(0.35) / 3)


@pytest.mark.parametrize(
    "reply",
    [
        chat(tops("<think>", DOUBT, "?", "</think>", "\n\n", B)),
        chat(tops(DOUBT, "?", "</", "think", ">\n", B)),
        chat(tops("<think>", DOUBT, "</think>", B, "<|im_end|>"), "B", reasoning="A"),
        chat(tops(DOUBT, "?", "Ċ", B, "<|im_end|>"), "\nB", reasoning="A?"),
        chat(tops(B), reasoning="Only the answer has logprobs."),
        chat(
            tops(
                "<|channel|>",
                "analysis",
                "<|message|>",
                DOUBT,
                "<|end|>",
                "<|channel|>",
                "final",
                "<|message|>",
                B,
                "<|return|>",
            )
        ),
        [ollama_chat(tops(DOUBT), "", thinking="A"), ollama_chat(tops(B))],
        gemini(tops(DOUBT, B), [{"text": "A", "thought": True}, {"text": "B"}]),
        chat(tops("**", B, "**")),
        chat(tops({"**B": 0.5, "B.": 0.2, "(A": 0.2}, "**")),
        chat(tops(B, ".", " A", " is", " wrong")),
        chat(tops(B, " is", " right")),
        chat(tops(B, "")),
    ],
)
def test_the_answers_token_is_scored(reply):
    assert option_probs(reply, "AB") == EXPECTED


@pytest.mark.parametrize("last", [{"": 1e-9, "A": 0.1}, {"<|eot_id|>": 0.8, "A": 0.1}, "\n"])
def test_the_last_position_is_the_last_token_that_says_something(last):
    reply = chat(tops("Answer", ":", B, last))
    assert (
        option_probs(reply, "AB", position=-1) == option_probs(reply, "AB", position=-2) == EXPECTED
    )


def test_the_mean_leaves_out_reasoning_and_an_empty_last_token():
    reply = chat(tops("<think>", DOUBT, "</think>", B, {"": 1e-99}))
    assert mean_logprob(reply) == approx(log(0.7))


def test_a_reply_of_one_token_that_is_no_option_still_gives_the_options_mass():
    assert option_probs(chat(tops({"The": 0.1, **B})), "AB") == EXPECTED


def test_an_option_may_itself_be_markup():
    assert option_probs(chat(tops({"*": 0.6, "+": 0.3}, " 2")), "*+") == approx(
        {"*": 0.6, "+": 0.3}
    )


REFUSAL = message([], content=[{"type": "refusal", "refusal": "No."}])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (chat(tops("<think>", DOUBT)), "ends within its reasoning"),
        (chat(tops("<think>", DOUBT, "</think>", "\n")), "no answer follows"),
        (chat(tops("<think>", "</think", {">B": 0.9, "A": 0.1})), "one token holds both"),
        (chat(tops(DOUBT), "", reasoning="A"), "cannot be told"),
        (chat(tops(DOUBT), "B", reasoning="A"), "cannot be told"),
        (chat(tops({"The": 0.9, "A": 0.1}, " answer", " is", B)), "starts with 'The'"),
        (chat(tops(DOUBT, " good", " choice", " is", " B")), "'A' may be a word"),
        (response(REFUSAL), "refused"),
        (response(message(tops(B)), incomplete_details={"reason": "content_filter"}), "filter"),
        ([{"type": "response.failed", "response": response(error={"message": "busy"})}], "busy"),
        ([{"type": "error", "message": "busy"}], "busy"),
        ([{"type": "response.refusal.delta", "delta": "No."}], "refused"),
        (GenerateContentResponse(**gemini(tops(B), finishReason="SAFETY")), "SAFETY"),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "blocked"),
        ({"error": "model not found"}, "model not found"),
        (ollama.GenerateResponse(response="B", done=True), "no tokens with `logprobs`"),
    ],
)
def test_where_the_answers_token_cannot_be_told_it_raises(reply, cause):
    with pytest.raises(NoInformation, match=cause):
        option_probs(reply, "AB")
