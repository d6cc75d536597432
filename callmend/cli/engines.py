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
_SILENT = "does not answer yet; requests for it get an error until it does"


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
    """Find out which engines answer. A single engine is not asked, since its first real request tells as much."""
    engines = settings.by_engine()
    if len(engines) == 1:
        return Survey(engines, [], [])
    async with _routing(settings) as router:
        answering = await router.answering()
    if not answering:
        raise Failure(502, router.faults())
    faults = [models.failure.message for models in router.lists.values() if models.failure]
    return Survey([engine for engine in engines if engine.upstream in answering], faults, _shared_names(router))


def _shared_names(router: Router) -> list[str]:
    """Write a sentence for each name that an engine serves, but that goes to another engine."""
    advice = 'To change that, set its upstream in a [models."GLOB"] table.'
    sentences = []
    for url, models in router.lists.items():
        spellings = [name for listed in models.names for name in (listed, listed.removesuffix(":latest"))]
        for name in dict.fromkeys(spellings):
            chosen = router.known(name)
            if chosen != url:
                sentences.append(f"The name {name} goes to {chosen}, though {url} serves it too. {advice}")
    return sentences


async def engines_of(settings: Settings, models: Iterable[str]) -> dict[str, Settings]:
    """Return, for each model, the settings for its engine alone."""
    by_address = {alone.upstream: alone for alone in settings.by_engine()}
    async with _routing(settings) as router:
        try:
            return {model: by_address[await router.find(model)] for model in models}
        except Failure as failure:
            raise UserError(failure.message) from None


async def engine_states(settings: Settings) -> list[str]:
    """Write a sentence on each engine's state. If the first is silent, also name engines that answer nearby."""
    engines = settings.by_engine()
    profiles = await asyncio.gather(*map(_profile, engines))
    states = []
    for engine, profile in zip(engines, profiles, strict=True):
        state = f"answers ({profile.name})" if profile else _SILENT
        states.append(f"The engine at {engine.upstream} {state}.")
    return states if profiles[0] else states + await engines_nearby(settings)


async def engines_nearby(settings: Settings) -> list[str]:
    """Name each engine that answers on its own default port, if no upstream is set and Ollama is silent."""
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
    """Make the error for an engine's failure, naming the engines that the user may have meant."""
    return UserError("\n".join([message, *asyncio.run(engines_nearby(settings))]))


async def _profile(settings: Settings, seconds: float | None = None) -> EngineProfile | None:
    try:
        async with connected(settings) as engine, asyncio.timeout(seconds):
            return await identify(engine, [])
    except (Failure, TimeoutError):
        return None
