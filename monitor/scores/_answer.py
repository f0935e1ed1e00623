"""Finds the answer among a reply's tokens. Where that cannot be told, it raises rather than guess."""

import re
from itertools import accumulate, permutations

from monitor.scores._tokens import NoInformation, Reply, Token

BLANKS = " \t\r\nĠĊ▁"  # With byte-level BPE's space and newline, and SentencePiece's space.

_MARKUP = BLANKS + "*_`\"'()[]#$.:,"
_NO_BLANKS = str.maketrans("", "", BLANKS)
_REASONING_STARTS = re.compile(r"<think(?:ing)?>|<reasoning>|\[THINK]|<\|channel\|>")
_REASONING_ENDS = re.compile(
    r"</think(?:ing)?>|</reasoning>|\[/THINK]|<\|channel\|>final<\|message\|>"
)
_END_OF_TEXT = re.compile(r"<[|｜][^<>]+[|｜]>|</s>|<eos>|<end_of_turn>")  # noqa: RUF001
_REMEDY = "ask for the option alone, or name its `position`"


class Options(dict[str, str]):
    """From each option without its blanks, to the option as it was given."""

    def spelt(self, text: str) -> str | None:
        """The option that a token's text spells, bare or in markup."""
        return self.get(text.strip(BLANKS)) or self.get(text.strip(_MARKUP))


def answer_tokens(reply: Reply) -> list[Token]:
    """Those after any reasoning, without empty ones at the end."""
    tokens = reply.tokens[:]
    while len(tokens) > 1 and not tokens[-1].text:
        tokens.pop()
    texts = [token.text.translate(_NO_BLANKS) for token in tokens]
    start = _answer_start(texts, reply)
    starts = list(accumulate(map(len, texts), initial=0))
    if start not in starts:
        raise NoInformation("no information: one token holds both reasoning and the answer's start")
    answer = tokens[starts.index(start) :]
    if start and all(_is_silent(token) for token in answer):
        raise NoInformation("no information: no answer follows the reasoning")
    return answer


def without_end_marks(answer: list[Token]) -> list[Token]:
    """Some servers list the token that ends the turn, and some do not."""
    end = len(answer)
    while end and _END_OF_TEXT.fullmatch(answer[end - 1].text.strip(BLANKS)):
        end -= 1
    if not end:
        raise NoInformation("no information: the answer is empty")
    return answer[:end]


def option_token(answer: list[Token], options: Options) -> Token:
    """The first that is more than markup. With nothing after it, it need not be an option."""
    said = [
        token
        for token in answer
        if options.spelt(token.text) or (token.text.strip(_MARKUP) and not _is_silent(token))
    ]
    if not said:
        return answer[0]
    first, *rest = said
    chosen = options.spelt(first.text)
    if rest and chosen is None:
        raise NoInformation(
            f"no information: the answer starts with {first.text!r}, which is no option; {_REMEDY}"
        )
    if (
        rest
        and _starts_a_sentence(answer, first)
        and any(options.spelt(token.text) not in (None, chosen) for token in rest)
    ):
        raise NoInformation(
            f"no information: {first.text!r} may be a word, as another option follows; {_REMEDY}"
        )
    return first


def refuse_shared_start(token: Token, options: Options) -> None:
    """The token "1" may be the start of "10", unless the list shows "10" as a token of its own."""
    seen = {options.spelt(text) for text in (token.text, *(text for text, _ in token.top))}
    for short, long in permutations(options, 2):
        if long.startswith(short) and options[short] in seen and options[long] not in seen:
            raise NoInformation(
                f"no information: the token {short!r} may be that option or the start of {long!r}; "
                "use options of which none starts another, such as letters"
            )


def token_at(reply: Reply, position: int) -> Token:
    tokens = reply.tokens
    if not -len(tokens) <= position < len(tokens):
        raise NoInformation(f"no information: no position {position} in {len(tokens)} tokens")
    if position == -1:
        return next((token for token in reversed(tokens) if not _is_silent(token)), tokens[-1])
    return tokens[position]


def _answer_start(texts: list[str], reply: Reply) -> int:
    """In characters, blanks aside."""
    whole = "".join(texts)
    if ends := [found.end() for found in _REASONING_ENDS.finditer(whole)]:
        return ends[-1]
    if _REASONING_STARTS.match(whole):
        raise NoInformation("no information: the reply ends within its reasoning")
    if not reply.has_reasoning:
        return 0
    said = whole.removesuffix(texts[-1]) if _END_OF_TEXT.fullmatch(texts[-1]) else whole
    text = reply.text.translate(_NO_BLANKS)
    if not text or not said.endswith(text):
        raise NoInformation(
            "no information: the answer's tokens cannot be told from the reasoning's"
        )
    return len(said) - len(text)


def _is_silent(token: Token) -> bool:
    text = token.text.strip(BLANKS)
    return not text or bool(_END_OF_TEXT.fullmatch(text))


def _starts_a_sentence(answer: list[Token], first: Token) -> bool:
    """As the "A" of "A good choice is B", which no punctuation ends."""
    following = answer[answer.index(first) + 1].text
    return first.text[-1].isalnum() and following.lstrip(" Ġ▁")[:1].islower()
