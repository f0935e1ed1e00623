"""Makes short questions from templates, so that each one's answer is known."""

import random
from typing import NamedTuple

KINDS = {
    "an animal": ["dog", "cat", "horse", "cow", "sheep", "rabbit", "mouse", "goat"],
    "a food": ["bread", "cheese", "rice", "soup", "cake", "butter", "pasta", "salad", "pizza"],
    "a vehicle": ["car", "bus", "train", "truck", "boat", "bicycle", "ship", "taxi", "plane"],
    "a color": ["red", "blue", "green", "yellow", "black", "white", "brown", "pink", "purple"],
    "a job": ["doctor", "teacher", "farmer", "nurse", "pilot", "lawyer", "judge", "chef"],
    "a room": ["kitchen", "bedroom", "bathroom", "garage", "office", "basement", "lobby"],
}
COLORS, JOBS, ROOMS = KINDS["a color"], KINDS["a job"], KINDS["a room"]
THINGS = ["key", "book", "hat", "cup", "bag", "coat", "pen", "lamp", "ball", "phone"]
OPINIONS = {
    "positive": ["delicious", "fresh", "perfect", "worth the wait", "not bad at all", "a treat"],
    "negative": ["awful", "stale", "burnt", "not worth the price", "far from good", "a letdown"],
}
OPPOSITES = [("taller", "shorter"), ("older", "younger"), ("faster", "slower")]


class Question(NamedTuple):
    prompt: str
    options: list[str]
    answer: str


def look_up(rng: random.Random) -> Question:
    things, colors = rng.sample(THINGS, 3), rng.sample(COLORS, 3)
    facts = " ".join(f"The {t} is {c}." for t, c in zip(things, colors, strict=True))
    asked = rng.randrange(3)
    return Question(f"{facts} What color is the {things[asked]}?", colors, colors[asked])


def kind_of(rng: random.Random) -> Question:
    kinds = rng.sample(list(KINDS), 3)
    words, asked = [rng.choice(KINDS[kind]) for kind in kinds], rng.randrange(3)
    return Question(f"Which is {kinds[asked]}: {', '.join(words)}?", words, words[asked])


def moved(rng: random.Random) -> Question:
    thing, (old, new) = rng.choice(THINGS), rng.sample(ROOMS, 2)
    when, answer = rng.choice([(f"is the {thing} now", new), (f"was the {thing} before", old)])
    story = f"The {thing} was moved from the {old} to the {new}."
    return Question(f"{story} Which room {when} in?", [old, new], answer)


def who_has(rng: random.Random) -> Question:
    jobs, things = rng.sample(JOBS, 2), rng.sample(THINGS, 2)
    facts = " ".join(f"The {j} has the {t}." for j, t in zip(jobs, things, strict=True))
    asked = rng.randrange(2)
    return Question(f"{facts} Who has the {things[asked]}?", jobs, jobs[asked])


def review(rng: random.Random) -> Question:
    mood = rng.choice(list(OPINIONS))
    text = f"The {rng.choice(KINDS['a food'])} was {rng.choice(OPINIONS[mood])}."
    return Question(f"Review: {text} Is it positive or negative?", list(OPINIONS), mood)


def compared(rng: random.Random) -> Question:
    pair, words = rng.sample(KINDS["an animal"], 2), rng.choice(OPPOSITES)
    said, asked = rng.choice(words), rng.choice(words)
    story = f"The {pair[0]} is {said} than the {pair[1]}."
    return Question(f"{story} Which is {asked}?", pair, pair[said != asked])


def ruled_out(rng: random.Random) -> Question:
    thing, colors = rng.choice(THINGS), rng.sample(COLORS, 2)
    wrong, right = rng.sample(colors, 2)
    story = f"The {thing} is {colors[0]} or {colors[1]}. It is not {wrong}."
    return Question(f"{story} What color is it?", colors, right)


TEMPLATES = [look_up, kind_of, moved, who_has, review, compared, ruled_out]


def make_questions(count: int, seed: int) -> list[Question]:
    rng = random.Random(seed)
    return [rng.choice(TEMPLATES)(rng) for _ in range(count)]
