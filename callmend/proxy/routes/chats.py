"""The routes that run a turn, each in its client's API."""

from urllib.parse import parse_qsl

from callmend.adapters.clients import (
    ChatPassThrough,
    ClientApi,
    Messages,
    OllamaOverChat,
    OllamaPassThrough,
    Responses,
)
from callmend.adapters.clients.responses_store import OwnResponses, ResponseStore
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import dumps
from callmend.proxy.client import Client
from callmend.proxy.turn import Services, Turn
from callmend.settings import Settings


async def chat_completions(services: Services, client: Client) -> None:
    body, raw = await client.json(services.settings)
    await _run_turn(services, client, ChatPassThrough(body), raw)


async def ollama_chat(services: Services, client: Client) -> None:
    body, raw = await client.json(services.settings)
    profile = await services.engine.profile(client.headers_for_engine())
    client_api = OllamaOverChat(body) if profile.lacks_ollama_api else OllamaPassThrough(body)
    await _run_turn(services, client, client_api, raw)


async def messages(services: Services, client: Client) -> None:
    body, raw = await client.json(services.settings)
    await _run_turn(services, client, Messages(body), raw)


async def count_tokens(services: Services, client: Client) -> None:
    """Answer with the engine's own count of a Messages request, or else with an estimate."""
    body, raw = await client.json(services.settings)
    estimate = {"input_tokens": Messages(body).estimated_tokens()}
    counted = (await services.engine.connection.fetch(client.path, client.headers_for_engine(), raw)).body
    await client.respond(200, dumps(counted if counted and "input_tokens" in counted else estimate))


class ResponsesRoutes:
    """The Responses API. Its one store serves all engines, so a conversation may change its model."""

    def __init__(self, settings: Settings) -> None:
        self._store = ResponseStore(settings.max_stored_bytes, settings.max_stored_seconds)
        self._max_request_bytes = settings.max_request_bytes

    async def create(self, services: Services, client: Client) -> None:
        body, raw = await client.json(services.settings)
        await _run_turn(services, client, Responses(body, self._own(client)), raw)

    async def look_up(self, client: Client, response_id: str, lists_input: bool) -> None:
        """Retrieve or delete a stored response, or list its input items."""
        stored = self._own(client)
        query = dict(parse_qsl(client.target.partition(b"?")[2].decode("latin-1")))
        if lists_input:
            answer = stored.input_items(response_id, query)
        elif client.method == "DELETE":
            answer = stored.delete(response_id)
        elif query.get("stream") == "true":
            raise Failure(400, "callmend cannot stream a stored response. Retrieve it without stream.")
        else:
            answer = stored.retrieve(response_id)
        await client.respond(200, dumps(answer))

    def _own(self, client: Client) -> OwnResponses:
        # A gateway in front of us may tell its users apart by another scheme, or by Azure's header.
        key = client.key() or client.header(b"authorization") or client.header(b"api-key")
        return OwnResponses(self._store, key, self._max_request_bytes)


async def decline_websocket(services: Services, client: Client) -> None:
    """Answer with the one status at which Codex turns to HTTP at once. At any other, it tries five times first."""
    raise Failure(426, "callmend does not serve Responses over a WebSocket. Send a POST request.")


async def _run_turn(services: Services, client: Client, client_api: ClientApi, raw: bytes) -> None:
    for tool in client_api.left_out:
        services.telemetry.warn_once(f"the hosted tool {tool[:100]!r} is left out, as a local engine cannot run it")
    await Turn(services, client, client_api, raw).run()
