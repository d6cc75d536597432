"""The caller's own transport, of httpx or httpx2, as the way to the engine.

A sync transport runs on a thread of its own for each request. An async one runs on the caller's event loop, to which
its connections belong.
"""

import asyncio
import contextvars
import sys
import threading
from concurrent.futures import Future
from contextlib import aclosing, closing
from functools import partial
from types import ModuleType
from typing import Any

import httpx

from callmend.proxy.embedded.link import Link, ResponseHead, ResponsePart, ResponsePipe

_LIBRARIES = ("httpx", "httpx2")


def library_of(*values: object) -> ModuleType:
    """Return httpx or httpx2: the one from which the first of these values inherits."""
    packages = (base.__module__.partition(".")[0] for value in values for base in type(value).__mro__)
    return sys.modules[next(package for package in packages if package in _LIBRARIES)]


def link_through_sync(transport: Any, callers_request: httpx.Request) -> Link:
    return Link(partial(_forward_on_a_thread, transport, callers_request))


def link_through_async(transport: Any, callers_request: httpx.Request) -> Link:
    """Call this on the caller's event loop."""
    return Link(partial(_forward_on_a_loop, asyncio.get_running_loop(), transport, callers_request))


def _request_for(transport: Any, request: httpx.Request, callers_request: httpx.Request) -> Any:
    """Rewrite our request in the transport's library, with the caller's Host, timeouts and other extensions."""
    headers = request.headers.copy()
    headers.pop("transfer-encoding", None)  # the body is whole by now
    headers["host"] = callers_request.headers.get("host", headers["host"])
    extensions = {name: value for name, value in callers_request.extensions.items() if name != "target"}
    return library_of(transport, callers_request).Request(
        request.method, str(request.url), headers=headers.raw, content=request.content, extensions=extensions
    )


async def _forward_on_a_thread(
    transport: Any, callers_request: httpx.Request, request: httpx.Request, pipe: ResponsePipe
) -> None:
    """A blocked read cannot be interrupted, so a response that is abandoned is closed when its next piece comes."""
    our_loop = asyncio.get_running_loop()
    ended: Future[None] = Future()

    def put(part: ResponsePart) -> None:
        if not pipe.closed.is_set():
            asyncio.run_coroutine_threadsafe(pipe.put(part), our_loop).result()

    def copy_response() -> None:
        with closing(transport.handle_request(_request_for(transport, request, callers_request))) as response:
            put(ResponseHead(response.status_code, response.headers.raw))
            for piece in response.stream:
                put(piece)
                if pipe.closed.is_set():
                    break

    def run() -> None:
        try:
            copy_response()
        except Exception as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    # An executor's threads would be joined at exit, so Ctrl-C would have to wait for the model.
    ended.set_running_or_notify_cancel()
    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="callmend-request", daemon=True).start()
    await asyncio.wrap_future(ended)


async def _forward_on_a_loop(
    callers_loop: asyncio.AbstractEventLoop,
    transport: Any,
    callers_request: httpx.Request,
    request: httpx.Request,
    pipe: ResponsePipe,
) -> None:
    our_loop = asyncio.get_running_loop()

    async def put(part: ResponsePart) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(pipe.put(part), our_loop))

    async def copy_response() -> None:
        response = await transport.handle_async_request(_request_for(transport, request, callers_request))
        async with aclosing(response):
            await put(ResponseHead(response.status_code, response.headers.raw))
            async for piece in response.stream:
                await put(piece)

    if callers_loop.is_closed():  # a probe can outlive the request that started it
        raise ConnectionError("The caller's event loop has ended.")
    copying = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(copy_response(), callers_loop))
    abandoned: asyncio.Future[Any] = asyncio.ensure_future(pipe.closed.wait())
    try:
        await asyncio.wait([copying, abandoned], return_when=asyncio.FIRST_COMPLETED)
    finally:
        abandoned.cancel()
        copying.cancel()
    if copying.cancelled():
        raise ConnectionError("The request was cancelled.")
    copying.result()
