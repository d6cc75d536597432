"""Questions to the engine about itself and its models. An engine that cannot answer now raises a `Failure`."""

from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

from callmend.adapters.engines.evidence import Evidence
from callmend.adapters.engines.profiles import PROFILES, UNKNOWN, EngineProfile
from callmend.adapters.engines.queries import Query
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.proxy.upstream.cache import WRONG_KEY
from callmend.proxy.upstream.connection import Headers, Upstream, WholeResponse
from callmend.turn.reply.reply import Reply

T = TypeVar("T")

_QUICK_SECONDS = 5
_NOT_READY = (429, 503)


async def identify(engine: Upstream, headers: Headers, needs_key: bool = False) -> EngineProfile:
    """Find the engine's profile. With `needs_key`, a key that kept us from telling raises a `Failure`."""
    answers: dict[str, WholeResponse] = {}
    for profile in PROFILES:
        for path, holds in profile.signs:
            if path not in answers:
                answers[path] = await _fetch(engine, path, headers, None, _QUICK_SECONDS)
            if holds(answers[path].body, dict(answers[path].headers).get(b"server", b"")):
                return profile
    for answer in answers.values():
        if needs_key and answer.status in WRONG_KEY:
            raise Failure.of_engine(answer.status, answer.raw)
    return UNKNOWN


async def ask(
    engine: Upstream, headers: Headers, query: Query[T] | None, request: Json, seconds: float | None = _QUICK_SECONDS
) -> T | None:
    """Send a query and read its answer. Return None where the engine has no such query."""
    if query is None:
        return None
    answer = await send(engine, headers, query, request, seconds)
    if answer.status in WRONG_KEY:
        raise Failure.of_engine(answer.status, answer.raw)
    return query.read(answer.body, _model_of(request))


async def evidence(engine: Upstream, headers: Headers, profile: EngineProfile, model: str) -> Evidence:
    """Collect what the engine can say of the model's family."""
    answers = [await ask(engine, headers, query, {"model": model}) or {} for query in profile.evidence]
    return Evidence(**{key: value for answer in answers for key, value in answer.items()})


async def spell_out(engine: Upstream, headers: Headers, profile: EngineProfile, reply: Reply) -> None:
    """Turn a reply's token ids into text. If the engine will not, the reply stands as it was delivered."""
    if reply.decoder.tokens and profile.token_text and not reply.failure:
        with suppress(Failure):
            request = reply.request.body | {"tokens": reply.decoder.tokens}
            reply.decoder.tokens = [await ask(engine, headers, profile.token_text, request)]


async def loaded_context(engine: Upstream, headers: Headers, profile: EngineProfile, model: str) -> int | None:
    """Return the length of context that the model really runs with. Ask right after a request to it."""
    length = await ask(engine, headers, profile.loaded_context, {"model": model})
    return length if isinstance(length, int) else None


async def default_context(engine: Upstream, headers: Headers, profile: EngineProfile, model: str) -> int | None:
    """Return the length that a request gets unless it sets one. This loads the model with that length."""
    await ask(engine, headers, profile.load, {"model": model}, seconds=None)
    return await loaded_context(engine, headers, profile, model)


async def send(
    engine: Upstream, headers: Headers, query: Query[T], request: Json, seconds: float | None
) -> WholeResponse:
    """Send a query, and return the whole answer. If its `first` stops it, return the answer to that."""
    if query.first:
        answer = await send(engine, headers, query.first, request, seconds)
        fields = query.first.read(answer.body, _model_of(request))
        if fields is None:
            return answer
        request = fields | request
    path = query.path.format(model=quote(_model_of(request), safe="", errors="replace"))
    return await _fetch(engine, path, headers, query.body(request), seconds)


def _model_of(request: Json) -> str:
    return str(request.get("model") or "")


async def _fetch(engine: Upstream, path: str, headers: Headers, body: Json, seconds: float | None) -> WholeResponse:
    answer = await engine.fetch(path, headers, body, seconds)
    if answer.status in _NOT_READY:
        raise Failure.of_engine(answer.status, answer.raw)
    return answer
