"""The proxy on a socket."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from callmend.files import UserError
from callmend.proxy.app import Proxy
from callmend.settings import Settings


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"Port {port} is in use. Stop what listens there, or choose another with --port.") from None
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Connection(HttpToolsProtocol):
    """A connection that is closed when its client falls silent.

    uvicorn times only the silence between requests. This also times that before the first request, and within one.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_idle_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        awaits_our_answer = self.cycle and not self.cycle.more_body and not self.cycle.response_complete
        if not awaits_our_answer:
            self._start_idle_timer()

    def timeout_keep_alive_handler(self) -> None:
        if self.flow.read_paused and not self.transport.is_closing():  # it is the engine that holds up an upload
            self._start_idle_timer()
        else:
            super().timeout_keep_alive_handler()

    def _start_idle_timer(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)


def configured(app: ASGIApp, shutdown_grace: int, idle_timeout: float) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        http=_Connection,
        ws="none",
        proxy_headers=False,
        server_header=False,  # the engine's own pass through, and agents tell engines apart by them
        date_header=False,
        timeout_keep_alive=idle_timeout,  # type: ignore[arg-type]
        timeout_graceful_shutdown=shutdown_grace,
    )


class _ServerWithoutSignals(uvicorn.Server):
    """A server inside another program, which keeps its own signal handling."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def serving_app(app: ASGIApp, settings: Settings | None = None) -> AsyncIterator[str]:
    """Serve an application for the length of a block, and yield its URL. By default, it takes a free port."""
    settings = settings or Settings(port=0)
    with listen(settings.host, settings.port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = url_of(listener)
        server = _ServerWithoutSignals(configured(app, shutdown_grace=1, idle_timeout=settings.idle_timeout))
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            while not (server.started or running.done()):
                await asyncio.sleep(0)
            server.should_exit = True
            await running


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[str]:
    async with serving_app(Proxy(settings), settings) as url:
        yield url
