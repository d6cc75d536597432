"""The client's side of a request, on raw ASGI."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, loads, nests_deeper
from callmend.proxy.upstream.connection import BODY_HEADERS, JSON_TYPE, Headers, end_to_end
from callmend.settings import Settings

BEAT_SECONDS = 4.0  # a heartbeat follows one idle interval, so a silence lasts at most two


class Client:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.target: bytes = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        self.headers: Headers = scope["headers"]
        self.added_headers: Headers = []  # for whatever response is sent
        self._first_values: dict[bytes, bytes] = dict(reversed(self.headers))
        self.is_answered = False
        self._body_is_read = asyncio.Event()
        self._kept_body = b""  # routing reads the body before the route does
        self._receive = receive
        self._send = send
        self._is_idle = False

    def header(self, name: bytes) -> bytes:
        return self._first_values.get(name, b"")

    def key(self) -> bytes:
        scheme, _, token = self.header(b"authorization").partition(b" ")
        return token.strip() if scheme.lower() == b"bearer" else self.header(b"x-api-key")

    def headers_for_engine(self) -> Headers:
        """Return the headers for a JSON request whose answer we read. An x-api-key becomes a bearer token."""
        headers = end_to_end(self.headers, *BODY_HEADERS)
        if not self.header(b"authorization") and self.key():
            headers.append((b"authorization", b"Bearer " + self.key()))
        return [*headers, JSON_TYPE]

    async def body(self) -> AsyncIterator[bytes]:
        if self._kept_body:
            yield self._kept_body
        while not self._body_is_read.is_set():
            message = await self._receive()
            if not message.get("more_body"):
                self._body_is_read.set()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            yield message.get("body", b"")

    async def whole_body(self, limit: int) -> bytes:
        """Read the body and decompress it. The limit holds both before and after that."""
        _check_size(int(self.header(b"content-length") or 0), limit)
        pieces = []
        size = 0
        async for piece in self.body():
            pieces.append(piece)
            size += len(piece)
            _check_size(size, limit)
        raw = self._kept_body = b"".join(pieces)
        encoding = self.header(b"content-encoding").decode("latin-1").lower()
        if not raw or encoding in ("", "identity"):
            return raw
        if encoding != "gzip":
            raise Failure(415, f"The Content-Encoding {encoding[:100]!r} is not supported. Send gzip, or none.")
        return await asyncio.to_thread(_unzipped, raw, limit)

    async def json(self, settings: Settings) -> tuple[Json, bytes]:
        """Return the body as an object, and as the bytes that came."""
        raw = await self.whole_body(settings.max_request_bytes)
        try:
            body = loads(raw)
        except ValueError as error:
            raise Failure(400, f"The request body is not valid JSON: {error}.") from None
        if not isinstance(body, dict):
            raise Failure(400, "The request body must be a JSON object.")
        if nests_deeper(body, settings.max_nesting):
            raise Failure(
                400, f"The request nests deeper than {settings.max_nesting} levels (the max_nesting setting)."
            )
        return body, raw

    async def start(self, status: int, headers: Headers) -> None:
        self.is_answered = True
        await self._send({"type": "http.response.start", "status": status, "headers": [*headers, *self.added_headers]})

    def write(self, data: bytes, last: bool = False) -> Awaitable[None]:
        self._is_idle = False
        return self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def respond(self, status: int, body: bytes, headers: Headers | None = None) -> None:
        headers = end_to_end(headers or (), b"content-length")
        if b"content-type" not in dict(headers):
            headers.append(JSON_TYPE)
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.write(body, last=True)

    async def attend(
        self, work: Coroutine[Any, Any, None], on_idle: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """Run `work`, and cancel it if the client leaves. `on_idle` is called while nothing is being written."""
        working = asyncio.create_task(work)
        leaving = asyncio.create_task(self._leaving())
        try:
            while True:
                done, _ = await asyncio.wait((working, leaving), timeout=BEAT_SECONDS, return_when="FIRST_COMPLETED")
                if done:
                    break
                if self._is_idle and on_idle:
                    await on_idle()
                self._is_idle = True
        finally:
            working.cancel()
            leaving.cancel()
        if working.done():
            working.result()

    async def _leaving(self) -> None:
        await self._body_is_read.wait()
        await self._receive()  # after the body, only a disconnect can come


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Failure(413, f"The request is larger than {limit} bytes. Raise max_request_bytes if that is expected.")


def _unzipped(raw: bytes, limit: int) -> bytes:
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise Failure(400, "The request body is not valid gzip, though its Content-Encoding says so.") from None
    _check_size(len(body), limit)
    return body
