"""What the proxy has found out about the engine and its models. It is bounded, expires and can be found again."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from cachetools import TLRUCache, TTLCache

from callmend.adapters.engine_apis import Failure, Usage
from callmend.adapters.engine_apis.profiles import UNKNOWN, EngineProfile
from callmend.adapters.request import ChatRequest
from callmend.adapters.rewrite.workarounds import OF_ONE_REQUEST, Workaround, Workarounds, refused_for
from callmend.parsers import text_of
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.connection import Headers, Upstream

log = logging.getLogger("callmend")
T = TypeVar("T")

_MODELS = 256
_VERDICT_SECONDS = 600
_DOUBT_SECONDS = 15
_MOST_CHARS_PER_TOKEN = 8  # twice the usual, so that only a prompt that cannot have fitted is reported
_SMALLEST_CONTEXT = 256


class SharedCache(Generic[T]):
    """Answers by key, each kept for as many seconds as it says. Concurrent askers share one search."""

    def __init__(self) -> None:
        self._known: TLRUCache[int, tuple[T, float]] = TLRUCache(_MODELS, lambda _, found, now: now + found[1])
        self._searches: dict[int, asyncio.Task[tuple[T, float]]] = {}

    async def get(self, name: str, search: Callable[[], Coroutine[Any, Any, tuple[T, float]]]) -> T:
        key = hash(name)  # a client chooses the name, and so its size
        if found := self._known.get(key):
            return found[0]
        if key not in self._searches:
            self._searches[key] = asyncio.create_task(search())
            self._searches[key].add_done_callback(lambda task: self._settle(key, task))
        return (await asyncio.shield(self._searches[key]))[0]

    def peek(self, name: str) -> T | None:
        found = self._known.get(hash(name))
        return found[0] if found else None

    def _settle(self, key: int, task: asyncio.Task[tuple[T, float]]) -> None:
        del self._searches[key]
        if not task.cancelled() and not task.exception():
            self._known[key] = task.result()


class CapabilityCache:
    def __init__(self, engine: Upstream) -> None:
        self._engine = engine
        self._profile = SharedCache[EngineProfile]()
        self._probed = SharedCache[Workarounds]()
        self._stops = SharedCache[list[str] | None]()
        self._contexts = SharedCache[int | None]()
        self._learned: TTLCache[int, Workarounds] = TTLCache(_MODELS, _VERDICT_SECONDS)
        self._reported: TTLCache[int, bool] = TTLCache(_MODELS, float("inf"))

    async def profile(self, headers: Headers) -> EngineProfile:
        async def search() -> tuple[EngineProfile, float]:
            try:
                profile = await probes.identify(self._engine, headers)
            except Failure as failure:
                return UNKNOWN, _DOUBT_SECONDS if failure.status == 504 else 0
            return profile, _DOUBT_SECONDS if profile is UNKNOWN else 60

        return await self._profile.get("", search)

    async def workarounds(self, request: ChatRequest, headers: Headers) -> Workarounds:
        learned = self._learned.get(hash(request.model), Workarounds())
        if request.policy.tools == "prompt":
            return learned | {Workaround.NO_TOOLS}
        if request.policy.tools == "native" or not request.tools or Workaround.NO_TOOLS in learned:
            return learned
        return learned | await self._probed.get(request.model, lambda: self._probe(request, headers))

    def learn(self, request: ChatRequest, workarounds: Workarounds) -> None:
        self._learned[hash(request.model)] = self._learned.get(hash(request.model), Workarounds()) | (
            workarounds - OF_ONE_REQUEST
        )

    async def _probe(self, request: ChatRequest, headers: Headers) -> tuple[Workarounds, float]:
        profile = await self.profile(headers)
        try:
            rendering = await probes.render(self._engine, headers, profile, request.body)
            is_blind = bool(rendering and not rendering.is_complete)
        except Failure as failure:
            is_blind = Workaround.NO_TOOLS in refused_for(failure, request)
            if not is_blind:
                return Workarounds(), _DOUBT_SECONDS
        if is_blind:
            log.info("model=%r has a template that drops tools, so they go into its prompt", request.model[:100])
        return Workarounds({Workaround.NO_TOOLS} if is_blind else ()), 0 if profile is UNKNOWN else _VERDICT_SECONDS

    async def model_stops(self, request: ChatRequest, headers: Headers) -> list[str] | None:
        """Those that a request's own would replace."""

        async def search() -> tuple[list[str] | None, float]:
            try:
                return await probes.ask(self._engine, headers, query, request.body), _VERDICT_SECONDS
            except Failure:
                return None, _DOUBT_SECONDS

        query = (await self.profile(headers)).model_stops
        return await self._stops.get(request.model, search) if query else []

    def findings(self) -> dict[str, list[str]]:
        """What is known, in plain sentences, by model. The engine's own are under the empty name."""
        profile = self._profile.peek("")
        return {"": [f"The engine is {profile.name}."]} if profile else {}

    def is_news(self, fact: str) -> bool:
        """True the first time, for things that are logged once."""
        is_new = hash(fact) not in self._reported
        self._reported[hash(fact)] = True
        return is_new

    async def warn_if_cut(self, request: ChatRequest, usage: Usage | None, headers: Headers) -> None:
        """Ollama cuts a prompt that is too long without a word."""

        async def search() -> tuple[int | None, float]:
            try:
                return await probes.loaded_context(self._engine, headers, profile, request.model), 60
            except Failure:
                return None, _DOUBT_SECONDS

        least = sum(len(text_of(message.get("content"))) for message in request.messages) // _MOST_CHARS_PER_TOKEN
        tokens = max(least, usage.prompt_tokens if usage else 0)
        if tokens < _SMALLEST_CONTEXT or not (profile := await self.profile(headers)).cuts_long_prompts:
            return
        context = await self._contexts.get(f"{request.model} {request.body.get('options')}", search)
        if context and tokens >= context:
            log.warning(
                "model=%r: Ollama cut the prompt to its context of %d tokens, so the task or the tools may be lost. "
                "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in the Modelfile.",
                request.model[:100],
                context,
            )
