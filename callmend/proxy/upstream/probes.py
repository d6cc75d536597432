"""Questions to the engine about itself and its models. None of them makes a model generate."""

from typing import TypeVar

from callmend.adapters.engine_apis import Failure
from callmend.adapters.engine_apis.profiles import PROFILES, UNKNOWN, EngineProfile, Query
from callmend.adapters.engine_apis.template import Rendering
from callmend.adapters.jsontext import Json
from callmend.proxy.upstream.connection import Headers, Upstream, WholeResponse

T = TypeVar("T")

_QUICK_SECONDS = 5


async def identify(engine: Upstream, headers: Headers) -> EngineProfile:
    """Raises a `Failure` if the engine does not answer."""
    answers: dict[str, WholeResponse] = {}
    for profile in PROFILES:
        for path, holds in profile.signs:
            if path not in answers:
                answers[path] = await engine.fetch(path, headers, seconds=_QUICK_SECONDS)
            if holds(answers[path].body, dict(answers[path].headers).get(b"server", b"")):
                return profile
    return UNKNOWN


async def ask(engine: Upstream, headers: Headers, query: Query[T] | None, request: Json) -> T | None:
    """None where the engine has no such query."""
    if query is None:
        return None
    answer = await engine.fetch(query.path, headers, query.body(request), _QUICK_SECONDS)
    return query.read(answer.body, request.get("model", ""))


async def render(engine: Upstream, headers: Headers, profile: EngineProfile, request: Json) -> Rendering | None:
    """What the template of the request's model makes of tools; None if the engine cannot say.

    Raises the engine's refusal as a `Failure`.
    """
    refusal = None
    for query in profile.renderings:
        answer = await engine.fetch(query.path, headers, query.body(request))
        if answer.body is not None:
            prompt = query.read(answer.body, "")
            rendering = Rendering(prompt) if prompt and isinstance(prompt, str) else None
            # A simpler probe can only show that the definitions are dropped.
            return None if refusal and rendering and rendering.definitions else rendering
        refusal = Failure.of_engine(answer.status, answer.raw)
    if refusal:
        raise refusal
    return None


async def loaded_context(engine: Upstream, headers: Headers, profile: EngineProfile, model: str) -> int | None:
    """The context length that the model really runs with. Ask right after a request to it."""
    length = await ask(engine, headers, profile.loaded_context, {"model": model})
    return length if isinstance(length, int) else None
