"""The engine answers for CORS. Where it cannot, a browser would hide our error behind a bare "network error"."""

from starlette.types import Message, Send

from callmend.proxy.client import Client

_ALLOW_ORIGIN = b"access-control-allow-origin"
_TURN = b"x-callmend-turn"


def with_readable_errors(client: Client, send: Send) -> Send:
    """For a client whose origin is allowed."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            status, headers = message["status"], [*message["headers"]]
            if status >= 400 and all(name.lower() != _ALLOW_ORIGIN for name, _ in headers):
                headers += [(_ALLOW_ORIGIN, client.header(b"origin")), (b"vary", b"origin")]
                if client.method == "OPTIONS" and status in (502, 504):  # or the request itself is never sent
                    status = 200
                    headers += [
                        (b"access-control-allow-methods", client.header(b"access-control-request-method")),
                        (b"access-control-allow-headers", client.header(b"access-control-request-headers")),
                        (b"access-control-max-age", b"0"),
                    ]
            if any(name == _TURN for name, _ in headers):
                headers.append((b"access-control-expose-headers", _TURN))
            message = {**message, "status": status, "headers": headers}
        await send(message)

    return sending
