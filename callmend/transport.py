"""The proxy inside a Python program, as a transport for httpx and httpx2. docs/python.md shows its use."""

import asyncio
import re
import threading
import weakref
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from functools import cache
from types import ModuleType
from typing import Any, Self, cast
from urllib.parse import unquote

import httpx
from starlette.types import Message, Scope

from callmend.proxy.embedded import embedded_settings
from callmend.proxy.embedded.link import Link, LinkTransport
from callmend.proxy.embedded.thread import PendingRequest, ProxyThread
from callmend.proxy.embedded.transports import library_of, link_through_async, link_through_sync

__all__ = ["Transport"]

_PREFIX = re.compile(rb"[^?]*?(?=/v1/)|[^?]*?(?=/api/)")  # of an engine that is served below a path
# anthropic's clients reject whatever inherits from httpx. With this base, type checkers accept it for either library.
_Base: Any = object


class Transport(_Base):  # type: ignore[misc]
    """Mends the replies of the engine that a request is addressed to. The keywords are callmend's settings.

    Requests reach the engine through `transport`, if one is given, and it is closed together with this one.
    Turns run on a thread of their own, so it serves a sync client, or an async one on any event loop.
    """

    def __init__(self, transport: Any = None, **settings: Any) -> None:
        self._wraps_sync = hasattr(transport, "handle_request")
        self._wraps_async = hasattr(transport, "handle_async_request")
        if not (transport is None or self._wraps_sync or self._wraps_async):
            raise TypeError(
                f"Transport wraps a transport, such as httpx.HTTPTransport(), and not a {type(transport).__name__}."
            )
        embedded_settings(settings)
        self._wrapped = transport
        self._settings = settings
        self._proxies: dict[str, ProxyThread] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, _stop, self._proxies)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if self._wraps_async and not self._wraps_sync:
            raise TypeError("This client is sync, and the wrapped transport is async. Wrap an HTTPTransport instead.")
        request.read()
        link = link_through_sync(self._wrapped, request) if self._wraps_sync else None
        reply = self._ask(request, link)
        return reply.response(reply.next_message(), link)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._wraps_sync and not self._wraps_async:
            raise TypeError("This client is async, and the wrapped transport is sync. Wrap an AsyncHTTPTransport.")
        await request.aread()
        link = link_through_async(self._wrapped, request) if self._wraps_async else None
        reply = self._ask(request, link)
        return reply.response(await reply.await_message(), link)

    def close(self) -> None:
        self._stop_proxies()
        if hasattr(self._wrapped, "close"):
            self._wrapped.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self._stop_proxies)
        if hasattr(self._wrapped, "aclose"):
            await self._wrapped.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _stop_proxies(self) -> None:
        with self._lock:
            _stop(self._proxies)

    def _ask(self, request: httpx.Request, link: Link | None) -> "_ResponseStream":
        found = _PREFIX.match(request.url.raw_path)
        prefix = found[0] if found else b""
        engine = f"{request.url.scheme}://{(request.url.netloc + prefix).decode()}"
        with self._lock, link.in_use() if link else nullcontext():
            pending = self._proxy_for(engine).ask(_scope(request, prefix), request.content)
        return _stream_class(library_of(request))(self, request, pending)

    def _proxy_for(self, engine: str) -> ProxyThread:
        proxy = self._proxies.get(engine)
        if proxy is None or not proxy.is_alive:
            settings = embedded_settings(self._settings, upstream=engine)
            proxy = ProxyThread(settings, None if self._wrapped is None else LinkTransport())
            self._proxies[engine] = proxy
        return proxy


def _stop(proxies: dict[str, ProxyThread]) -> None:
    while proxies:
        _, proxy = proxies.popitem()
        proxy.stop()


def _scope(request: httpx.Request, prefix: bytes) -> Scope:
    path, _, query = request.url.raw_path.removeprefix(prefix).partition(b"?")
    # Host names the engine, not us, so it is not for the guard to judge.
    headers = [(name.lower(), value) for name, value in request.headers.raw if name.lower() != b"host"]
    return {
        "type": "http",
        "method": request.method,
        "path": unquote(path),
        "raw_path": path,
        "query_string": query,
        "headers": headers,
    }


class _ResponseStream:
    """A response as it comes, in the classes of the library that asked: httpx and httpx2 accept only their own."""

    def __init__(self, transport: Transport, request: httpx.Request, pending: PendingRequest) -> None:
        self._transport = transport  # kept alive, since a collected transport stops its proxies
        self._library = library_of(request)
        self._request = request
        self._pending = pending
        self.close = weakref.finalize(self, pending.leave)

    def response(self, start: Message, link: Link | None) -> httpx.Response:
        """Begin the response, or raise the wrapped transport's own exception if the response only reports that."""
        if link and (error := link.error_behind(start["status"])):
            self.close()
            raise error
        return cast(httpx.Response, self._library.Response(start["status"], headers=start["headers"], stream=self))

    def _read(self) -> Future[Message]:
        return self._pending.read(self._request.extensions.get("timeout", {}).get("read"))

    def next_message(self) -> Message:
        with self._reading():
            return self._read().result()

    async def await_message(self) -> Message:
        with self._reading():
            return await asyncio.wrap_future(self._read())

    def __iter__(self) -> Iterator[bytes]:
        while (message := self.next_message()).get("more_body"):
            yield message["body"]
        yield message["body"]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (message := await self.await_message()).get("more_body"):
            yield message["body"]
        yield message["body"]

    async def aclose(self) -> None:
        self.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise self._library.ReadTimeout("The engine's reply took too long.", request=self._request) from None
            if isinstance(error, EOFError):
                raise self._library.RemoteProtocolError("The response broke off.", request=self._request) from None
            raise


@cache
def _stream_class(library: ModuleType) -> type[_ResponseStream]:
    return type("ResponseStream", (_ResponseStream, library.SyncByteStream, library.AsyncByteStream), {})
