"""Which function answers each route, and which engine it asks."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qs

import httpx

from callmend.adapters.clients import ChatPassThrough, ClientApi, Messages, OllamaPassThrough
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dig, dumps, objects
from callmend.proxy.client import Client
from callmend.proxy.routes import chats, descriptions
from callmend.proxy.routes.relay import relay
from callmend.proxy.telemetry.sinks import Telemetry
from callmend.proxy.turn import Services
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.engine import Engine
from callmend.proxy.upstream.routing import LISTING_SECONDS, Router, model_in
from callmend.settings import Settings

_Handler = Callable[[Services, Client], Awaitable[None]]

_STORED_RESPONSE = re.compile(r"(?:/v1)?/responses/(?P<id>[^/]+)(?P<input_items>/input_items)?")
# For each list of models: the key of its entries, and the key of an entry's name.
_MODEL_LISTS = {"/v1/models": ("data", "id"), "/api/tags": ("models", "name")}


def client_api_of(path: str) -> type[ClientApi]:
    """Return the API in which a route's errors are written."""
    if path.startswith("/api/") and not path.startswith("/api/v0/"):
        return OllamaPassThrough
    return Messages if path.startswith("/v1/messages") else ChatPassThrough


def _stored_response_in(method: str, path: str) -> re.Match[str] | None:
    found = _STORED_RESPONSE.fullmatch(path)
    methods = ("GET",) if found and found["input_items"] else ("GET", "DELETE")
    return found if method in methods else None


class Engines:
    """Every engine, and the choice among them. A single engine gets each request with no question asked first."""

    def __init__(self, settings: Settings, telemetry: Telemetry, transport: httpx.AsyncBaseTransport | None) -> None:
        self.settings = settings
        self.telemetry = telemetry
        each = settings.by_engine()
        # With several, nobody can tell which of them a client's key is meant for.
        self.all = {
            one.upstream: Services(one, Engine(Upstream(one, len(each) > 1, transport)), telemetry) for one in each
        }
        self.router = Router(settings, (services.engine.connection for services in self.all.values()))
        self._responses = chats.ResponsesRoutes(settings)
        self._handlers: dict[tuple[str, str], _Handler] = {
            ("POST", "/v1/chat/completions"): chats.chat_completions,
            ("POST", "/chat/completions"): chats.chat_completions,
            ("POST", "/api/v0/chat/completions"): chats.chat_completions,
            ("POST", "/api/chat"): chats.ollama_chat,
            ("POST", "/v1/responses"): self._responses.create,
            ("POST", "/responses"): self._responses.create,
            ("GET", "/v1/responses"): chats.decline_websocket,
            ("GET", "/responses"): chats.decline_websocket,
            ("POST", "/v1/messages"): chats.messages,
            ("POST", "/v1/messages/count_tokens"): chats.count_tokens,
            ("HEAD", "/"): descriptions.heartbeat,
            ("GET", "/api/version"): descriptions.describe,
            ("GET", "/api/tags"): descriptions.describe,
            ("POST", "/api/show"): descriptions.describe,
        }

    def handles(self, method: str, path: str) -> bool:
        """Tell whether callmend has a part in a route. It only relays the others."""
        return (method, path) in self._handlers or bool(_stored_response_in(method, path))

    async def answer(self, client: Client) -> None:
        has_several = len(self.all) > 1
        if stored := _stored_response_in(client.method, client.path):
            await self._responses.look_up(client, stored["id"], lists_input=bool(stored["input_items"]))
        elif has_several and client.method == "GET" and client.path in _MODEL_LISTS:
            await self._list_models(client)
        else:
            url = await self._choose(client) if has_several else self.settings.upstream
            handler = self._handlers.get((client.method, client.path), relay)
            await handler(self.all[url], client)

    async def _choose(self, client: Client) -> str:
        """Return the address of the engine that is to get a request."""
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
        if client_api_of(client.path) is OllamaPassThrough:
            for url in answering:
                profile = await self.all[url].engine.profile([])
                if not profile.lacks_ollama_api:
                    return url
        return answering[0] if is_read and answering else self.settings.upstream

    async def _list_models(self, client: Client) -> None:
        """Answer with the models of all engines, each name once, from the engine that serves it."""
        answering = await self.router.answering()
        if not answering:
            raise Failure(502, self.router.faults())
        list_key, name_key = _MODEL_LISTS[client.path]
        origin = [header for header in client.headers if header[0] == b"origin"]
        entries: list[Json] = []
        cors_headers: Headers = []
        for url in answering:
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(LISTING_SECONDS):
                    answer, body = await descriptions.description(self.all[url], client, origin)
                listed = objects(dig(body, list_key))
                entries += [entry for entry in listed if self.router.known(str(entry.get(name_key))) in (url, None)]
                if not cors_headers:
                    cors_headers = [header for header in answer.headers if header[0].startswith(b"access-control-")]
        await client.respond(200, dumps({"object": "list", list_key: entries}), cors_headers)
