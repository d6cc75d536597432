"""When the server hangs up on a client. The tests move the event loop's clock, so none waits for a real timeout."""

import asyncio
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse

from callmend.files import UserError
from callmend.proxy import server
from callmend.settings import Settings

IDLE_SECONDS = 10_000
PATIENCE = 60  # for an event that must come
WHOLE = b"GET / HTTP/1.1\r\n\r\n"
SILENCES = {
    "at once": b"",
    "in the headers": b"POST / HTTP/1.1\r\nAccept",
    "in the body": b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
    "after a request": WHOLE,
    "in the second request": WHOLE + b"GET /",
}


class Stage:
    """A server, one client of it, and their clock. The application reads a request once `may_answer` is set."""

    def __init__(self):
        self.may_answer = asyncio.Event()
        self.skipped_seconds = 0
        self.received_bytes = 0
        self.connection = None
        self._changed = asyncio.Event()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await self.may_answer.wait()
            try:
                body = await Request(scope, receive).body()
            except ClientDisconnect:
                return
            await PlainTextResponse(f"Read {len(body)}.")(scope, receive, send)

    def note(self, connection, data=b""):
        self.connection = connection
        self.received_bytes += len(data)
        self._changed.set()

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not (self.connection and condition()):
                self._changed.clear()
                await self._changed.wait()

    async def send(self, data):
        """Send as the client, and wait until the server has it."""
        expected = self.received_bytes + len(data)
        self.writer.write(data)
        await self.until(lambda: self.received_bytes == expected)

    async def answer(self):
        return await asyncio.wait_for(self.reader.readuntil(b"Read "), PATIENCE) + await self.reader.readuntil(b".")

    async def is_hung_up_after(self, seconds):
        """Move the clock on. The loop runs its timers in order, so ours comes after all that have become due."""
        self.skipped_seconds += seconds
        timers_ran = asyncio.Event()
        asyncio.get_running_loop().call_later(0, timers_ran.set)
        await timers_ran.wait()
        return self.connection.transport.is_closing()


@pytest.fixture
async def stage(monkeypatch):
    stage = Stage()

    class Watched(server._Connection):
        def connection_made(self, transport):
            super().connection_made(transport)
            stage.note(self)

        def data_received(self, data):
            super().data_received(data)
            stage.note(self, data)

    loop = asyncio.get_running_loop()
    real_time = loop.time
    monkeypatch.setattr(loop, "time", lambda: real_time() + stage.skipped_seconds)
    monkeypatch.setattr(server, "_Connection", Watched)
    async with server.serving_app(stage, Settings(port=0, idle_timeout=IDLE_SECONDS)) as url:
        stage.reader, stage.writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        with closing(stage.writer):
            yield stage


def test_a_port_in_use_names_the_fix(engine):
    with pytest.raises(UserError, match=f"Port {engine.server_port} is in use.*--port"):
        server.listen("127.0.0.1", engine.server_port)


@pytest.mark.parametrize("sent", SILENCES.values(), ids=SILENCES)
async def test_a_client_that_falls_silent_is_hung_up_on_and_no_sooner(stage, sent):
    stage.may_answer.set()
    if sent.startswith(WHOLE):
        await stage.send(WHOLE)
        assert (await stage.answer()).endswith(b"Read 0.")
    await stage.send(sent.removeprefix(WHOLE))
    assert not await stage.is_hung_up_after(IDLE_SECONDS * 0.9)
    assert await stage.is_hung_up_after(IDLE_SECONDS * 0.2)
    assert await asyncio.wait_for(stage.reader.read(), PATIENCE) == b""


async def test_a_client_that_sends_slowly_is_not_idle(stage):
    stage.may_answer.set()
    for piece in (b"POST / HTTP/1.1\r\n", b"Content-Length: 2\r\n\r\n", b"{"):
        await stage.send(piece)
        assert not await stage.is_hung_up_after(IDLE_SECONDS * 0.9)
    await stage.send(b"}")
    assert (await stage.answer()).endswith(b"Read 2.")


async def test_a_client_that_waits_for_the_engine_is_not_idle(stage):
    await stage.send(WHOLE)
    assert not await stage.is_hung_up_after(IDLE_SECONDS * 2)
    stage.may_answer.set()
    assert (await stage.answer()).endswith(b"Read 0.")


async def test_a_client_whose_upload_the_engine_holds_up_is_not_idle(stage):
    size = 2**22
    stage.writer.write(b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % size + bytes(size))
    await stage.until(lambda: stage.connection.flow.read_paused)
    assert stage.received_bytes < size
    assert not await stage.is_hung_up_after(IDLE_SECONDS * 2)
    stage.may_answer.set()
    assert (await stage.answer()).endswith(b"Read %d." % size)
