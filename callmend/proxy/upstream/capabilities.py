"""What the proxy has found out about the engine and its models. It is bounded, expires and can be found again."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache, TTLCache

from callmend.adapters.engine_apis.profiles import UNKNOWN, EngineProfile
from callmend.adapters.request import ChatRequest
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import DOUBT_SECONDS, Cached
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.model import VERDICT_SECONDS, Model

_MODELS = 256
_PROFILE_SECONDS = 60
_IDENTITY_SECONDS = 1
_MOST_PATIENCE = 20  # seconds that a turn waits for probes, which may have to load the model


class CapabilityCache:
    def __init__(self, engine: Upstream) -> None:
        self._engine = engine
        self._patience = min(_MOST_PATIENCE, engine.timeout / 5)
        self._profile = Cached(UNKNOWN)
        # By the name's hash, since a client chooses the name, and so its size. A model in use does not expire.
        self._models: TTLCache[int, Model] = TTLCache(_MODELS, VERDICT_SECONDS)
        self._reported: LRUCache[int, bool] = LRUCache(_MODELS)

    async def profile(self, headers: Headers) -> EngineProfile:
        await self._profile.refresh(lambda: probes.identify(self._engine, headers), _PROFILE_SECONDS)
        if self._profile.value is UNKNOWN:
            self._profile.expire_in(DOUBT_SECONDS)
        return self._profile.value

    async def model(self, request: ChatRequest, headers: Headers) -> Model:
        """The request's model, with as much found out as can be in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience):
                await self.profile(headers)
                await self._forget_if_swapped(request, headers)
                await self._known(request.model).study(request, headers)
        return self._known(request.model)

    def _known(self, name: str) -> Model:
        model = self._models.get(hash(name))
        if model is None or model.profile is not self._profile.value:
            model = Model(self._engine, self._profile.value, name)
        self._models[hash(name)] = model
        return model

    async def _forget_if_swapped(self, request: ChatRequest, headers: Headers) -> None:
        model = self._known(request.model)
        if query := model.profile.identity:
            before = model.identity.value
            if model.workarounds:  # a wrong workaround costs more than the question
                model.identity.expire_in(0)
            await model.identity.refresh(
                lambda: probes.ask(self._engine, headers, query, request.body), _IDENTITY_SECONDS
            )
            if before is not None and model.identity.value != before and self._models.get(hash(request.model)) is model:
                del self._models[hash(request.model)]
                self._profile.expire_in(0)
                await self.profile(headers)
                self._known(request.model).identity.value = model.identity.value

    def findings(self) -> dict[str, list[str]]:
        """What is known, in plain sentences, by model. The engine's own are under the empty name."""
        engine = {"": [f"The engine is {self._profile.value.name}."]} if self._profile.value is not UNKNOWN else {}
        return {model.name: found for model in self._models.values() if (found := model.findings())} | engine

    def is_news(self, fact: str) -> bool:
        """True the first time, for things that are logged once."""
        is_new = hash(fact) not in self._reported
        self._reported[hash(fact)] = True
        return is_new
