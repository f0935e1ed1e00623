"""Turns what a language model returns into the numbers that a prediction carries.

Replies are those of OpenAI's chat and legacy completions, which vLLM also speaks.
"""

import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

__all__ = ["NoInformation", "agreement", "clusters", "mean_logprob", "option_probs"]

_ZERO_LOGPROB = -9999.0
_BLANKS = " \t\r\nĠĊ▁"  # With byte-level BPE's space and newline, and SentencePiece's space.
_LINE_END = re.compile(r"\r\n?|\n")  # `splitlines` would also cut at a U+2028 inside a token.
_EVENT_FIELDS = ("data:", "event:", "id:", "retry:", ":")

_Answer = TypeVar("_Answer")
_Sample = TypeVar("_Sample")


class NoInformation(ValueError):
    """The reply has nothing to score. A placeholder number would be calibrated as if it were real."""


class _Token(NamedTuple):
    """One generated token, with its log-probability and the top alternatives."""

    text: str
    logprob: float
    top: list[tuple[str, float]]


def option_probs(
    reply: object, options: Iterable[str], *, position: int | None = None, choice: int = 0
) -> dict[str, float]:
    """Each option's probability at one token of the reply, summed over its spellings.

    The token is the first that is not blank, or else the one at `position`. The result is not
    renormalised, and an option outside `top_logprobs` has probability 0.
    """
    names = {option.strip(_BLANKS): option for option in options}
    if not names or "" in names:
        raise ValueError("`options` must name one option or more, none of them blank")
    token = _token_at(_tokens(reply, choice), position)
    if not token.top:
        raise NoInformation("no information: `top_logprobs` is empty; ask for it in the request")
    probs = dict.fromkeys(names.values(), 0.0)
    listed = any(text == token.text for text, _ in token.top)
    for text, logprob in token.top if listed else [*token.top, (token.text, token.logprob)]:
        if (option := names.get(text.strip(_BLANKS))) is not None:
            probs[option] += math.exp(logprob)
    if not any(probs.values()):
        seen = [text for text, _ in token.top[:5]]
        raise NoInformation(
            f"no information: every option has probability 0; the top tokens are {seen}"
        )
    return probs


def mean_logprob(reply: object, *, choice: int = 0) -> float:
    """The reply's log-probability per token: `-inf` if any token has probability 0."""
    tokens = _tokens(reply, choice)
    return math.fsum(token.logprob for token in tokens) / len(tokens)


def agreement(
    answer: _Answer,
    samples: Iterable[_Sample],
    agrees: Callable[[_Answer, _Sample], object] = operator.eq,
) -> float:
    """The share of samples for which `agrees(answer, sample)` holds. A claim is an answer too."""
    votes = [bool(agrees(answer, sample)) for sample in samples]
    if not votes:
        raise NoInformation("no information: there are no samples")
    return sum(votes) / len(votes)


def clusters(
    samples: Iterable[_Sample], agrees: Callable[[_Sample, _Sample], object] = operator.eq
) -> list[int]:
    """A number for each sample: that of the first cluster whose first member it agrees with.

    Later samples never change an earlier number, so stopping early does not either.
    """
    founders: list[_Sample] = []
    numbers = []
    for sample in samples:
        matches = (number for number, founder in enumerate(founders) if agrees(founder, sample))
        numbers.append(next(matches, len(founders)))
        if numbers[-1] == len(founders):
            founders.append(sample)
    return numbers


def _token_at(tokens: list[_Token], position: int | None) -> _Token:
    if position is None:
        return next((token for token in tokens if token.text.strip(_BLANKS)), tokens[0])
    if not -len(tokens) <= position < len(tokens):
        raise NoInformation(f"no information: no position {position} in {len(tokens)} tokens")
    return tokens[position]


def _tokens(reply: object, choice: int) -> list[_Token]:
    chunks = list(_chunks(reply))  # Outside the `try`, so a live stream's errors pass unchanged.
    try:
        tokens = [token for chunk in chunks for token in _chunk_tokens(chunk, choice)]
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"not an OpenAI-style reply: {error!r}") from error
    if not tokens:
        raise NoInformation(
            f"no information: choice {choice} has no tokens with `logprobs`; ask for them in the request"
        )
    return tokens


def _chunks(reply: object) -> Iterator[Mapping[str, Any]]:
    """A whole reply is read as a stream of one chunk."""
    if isinstance(reply, Mapping):
        yield reply
    elif hasattr(reply, "model_dump"):
        yield reply.model_dump()
    elif isinstance(reply, bytes | bytearray):
        yield from _chunks(reply.decode())
    elif isinstance(reply, str):
        for payload in _payloads(reply):
            yield from _chunks(_parse(payload))
    elif isinstance(reply, Iterable):
        for part in reply:
            yield from _chunks(part)
    else:
        raise ValueError(f"not an OpenAI-style reply: {type(reply).__name__}")


def _payloads(text: str) -> list[str]:
    """The JSON in a response body, or in some whole lines of server-sent events."""
    text = text.strip()
    if text and not text.startswith(_EVENT_FIELDS):
        return [text]
    data = [line[5:].strip() for line in _LINE_END.split(text) if line.startswith("data:")]
    return [payload for payload in data if payload not in ("", "[DONE]")]


def _parse(payload: str) -> object:
    try:
        return json.loads(payload)
    except json.JSONDecodeError as error:
        raise ValueError(f"not an OpenAI-style reply: {payload[:40]!r} is not JSON") from error


def _chunk_tokens(chunk: Mapping[str, Any], choice: int) -> Iterator[_Token]:
    if error := chunk.get("error"):
        raise NoInformation(f"no information: the server reported an error: {error}")
    for place, entry in enumerate(chunk["choices"]):
        if entry.get("index", place) != choice:
            continue
        message = entry.get("message") or entry.get("delta") or {}
        logprobs = entry.get("logprobs") or {}
        if message.get("refusal") or logprobs.get("refusal"):
            raise NoInformation("no information: the model refused")
        if entry.get("finish_reason") == "content_filter":
            raise NoInformation("no information: a content filter cut the reply")
        yield from _legacy_tokens(logprobs) if logprobs.get("tokens") else _chat_tokens(logprobs)


def _chat_tokens(logprobs: Mapping[str, Any]) -> Iterator[_Token]:
    for entry in logprobs.get("content") or ():
        top = [(each["token"], each["logprob"]) for each in entry.get("top_logprobs") or ()]
        yield _token(entry["token"], entry["logprob"], top)


def _legacy_tokens(logprobs: Mapping[str, Any]) -> Iterator[_Token]:
    texts = logprobs["tokens"]
    tops = logprobs.get("top_logprobs") or [None] * len(texts)
    for text, logprob, top in zip(texts, logprobs["token_logprobs"], tops, strict=True):
        yield _token(text, logprob, (top or {}).items())


def _token(text: str, logprob: Any, top: Iterable[tuple[str, Any]]) -> _Token:
    return _Token(text, _logprob(logprob), [(each, _logprob(value)) for each, value in top])


def _logprob(given: Any) -> float:
    if given is None:
        raise NoInformation("no information: a token's logprob is null, as with `echo`")
    logprob = float(given)
    if not logprob <= 0.01:  # Rounding can pass 0 by a little. Written so that NaN fails too.
        raise ValueError(f"not a log-probability: {given!r}")
    return logprob if logprob > _ZERO_LOGPROB else -math.inf
