"""A model's reply, whichever API it came from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_ZERO_LOGPROB = -9999.0


class NoInformation(ValueError):
    """The reply has nothing to score. A placeholder number would be calibrated as if it were real."""

    __module__ = "monitor.scores"


class Token(NamedTuple):
    """One generated token, with its log-probability and the top alternatives."""

    text: str
    logprob: float
    top: list[tuple[str, float]]


@dataclass
class Reply:
    """One choice of a reply, gathered from its chunks."""

    tokens: list[Token] = field(default_factory=list)
    """Some servers include those of the reasoning, and some do not."""
    text: str = ""
    """The answer as the server gave it."""
    has_reasoning: bool = False
    """Whether the server gave reasoning apart from the answer."""
    preambles: set[str] = field(default_factory=set)
    """In the Responses API: the ids of messages that are not the answer."""

    def add(self, text: str, logprob: Any, top: Iterable[tuple[str, Any]]) -> None:
        alternatives = [(each, _logprob(value)) for each, value in top]
        self.tokens.append(Token(text, _logprob(logprob), alternatives))


def refuse_placeholders(tokens: list[Token]) -> None:
    """llama.cpp writes a logprob of 0, with no top tokens, where it did not work one out."""
    bare = [token for token in tokens if not token.top]
    if bare and not any(token.logprob for token in bare):
        raise NoInformation(
            "no information: logprobs of 0 with no `top_logprobs` may be placeholders; ask for "
            "`top_logprobs`, and turn speculative decoding off"
        )


def _logprob(given: Any) -> float:
    if given is None:
        raise NoInformation("no information: a token's logprob is null, as with `echo`")
    logprob = float(given)
    if not logprob <= 0.01:  # Rounding can pass 0 by a little. Written so that NaN fails too.
        raise ValueError(f"not a log-probability: {given!r}")
    return logprob if logprob > _ZERO_LOGPROB else -math.inf
