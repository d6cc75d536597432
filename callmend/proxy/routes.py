"""What the proxy does for each route, and which engine it asks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qs

import httpx

from callmend.adapters.clients import (
    ChatPassThrough,
    ClientApi,
    Messages,
    OllamaOverChat,
    OllamaPassThrough,
    Responses,
    ollama_models,
)
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dig, dumps, objects
from callmend.proxy.client import Client
from callmend.proxy.telemetry.sinks import Telemetry
from callmend.proxy.turn import Services, Turn
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.connection import Headers, Upstream, WholeResponse, end_to_end, raw_chunks
from callmend.proxy.upstream.engine import Engine
from callmend.proxy.upstream.routing import LISTING_SECONDS, Router, model_in
from callmend.settings import Settings

CHATS: dict[str, type[ClientApi]] = {
    "/v1/chat/completions": ChatPassThrough,
    "/chat/completions": ChatPassThrough,
    "/api/v0/chat/completions": ChatPassThrough,
    "/api/chat": OllamaPassThrough,
    "/v1/responses": Responses,
    "/responses": Responses,
    "/v1/messages": Messages,
}
_LISTS = {"/v1/models": ("data", "id"), "/api/tags": ("models", "name")}


def client_api_of(path: str) -> type[ClientApi]:
    """The API in which a route's errors are written."""
    if path.startswith("/api/") and not path.startswith("/api/v0/"):
        return OllamaPassThrough
    return Messages if path.startswith("/v1/messages") else ChatPassThrough


async def chat(services: Services, client: Client) -> None:
    body, raw = await client.json(services.settings)
    api_class = CHATS[client.path]
    if api_class is OllamaPassThrough:
        profile = await services.engine.profile(client.headers_for_engine())
        api_class = OllamaOverChat if profile.lacks_ollama_api else api_class
    client_api = api_class(body)
    for tool in client_api.left_out:
        services.telemetry.warn_once(f"the hosted tool {tool[:100]!r} is left out, as a local engine cannot run it")
    await Turn(services, client, client_api, raw).run()


async def count_tokens(services: Services, client: Client) -> None:
    """The engine's own count, or else an estimate."""
    body, raw = await client.json(services.settings)
    estimate = {"input_tokens": Messages(body).estimated_tokens()}
    counted = (await services.engine.connection.fetch(client.path, client.headers_for_engine(), raw)).body
    await client.respond(200, dumps(counted if counted and "input_tokens" in counted else estimate))


async def describe(services: Services, client: Client) -> None:
    answer, body = await _description(services, client, client.headers_for_engine())
    if body == answer.body:
        await client.respond(answer.status, answer.raw, answer.headers)
    else:
        await client.respond(200, dumps(body), end_to_end(answer.headers, b"content-type"))


async def _description(services: Services, client: Client, headers: Headers) -> tuple[WholeResponse, Json]:
    """Ollama's version, model list or model description, with tools added or made up from the engine's list."""
    raw = await client.whole_body(services.settings.max_request_bytes)
    model = model_in(raw)
    answer = await services.engine.connection.fetch(
        client.target.decode("latin-1"), headers, raw if client.method == "POST" else None
    )
    if (own := answer.body) is None:
        return answer, await _made_up(services, client.path, model, headers)
    if listed := objects(own.get("models")):
        return answer, own | {"models": [_with_tools(services, entry, str(entry.get("name"))) for entry in listed]}
    return answer, _with_tools(services, own, model)


def _with_tools(services: Services, description: Json, model: str) -> Json:
    is_native = services.settings.observe or services.settings.policy(model).tools == "native"
    return description if is_native else ollama_models.with_tools_capability(description)


async def _made_up(services: Services, path: str, model: str, headers: Headers) -> Json:
    profile = await services.engine.profile(headers)
    if not profile.lacks_ollama_api:
        return None
    if path == "/api/version":
        return ollama_models.VERSION
    listing = (await services.engine.connection.fetch("/v1/models", headers)).body
    if path == "/api/tags":
        return listing and ollama_models.tags(listing)
    description = ollama_models.show(
        listing, model, await probes.loaded_context(services.engine.connection, headers, profile, model)
    )
    if description is None:
        raise Failure(404, f"model {model!r} not found")
    return description


