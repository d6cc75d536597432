"""An ASGI application as the engine: the proxy plays the part of its server."""

from functools import partial
from urllib.parse import unquote

import httpx
from starlette.types import ASGIApp, Message, Scope

from callmend.proxy.embedded.link import Link, ResponseHead, ResponsePipe

# Up to this version of the specification, an application learns of a disconnect from `receive`, as it does from us.
_ASGI = {"version": "3.0", "spec_version": "2.3"}


def link_to_app(app: ASGIApp, scope: Scope) -> Link:
    """Make a link whose requests look as if the client of `scope` had sent them."""
    return Link(partial(_call, app, scope))


def mount_prefix(scope: Scope) -> str:
    """Return the start of the path that says where the application is mounted. Routes are matched without it."""
    root: str = scope.get("root_path", "")
    return root if scope["path"].startswith(f"{root}/") else ""


async def _call(app: ASGIApp, clients_scope: Scope, request: httpx.Request, pipe: ResponsePipe) -> None:
    unread = [{"type": "http.request", "body": request.content, "more_body": False}]

    async def receive() -> Message:
        if unread:
            return unread.pop()
        await pipe.closed.wait()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            await pipe.put(ResponseHead(message["status"], list(message.get("headers", ()))))
        elif message["type"] == "http.response.body":
            await pipe.put(bytes(message.get("body", b"")))
            if not message.get("more_body"):
                await pipe.put(None)  # the application may go on with background work

    await app(_scope_for(request, clients_scope), receive, send)


def _scope_for(request: httpx.Request, clients_scope: Scope) -> Scope:
    own_path, _, query = request.url.raw_path.partition(b"?")
    path = mount_prefix(clients_scope).encode() + own_path
    headers = [(name, value) for name, value in clients_scope["headers"] if name == b"host"]
    headers += [(name.lower(), value) for name, value in request.headers.raw if name.lower() != b"host"]
    return {
        **clients_scope,
        "asgi": _ASGI,
        "extensions": {},
        "state": dict(clients_scope.get("state", {})),
        "method": request.method,
        "path": unquote(path),
        "raw_path": path,
        "query_string": query,
        "headers": headers,
    }
