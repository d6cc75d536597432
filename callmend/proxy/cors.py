"""CORS headers for callmend's own errors.

The engine sets these headers on its responses. Without them, a browser hides an error behind a bare "network error".
"""

from starlette.types import Message, Send

from callmend.proxy.client import Client

_ALLOW_ORIGIN = b"access-control-allow-origin"
_OUR_HEADERS = (b"x-callmend-turn", b"x-callmend-outcome")


def with_readable_errors(client: Client, send: Send) -> Send:
    """Wrap `send`, so that a web page whose origin is allowed can read errors and the turn's id."""

    async def sending(message: Message) -> None:
        is_start = message["type"] == "http.response.start"
        await send(_readable(client, message) if is_start else message)

    return sending


def _readable(client: Client, start: Message) -> Message:
    status = start["status"]
    headers = [*start["headers"]]
    names = {name.lower() for name, _ in headers}
    if status >= 400 and _ALLOW_ORIGIN not in names:
        headers += [(_ALLOW_ORIGIN, client.header(b"origin")), (b"vary", b"origin")]
        # While the engine is down, a preflight must still pass. Otherwise the page never learns why its request fails.
        if client.method == "OPTIONS" and status in (502, 504):
            status = 200
            headers += [
                (b"access-control-allow-methods", client.header(b"access-control-request-method")),
                (b"access-control-allow-headers", client.header(b"access-control-request-headers")),
                (b"access-control-max-age", b"0"),
            ]
    if ours := [name for name in _OUR_HEADERS if name in names]:
        headers.append((b"access-control-expose-headers", b", ".join(ours)))
    return {**start, "status": status, "headers": headers}
