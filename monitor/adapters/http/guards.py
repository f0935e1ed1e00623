"""What every route that takes a body checks first."""

import hmac

from starlette.requests import Request

CHALLENGE = {"www-authenticate": "Bearer"}
NO_TOKEN = "the bearer token is missing or wrong"


def has_token(request: Request, token: str) -> bool:
    given = request.headers.get("authorization", "").encode("latin-1")
    return hmac.compare_digest(given, f"Bearer {token}".encode())


async def read_body(request: Request, most: int) -> bytes | None:
    """None if it is over `most` bytes. The rest is then not read."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            return None
    return bytes(body)