async def heartbeat(services: Services, client: Client) -> None:
    """Ollama's command line gives up unless `HEAD /` succeeds."""
    async with services.engine.connection.open(
        client.method, client.target, end_to_end(client.headers), b""
    ) as response:
        status, headers = response.status_code, end_to_end(response.headers.raw)
    if status >= 400 and (await services.engine.profile(client.headers_for_engine())).lacks_ollama_api:
        status = 200
    await client.start(status, headers)
    await client.write(b"", last=True)


async def relay(services: Services, client: Client) -> None:
    """Anything else, streamed both ways."""
    engine = services.engine.connection

    async def forward(body: bytes | AsyncIterator[bytes]) -> None:
        async with engine.open(client.method, client.target, end_to_end(client.headers), body) as response:
            if response.status_code >= 400 and services.settings.upstream_key:
                answer = await engine.read(response)
                await client.respond(answer.status, answer.raw, answer.headers)
                return
            await client.start(response.status_code, end_to_end(response.headers.raw))
            async for data in raw_chunks(response):
                await client.write(data)
        await client.write(b"", last=True)

    has_body = client.header(b"transfer-encoding") or int(client.header(b"content-length") or 0)
    await client.attend(forward(client.body() if has_body else await client.whole_body(0)))


ROUTES: dict[tuple[str, str], Callable[[Services, Client], Awaitable[None]]] = {
    **{("POST", path): chat for path in CHATS},
    ("POST", "/v1/messages/count_tokens"): count_tokens,
    ("HEAD", "/"): heartbeat,
    ("GET", "/api/version"): describe,
    ("GET", "/api/tags"): describe,
    ("POST", "/api/show"): describe,
}


class Engines:
    """Every engine, and the choice among them. A single engine gets each request with no question asked first."""

    def __init__(self, settings: Settings, telemetry: Telemetry, transport: httpx.AsyncBaseTransport | None) -> None:
        self.settings, self.telemetry = settings, telemetry
        each = settings.by_engine()
        # With several, nobody can tell which of them a client's key is meant for.
        self.all = {
            one.upstream: Services(one, Engine(Upstream(one, len(each) > 1, transport)), telemetry) for one in each
        }
        self.router = Router(settings, (services.engine.connection for services in self.all.values()))

    async def answer(self, client: Client) -> None:
        if len(self.all) > 1 and client.method == "GET" and client.path in _LISTS:
            await self._list_models(client)
        else:
            url = await self._choose(client) if len(self.all) > 1 else self.settings.upstream
            await ROUTES.get((client.method, client.path), relay)(self.all[url], client)

    async def _choose(self, client: Client) -> str:
        is_read = client.method in ("GET", "HEAD", "OPTIONS")
        if client.path.startswith("/v1/models/"):
            model = client.path.removeprefix("/v1/models/")
        elif is_read or client.path.startswith("/api/blobs/"):  # an upload of gigabytes must stream
            model = parse_qs(client.target.partition(b"?")[2].decode("latin-1")).get("model", [""])[0]
        else:
            model = model_in(await client.whole_body(self.settings.max_request_bytes))
        if model and client.method != "OPTIONS" and client.path not in ("/api/pull", "/api/create"):
            return await self.router.find(model)
        # It names no model, or one that may not exist yet.
        answering = await self.router.answering()
        if model and (url := self.router.known(model)):
            return url
        for url in answering if client_api_of(client.path) is OllamaPassThrough else ():
            if not (await self.all[url].engine.profile([])).lacks_ollama_api:
                return url
        return answering[0] if is_read and answering else self.settings.upstream

    async def _list_models(self, client: Client) -> None:
        (key, name), entries, headers = _LISTS[client.path], [], Headers()
        origin = [header for header in client.headers if header[0] == b"origin"]
        if not (answering := await self.router.answering()):
            raise Failure(502, self.router.faults())
        for url in answering:
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(LISTING_SECONDS):
                    answer, body = await _description(self.all[url], client, origin)
                entries += [e for e in objects(dig(body, key)) if self.router.known(str(e.get(name))) in (url, None)]
                headers = headers or [header for header in answer.headers if header[0].startswith(b"access-control-")]
        await client.respond(200, dumps({"object": "list", key: entries}), headers)
