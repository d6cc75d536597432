"""The routes that describe an engine and its models. An engine that lacks Ollama's has them made up."""

from callmend.adapters.clients import ollama_models
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dumps, objects
from callmend.proxy.client import Client
from callmend.proxy.turn import Services
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.connection import Headers, WholeResponse, end_to_end
from callmend.proxy.upstream.routing import model_in


async def describe(services: Services, client: Client) -> None:
    answer, body = await description(services, client, client.headers_for_engine())
    if body == answer.body:
        await client.respond(answer.status, answer.raw, answer.headers)
    else:
        await client.respond(200, dumps(body), end_to_end(answer.headers, b"content-type"))


async def description(services: Services, client: Client, headers: Headers) -> tuple[WholeResponse, Json]:
    """Ask the engine for its version, its models or one model. Return its answer, and the body for the client."""
    raw = await client.whole_body(services.settings.max_request_bytes)
    model = model_in(raw)
    target = client.target.decode("latin-1")
    answer = await services.engine.connection.fetch(target, headers, raw if client.method == "POST" else None)
    own = answer.body
    if own is None:
        return answer, await _made_up(services, client.path, model, headers)
    if listed := objects(own.get("models")):
        return answer, own | {"models": [_with_tools(services, entry, str(entry.get("name"))) for entry in listed]}
    return answer, _with_tools(services, own, model)


def _with_tools(services: Services, described: Json, model: str) -> Json:
    is_native = services.settings.observe or services.settings.policy(model).tools == "native"
    return described if is_native else ollama_models.with_tools_capability(described)


async def _made_up(services: Services, path: str, model: str, headers: Headers) -> Json:
    """Answer as Ollama would, from the engine's list of models."""
    connection = services.engine.connection
    profile = await services.engine.profile(headers)
    if not profile.lacks_ollama_api:
        return None
    if path == "/api/version":
        return ollama_models.VERSION
    listing = (await connection.fetch("/v1/models", headers)).body
    if path == "/api/tags":
        return listing and ollama_models.tags(listing)
    context = await probes.loaded_context(connection, headers, profile, model)
    shown = ollama_models.show(listing, model, context)
    if shown is None:
        raise Failure(404, f"model {model!r} not found")
    return shown


async def heartbeat(services: Services, client: Client) -> None:
    """Answer `HEAD /` with success for any engine that runs, since Ollama's command line gives up otherwise."""
    connection = services.engine.connection
    async with connection.open(client.method, client.target, end_to_end(client.headers), b"") as response:
        status = response.status_code
        headers = end_to_end(response.headers.raw)
    if status >= 400 and (await services.engine.profile(client.headers_for_engine())).lacks_ollama_api:
        status = 200
    await client.start(status, headers)
    await client.write(b"", last=True)
