"""One engine: the connection to it, and what is known of it and its models. That is bounded, and can be found again."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import DOUBT_SECONDS, PATIENCE_SECONDS, Cached
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.model import Model
from callmend.turn.values import Request

_MODELS = 256
_PROFILE_SECONDS = 60


class Engine:
    def __init__(self, connection: Upstream) -> None:
        self.connection = connection
        self._patience = min(PATIENCE_SECONDS, connection.timeout / 5)
        self._profile = Cached(UNKNOWN)
        # Keyed by the name's hash, since a client could send a huge name.
        self._models: LRUCache[int, Model] = LRUCache(_MODELS)

    async def profile(self, headers: Headers, patience: float = 0) -> EngineProfile:
        """Say what kind of engine this is. Once that is known, it is checked in the background."""
        if self._profile.value.is_interruptible:
            patience = PATIENCE_SECONDS
        await self._profile.refresh(
            lambda: probes.identify(self.connection, headers, needs_key=True), headers, _PROFILE_SECONDS, patience
        )
        if self._profile.value is UNKNOWN:
            self._profile.expire_in(DOUBT_SECONDS)
        return self._profile.value

    async def model(self, request: Request, headers: Headers) -> Model:
        """Return the request's model, with as much found out as can be in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience):
                await self.profile(headers)
                model = await self._current(request, headers)
                await model.study(request, headers)
                return model
        return self._known(request.model)

    def _known(self, name: str) -> Model:
        model = self._models.get(hash(name))
        if model is None or model.profile is not self._profile.value:
            model = Model(self.connection, self._profile.value, name)
            self._models[hash(name)] = model
        return model

    async def _current(self, request: Request, headers: Headers) -> Model:
        """Return the model that has the request's name now. What was known of an earlier one is forgotten."""
        model = self._known(request.model)
        if not await model.is_replaced(headers):
            return model
        if self._models.get(hash(request.model)) is model:
            del self._models[hash(request.model)]
            self._profile.expire_in(0)  # the engine may be another one too
        await self.profile(headers, PATIENCE_SECONDS)
        model = self._known(request.model)
        await model.is_replaced(headers)
        return model

    def findings(self) -> dict[str, list[str]]:
        """Say what is known, in plain sentences, by model. The engine's own are under the empty name."""
        by_model = {model.name: model.findings() for model in self._models.values()}
        if self._profile.value is not UNKNOWN:
            by_model[""] = [f"The engine is {self._profile.value.name}."]
        return {name: sentences for name, sentences in by_model.items() if sentences}
