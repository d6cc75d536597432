"""The proxy inside a server, as ASGI middleware. docs/python.md shows its use."""

from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from callmend.proxy.app import Proxy
from callmend.proxy.client import Client
from callmend.proxy.embedded import embedded_settings
from callmend.proxy.embedded.asgi import link_to_app, mount_prefix
from callmend.proxy.embedded.link import LinkTransport

__all__ = ["Middleware"]

_OWN_ADDRESS = "http://this-server"  # appears in error messages; nothing connects to it


class Middleware:
    """Mends the tool calls of the Chat Completions server that it wraps. The keywords are callmend's settings.

    The server keeps its own say over keys, hosts and origins: each request that callmend makes of it carries the
    client's headers.
    """

    def __init__(self, app: ASGIApp, **settings: Any) -> None:
        own_settings = embedded_settings(settings, upstream=_OWN_ADDRESS)
        if len(own_settings.by_engine()) > 1:
            raise ValueError("The middleware's only engine is the server that it wraps. Remove upstream from `models`.")
        self._app = app
        self._proxy = Proxy(own_settings, LinkTransport())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = scope["path"].removeprefix(mount_prefix(scope))
            # Outside /v1, our routes would be ways around a check of keys that goes by the path.
            if path.startswith("/v1/") and self._proxy.handles(scope["method"], path):
                return await self._mend(path, scope, receive, send)
        return await self._app(scope, receive, send)

    async def _mend(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        """An exception of the application is raised again, for the server's own handlers to answer and log."""
        link = link_to_app(self._app, scope)
        is_left_to_server = False

        async def send_unless_left_to_server(message: Message) -> None:
            nonlocal is_left_to_server
            if message["type"] == "http.response.start":
                is_left_to_server = link.error_behind(message["status"]) is not None
            if not is_left_to_server:
                await send(message)

        own_scope = {"query_string": b"", **scope, "path": path, "raw_path": path.encode()}
        with link.in_use():
            await self._proxy.answer(Client(own_scope, receive, send_unless_left_to_server))
        if link.error:
            raise link.error
