"""What the proxy has found out about the engine and its models. It is bounded, expires and can be found again."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from cachetools import TLRUCache, TTLCache

from callmend.adapters.ask import Ask
from callmend.adapters.history import text_of
from callmend.adapters.quirks import OF_ONE_REQUEST, Quirk, Quirks, refused_for
from callmend.adapters.wires import Failure, Usage
from callmend.proxy import probe
from callmend.proxy.engine import Engine, Headers
from callmend.proxy.probe import Kind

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

    def _settle(self, key: int, task: asyncio.Task[tuple[T, float]]) -> None:
        del self._searches[key]
        if not task.cancelled() and not task.exception():
            self._known[key] = task.result()


class Knowledge:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kind = SharedCache[Kind]()
        self._probed = SharedCache[Quirks]()
        self._stops = SharedCache[list[str] | None]()
        self._contexts = SharedCache[int | None]()
        self._learned: TTLCache[int, Quirks] = TTLCache(_MODELS, _VERDICT_SECONDS)
        self._reported: TTLCache[int, bool] = TTLCache(_MODELS, float("inf"))

    async def kind(self, headers: Headers) -> Kind:
        async def search() -> tuple[Kind, float]:
            try:
                kind = await probe.identify(self._engine, headers)
            except Failure as failure:
                return Kind.UNKNOWN, _DOUBT_SECONDS if failure.status == 504 else 0
            return kind, _DOUBT_SECONDS if kind == Kind.UNKNOWN else 60

        return await self._kind.get("", search)

    async def quirks(self, ask: Ask, headers: Headers) -> Quirks:
        learned = self._learned.get(hash(ask.model), Quirks())
        if ask.policy.tools == "prompt":
            return learned | {Quirk.NO_TOOLS}
        if ask.policy.tools == "native" or not ask.tools or Quirk.NO_TOOLS in learned:
            return learned
        return learned | await self._probed.get(ask.model, lambda: self._probe(ask, headers))

    def learn(self, ask: Ask, quirks: Quirks) -> None:
        self._learned[hash(ask.model)] = self._learned.get(hash(ask.model), Quirks()) | (quirks - OF_ONE_REQUEST)

    async def _probe(self, ask: Ask, headers: Headers) -> tuple[Quirks, float]:
        kind = await self.kind(headers)
        try:
            rendering = await probe.render(self._engine, headers, kind, ask.body)
            is_blind = bool(rendering and not rendering.is_complete)
        except Failure as failure:
            is_blind = Quirk.NO_TOOLS in refused_for(failure, ask)
            if not is_blind:
                return Quirks(), _DOUBT_SECONDS
        if is_blind:
            log.info("model=%r has a template that drops tools, so they go into its prompt", ask.model[:100])
        return Quirks({Quirk.NO_TOOLS} if is_blind else ()), 0 if kind == Kind.UNKNOWN else _VERDICT_SECONDS

    async def model_stops(self, ask: Ask, headers: Headers) -> list[str] | None:
        """Those that a request's own would replace."""

        async def search() -> tuple[list[str] | None, float]:
            try:
                return await probe.model_stops(self._engine, headers, ask.model), _VERDICT_SECONDS
            except Failure:
                return None, _DOUBT_SECONDS

        return await self._stops.get(ask.model, search) if (await self.kind(headers)).is_ollama else []

    def is_news(self, fact: str) -> bool:
        """True the first time, for things that are logged once."""
        is_new = hash(fact) not in self._reported
        self._reported[hash(fact)] = True
        return is_new

    async def warn_if_cut(self, ask: Ask, usage: Usage | None, headers: Headers) -> None:
        """Ollama cuts a prompt that is too long without a word."""

        async def search() -> tuple[int | None, float]:
            try:
                return await probe.loaded_context(self._engine, headers, Kind.OLLAMA, ask.model), 60
            except Failure:
                return None, _DOUBT_SECONDS

        least = sum(len(text_of(message.get("content"))) for message in ask.messages) // _MOST_CHARS_PER_TOKEN
        tokens = max(least, usage.prompt_tokens if usage else 0)
        if tokens < _SMALLEST_CONTEXT or not (await self.kind(headers)).is_ollama:
            return
        context = await self._contexts.get(f"{ask.model} {ask.body.get('options')}", search)
        if context and tokens >= context:
            log.warning(
                "model=%r: Ollama cut the prompt to its context of %d tokens, so the task or the tools may be lost. "
                "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in the Modelfile.",
                ask.model[:100],
                context,
            )
