"""Writes what a team with a judge has: predictions, the judge's labels, and a sheet of reviews.

`python examples/judged.py` writes the first two. `python examples/judged.py PICKS` plays the reviewers:
it writes the true answer of each pick to reviews.csv, a day late.
"""

import csv
import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

DAYS, PER_DAY, OPTIONS = 8, 2000, "ABCDEFGH"
START = datetime(2026, 1, 5, tzinfo=UTC)


def requests() -> Iterator[tuple[dict[str, object], str, str]]:
    """Each prediction, with the truth, and the answer of a judge that often sides with the model."""
    rng = np.random.default_rng(0)
    for number in range(DAYS * PER_DAY):
        probs = rng.dirichlet([0.2] * len(OPTIONS))
        truth = OPTIONS[rng.choice(len(OPTIONS), p=probs)]
        prediction: dict[str, object] = {
            "id": f"r-{number}",
            "ts": (START + timedelta(days=number / PER_DAY)).isoformat(),
            "probs": dict(zip(OPTIONS, probs.round(4).tolist(), strict=True)),
        }
        yield prediction, truth, OPTIONS[probs.argmax()] if rng.random() < 0.5 else truth


def write_logs() -> None:
    with Path("predictions.jsonl").open("w") as log, Path("judge.jsonl").open("w") as judge:
        for prediction, _, opinion in requests():
            print(json.dumps(prediction), file=log)
            label = {"id": prediction["id"], "ts": prediction["ts"], "label": opinion}
            print(json.dumps(label), file=judge)


def write_reviews(picks: Path) -> None:
    truths = {prediction["id"]: truth for prediction, truth, _ in requests()}
    with Path("reviews.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["id", "ts", "label", "priority"])
        for pick in map(json.loads, picks.read_text().splitlines()):
            answered = datetime.fromisoformat(pick["ts"]) + timedelta(days=1)
            sheet.writerow([pick["id"], answered.isoformat(), truths[pick["id"]], 1])


if __name__ == "__main__":
    write_reviews(Path(sys.argv[1])) if sys.argv[1:] else write_logs()
