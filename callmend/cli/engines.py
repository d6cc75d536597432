"""What commands ask about the engines before they start: whether each answers, and which one serves a model."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.adapters.wire import Failure
from callmend.bench.eval.engine import connected
from callmend.files import UserError
from callmend.proxy.upstream.probes import identify
from callmend.proxy.upstream.routing import Router
from callmend.settings import Settings

# llama-server and mlx-lm, the port that llama-server moves to, LM Studio, vLLM, SGLang, KoboldCpp
DEFAULT_PORTS = (8080, 9931, 1234, 8000, 30000, 5001)
_SEARCH_SECONDS = 1


@dataclass(frozen=True)
class Survey:
    answering: list[Settings]
    faults: list[str]
    shared_names: list[str]  # a sentence for each model that another engine hides


@asynccontextmanager
async def _routing(settings: Settings) -> AsyncIterator[Router]:
    async with AsyncExitStack() as stack:
        yield Router(settings, [await stack.enter_async_context(connected(each)) for each in settings.by_engine()])


async def surveyed(settings: Settings) -> Survey:
    """A single engine is not asked, since its first real request tells as much."""
    if len(engines := settings.by_engine()) == 1:
        return Survey(engines, [], [])
    async with _routing(settings) as router:
        answering = await router.answering()
    if not answering:
        raise Failure(502, router.faults())
    shared = [
        f"The name {name} goes to {chosen}, though {url} serves it too. To change that, set its upstream in a"
        ' [models."GLOB"] table.'
        for url, models in router.lists.items()
        for name in dict.fromkeys(each for listed in models.names for each in (listed, listed.removesuffix(":latest")))
        if (chosen := router.known(name)) != url
    ]
    faults = [models.failure.message for models in router.lists.values() if models.failure]
    return Survey([engine for engine in engines if engine.upstream in answering], faults, shared)


async def engines_of(settings: Settings, models: Iterable[str]) -> dict[str, Settings]:
    """For each model, the settings for its engine alone."""
    by_address = {alone.upstream: alone for alone in settings.by_engine()}
    async with _routing(settings) as router:
        try:
            return {model: by_address[await router.find(model)] for model in models}
        except Failure as failure:
            raise UserError(failure.message) from None


async def engine_states(settings: Settings) -> list[str]:
    """A sentence for each engine, and then any advice."""
    engines = settings.by_engine()
    profiles = await asyncio.gather(*map(_profile, engines))
    silent = "does not answer yet; requests for it get an error until it does"
    states = [
        f"The engine at {engine.upstream} {f'answers ({profile.name})' if profile else silent}."
        for engine, profile in zip(engines, profiles, strict=True)
    ]
    return states if profiles[0] else states + await engines_nearby(settings)


async def engines_nearby(settings: Settings) -> list[str]:
    """If no upstream is set and Ollama is silent, a sentence for each engine on its own default port."""
    if "upstream" in settings.model_fields_set or await _profile(settings):
        return []
    in_use = {f"http://127.0.0.1:{settings.port}", *(engine.upstream for engine in settings.by_engine())}
    urls = [url for port in DEFAULT_PORTS if (url := f"http://127.0.0.1:{port}") not in in_use]
    # New settings for each, since whatever listens there must get no key.
    profiles = await asyncio.gather(*(_profile(Settings(upstream=url), _SEARCH_SECONDS) for url in urls))
    return [
        f"An engine answers at {url} ({profile.name}). To use it, add --upstream {url}"
        for url, profile in zip(urls, profiles, strict=True)
        if profile and profile is not UNKNOWN
    ]


def explained(message: str, settings: Settings) -> UserError:
    """The error for an engine's failure, with the engines that the user may have meant."""
    return UserError("\n".join([message, *asyncio.run(engines_nearby(settings))]))


async def _profile(settings: Settings, seconds: float | None = None) -> EngineProfile | None:
    try:
        async with connected(settings) as engine, asyncio.timeout(seconds):
            return await identify(engine, [])
    except (Failure, TimeoutError):
        return None
