"""The connection to the engine. Its faults come out as a `Failure` that names the upstream."""

import asyncio
import errno
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from callmend.adapters.wire import Failure
from callmend.adapters.wire.framing import FrameTooLarge, WholeBody
from callmend.adapters.wire.jsontext import Json, dumps, object_in
from callmend.settings import Settings

Headers = list[tuple[bytes, bytes]]

JSON_TYPE = (b"content-type", b"application/json")
KEY_HEADERS = (b"authorization", b"x-api-key")
BODY_HEADERS = (b"content-length", b"content-type", b"content-encoding", b"accept-encoding")
_HOP_HEADERS = {
    *(b"connection", b"expect", b"host", b"keep-alive", b"proxy-authenticate", b"proxy-authorization"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 4  # llama-server and vLLM close an idle connection after 5

_was_pooled: ContextVar[bool] = ContextVar("was_pooled", default=False)


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *also_without: bytes) -> Headers:
    """Return the headers that a proxy passes on, with their names in lower case."""
    lowered = ((name.lower(), value) for name, value in headers)
    return [(name, value) for name, value in lowered if name not in _HOP_HEADERS and name not in also_without]


@dataclass(frozen=True)
class WholeResponse:
    status: int
    headers: Headers
    raw: bytes

    @property
    def body(self) -> Json:
        """The JSON object of a success, or None. LM Studio answers unknown routes with 200 and an error."""
        body = object_in(self.raw) if self.status == 200 else None
        return None if body is None or "error" in body else body


class Upstream:
    def __init__(
        self, settings: Settings, hides_client_key: bool = False, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self.url = settings.upstream
        self.timeout = settings.timeout
        self.max_frame_bytes = settings.max_frame_bytes
        self._hides_client_key = bool(hides_client_key or settings.api_key or settings.upstream_key)
        self._key = settings.upstream_key.get_secret_value().encode() if settings.upstream_key else None
        self._timeouts = {"timeout": {"connect": _CONNECT_SECONDS, "read": settings.timeout}}
        # The transport is used without a client, so no redirect is followed and no cookie or header is added.
        # Our session verifies TLS. `verify` only concerns a session that the transport would make itself.
        self._transport = transport or AiohttpTransport(client=_session, verify=False)

    async def close(self) -> None:
        await self._transport.aclose()

    @asynccontextmanager
    async def open(
        self, method: str, target: bytes, headers: Headers, body: bytes | AsyncIterator[bytes]
    ) -> AsyncIterator[httpx.Response]:
        """Send a request to a path on the upstream. Leaving early closes the connection, which stops the model."""
        if self._hides_client_key:
            headers = [header for header in headers if header[0] not in KEY_HEADERS]
            if self._key:
                headers.append((b"authorization", b"Bearer " + self._key))
        try:
            url = _url(self.url, target)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Failure(400, "The request's path is not valid.") from error
        with self._faults():
            request = httpx.Request(method, url, headers=headers, content=body, extensions=self._timeouts)
            response = await self._send(request)
            try:
                yield response
            finally:
                await response.aclose()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        _was_pooled.set(False)
        try:
            return await self._transport.handle_async_request(request)
        except httpx.ConnectError:
            # The engine may close an idle connection just as we use it. Once only: the request may be what kills it.
            can_be_resent = isinstance(request.stream, httpx.ByteStream)
            if not (_was_pooled.get() and can_be_resent):
                raise
        return await self._transport.handle_async_request(request)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (httpx.TimeoutException, TimeoutError) as error:
            advice = "If it is only slow, raise the timeout setting."
            raise Failure(504, f"The engine at {self.url} timed out. {advice}") from error
        except (
            httpx.TransportError,
            httpx.DecodingError,
            aiohttp.ClientError,
            aiohttp.http.HttpProcessingError,
        ) as error:
            detail = _in_words(error.__cause__ or error)
            advice = "Check that it is running, and that --upstream or the settings give its address."
            raise Failure(502, f"The connection to the engine at {self.url} failed: {detail}. {advice}") from error
        except FrameTooLarge as error:
            advice = "Raise max_frame_bytes if that is expected."
            raise Failure(502, f"The engine at {self.url} sent a frame of over {error} bytes. {advice}") from error

    async def fetch(
        self, path: str, headers: Headers, body: Json = None, seconds: float | None = None
    ) -> WholeResponse:
        """GET a path, or POST a JSON body to it."""
        method = "GET" if body is None else "POST"
        content = (body or b"") if isinstance(body, bytes | None) else dumps(body)
        headers = end_to_end(headers, *BODY_HEADERS)
        if content:
            headers.append(JSON_TYPE)
        with self._faults():
            async with asyncio.timeout(seconds), self.open(method, path.encode(), headers, content) as response:
                return await self.read(response)

    async def read(self, response: httpx.Response) -> WholeResponse:
        whole = WholeBody(self.max_frame_bytes)
        async for data in response.aiter_bytes():
            whole.feed(data)
        (raw,) = whole.end()
        if response.is_error:
            raw = self.without_key(raw)
        return WholeResponse(response.status_code, decoded_headers(response), raw)

    def without_key(self, body: bytes) -> bytes:
        """Blank the engine's key, which its error may quote."""
        return body.replace(self._key, b"[key]") if self._key else body


def decoded_headers(response: httpx.Response) -> Headers:
    """Return the headers that still hold once the body is decoded."""
    return end_to_end(response.headers.raw, b"content-length", b"content-encoding")


def raw_chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    """Yield the body as it arrives, bypassing httpx's three layers of chunkers."""
    return aiter(cast(httpx.AsyncByteStream, response.stream))


def _in_words(cause: BaseException) -> str:
    if isinstance(cause, aiohttp.ClientResponseError):  # its text would quote our headers
        return "it does not speak HTTP"
    return "nothing listens there" if getattr(cause, "errno", None) == errno.ECONNREFUSED else str(cause)


@lru_cache(maxsize=16)
def _url(upstream: str, target: bytes) -> httpx.URL:
    root = httpx.URL(upstream)
    return root.copy_with(raw_path=root.raw_path.rstrip(b"/") + target)


def _session() -> aiohttp.ClientSession:
    async def note_reuse(*_: object) -> None:
        _was_pooled.set(True)

    async def note_new(*_: object) -> None:
        _was_pooled.set(False)

    trace = aiohttp.TraceConfig()
    trace.on_connection_reuseconn.append(note_reuse)
    trace.on_connection_create_start.append(note_new)
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), trace_configs=[trace])
