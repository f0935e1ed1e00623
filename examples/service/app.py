"""Routes support tickets to a set of teams that holds the right one 90% of the time."""

import math
import os
import re
import uuid
from typing import Literal

from fastapi import FastAPI
from pydantic import BaseModel, Field

from monitor import Client, Reporter

Team = Literal["account", "billing", "shipping"]

MODEL, VERSION = "tickets", "v1"
KEYWORDS: dict[Team, set[str]] = {
    "account": {"email", "locked", "login", "password"},
    "billing": {"card", "charged", "invoice", "refund"},
    "shipping": {"address", "late", "lost", "parcel"},
}

# Both survive a fork, so they may be made at import, before `gunicorn --preload` starts its workers.
client = Client(os.environ.get("THRESHOLDS_SOURCE", "http://127.0.0.1:9464"))
reporter = Reporter(
    os.environ.get("KAFKA_SERVERS", "127.0.0.1:19092"),
    predictions_topic=os.environ.get("PREDICTIONS_TOPIC", "predictions"),
    labels_topic=os.environ.get("LABELS_TOPIC", "labels"),
)
app = FastAPI(title="Ticket routing")


class Ticket(BaseModel):
    text: str = Field(max_length=10_000)


class Routing(BaseModel):
    id: str
    teams: list[Team]
    revision: int | None
    stale: bool
    worker: int


class Feedback(BaseModel):
    id: str = Field(min_length=1, max_length=64)
    team: Team


def predict(text: str) -> dict[Team, float]:
    """The model: a softmax over keyword counts."""
    words = set(re.findall(r"\w+", text.lower()))
    weights = {team: math.exp(len(words & keywords)) for team, keywords in KEYWORDS.items()}
    total = sum(weights.values())
    return {team: weight / total for team, weight in weights.items()}


# Neither the client nor the reporter waits on I/O, so these can run on the event loop.
@app.post("/route")
async def route(ticket: Ticket) -> Routing:
    ticket_id = uuid.uuid4().hex
    decision = client.decide(
        {"id": ticket_id, "model": MODEL, "model_version": VERSION, "probs": predict(ticket.text)}
    )
    reporter.decision(decision)
    return Routing(
        id=ticket_id,
        teams=decision.output,
        revision=decision.revision,
        stale=decision.stale,
        worker=os.getpid(),
    )


@app.post("/feedback", status_code=204)
async def feedback(given: Feedback) -> None:
    reporter.label({"id": given.id, "label": given.team})
