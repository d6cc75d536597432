"""The proxy with no socket, on a thread of its own. httpx's ASGI transport would not do, as it buffers a response."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress

import anyio
import httpx
from starlette.types import ASGIApp, Message, Scope

from callmend.proxy.app import Proxy
from callmend.settings import Settings

_BUFFERED_MESSAGES = 64


class PendingRequest:
    """One request to the proxy, whose server we play. `read` and `leave` may be called from any thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop, body: bytes) -> None:
        self._loop = loop
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._sender, self._receiver = anyio.create_memory_object_stream[Message](_BUFFERED_MESSAGES)
        self._has_left = asyncio.Event()

    async def run(self, app: ASGIApp, scope: Scope) -> None:
        with self._sender:
            await app(scope, self._receive, self._send)

    def read(self, seconds: float | None) -> Future[Message]:
        """Read the application's next message. This fails with `TimeoutError`, or with `EOFError` if none will come."""
        if self._has_left.is_set():
            raise EOFError
        return asyncio.run_coroutine_threadsafe(self._read(seconds), self._loop)

    def leave(self) -> None:
        """Tell the application that its client has gone, so that it stops the model."""
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._has_left.set)
            self._loop.call_soon_threadsafe(self._receiver.close)

    async def _read(self, seconds: float | None) -> Message:
        with suppress(anyio.EndOfStream, anyio.ClosedResourceError):
            async with asyncio.timeout(seconds):
                return await self._receiver.receive()
        raise EOFError

    async def _receive(self) -> Message:
        if self._unread:
            return self._unread.pop()
        await self._has_left.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        with suppress(anyio.BrokenResourceError):
            await self._sender.send(message)


class ProxyThread:
    def __init__(self, settings: Settings, transport: httpx.AsyncBaseTransport | None) -> None:
        self._app = Proxy(settings, transport)
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._running: dict[asyncio.Task[None], PendingRequest] = {}
        self._thread = threading.Thread(target=self._run_loop, name="callmend", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        """Whether the thread runs. A forked process has this object, but not its thread."""
        return self._thread.is_alive()

    def ask(self, scope: Scope, body: bytes) -> PendingRequest:
        """Start a request. It is answered in a copy of the caller's context variables."""
        pending = PendingRequest(self._loop, body)
        self._loop.call_soon_threadsafe(self._begin, pending, scope)
        return pending

    def stop(self) -> None:
        if self.is_alive:
            self._loop.call_soon_threadsafe(self._stopping.set)
            if threading.current_thread() is not self._thread:  # the garbage collector runs on any
                self._thread.join()

    def _begin(self, pending: PendingRequest, scope: Scope) -> None:
        task = self._loop.create_task(pending.run(self._app, scope))
        self._running[task] = pending
        task.add_done_callback(self._running.pop)

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._stopping.wait()
        for task, pending in self._running.items():
            pending.leave()
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._app.close()
