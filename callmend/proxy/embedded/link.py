"""The way to an engine that the host program provides, in place of a connection of our own.

The way differs from request to request: each has its own ASGI scope, or its own event loop. So a request's `Link`
travels in a context variable, which the probes that it starts inherit. httpx's own ASGI transport would not do, since
it collects a whole response first.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import httpx

from callmend.proxy.upstream.connection import Headers

log = logging.getLogger("callmend")

_BUFFERED_PARTS = 64
_NO_CONNECTION = 502


class ResponseHead(NamedTuple):
    status: int
    headers: Headers


# A response is its head, then pieces of its body, then None. An exception may come in place of any of these.
ResponsePart = ResponseHead | bytes | Exception | None


class Link:
    """One request's way to the engine. `forward` sends a request, and puts the response's parts into the pipe."""

    def __init__(self, forward: Callable[[httpx.Request, "ResponsePipe"], Awaitable[None]]) -> None:
        self.forward = forward
        self.error: Exception | None = None  # what the host's code raised at the latest request

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current_link.set(self)
        try:
            yield
        finally:
            _current_link.reset(token)

    def error_behind(self, status: int) -> Exception | None:
        """Return the host's own exception, if a response of the proxy's with this status only reports it."""
        return self.error if status == _NO_CONNECTION else None


_current_link: ContextVar[Link] = ContextVar("current_link")


class ResponsePipe(httpx.AsyncByteStream):
    """A response on its way from the host's code to the proxy. A slow reader holds up the writer."""

    def __init__(self, link: Link) -> None:
        self.closed = asyncio.Event()
        self._link = link
        self._parts: asyncio.Queue[ResponsePart] = asyncio.Queue(_BUFFERED_PARTS)

    async def put(self, part: ResponsePart) -> None:
        if not self.closed.is_set():
            await self._parts.put(part)

    async def response(self) -> httpx.Response:
        head = await self._next_part()
        if not isinstance(head, ResponseHead):
            raise httpx.RemoteProtocolError("it gave no response")
        return httpx.Response(head.status, headers=head.headers, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(part := await self._next_part(), bytes):
            yield part

    async def aclose(self) -> None:
        self.closed.set()
        while not self._parts.empty():  # frees a writer that waits for room
            self._parts.get_nowait()

    async def _next_part(self) -> ResponsePart:
        part = await self._parts.get()
        if isinstance(part, Exception):
            self._link.error = part
            # Only the type is named. The text of a server's own exception is not meant for its clients.
            raise httpx.TransportError(type(part).__name__)
        return part


class LinkTransport(httpx.AsyncBaseTransport):
    """Sends each request by the link that is in use."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()  # the event loop itself does not keep a task alive

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        link = _current_link.get()
        link.error = None
        pipe = ResponsePipe(link)
        task = asyncio.create_task(_fill(pipe, link, request))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            return await pipe.response()
        except BaseException:
            await pipe.aclose()
            raise


async def _fill(pipe: ResponsePipe, link: Link, request: httpx.Request) -> None:
    try:
        await link.forward(request, pipe)
    except Exception as error:
        if pipe.closed.is_set():
            log.debug("%s failed after its response was read or abandoned", request.url.path, exc_info=True)
        await pipe.put(error)
    else:
        await pipe.put(None)
