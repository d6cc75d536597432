"""One engine: the connection to it, and what is known of it and its models. That is bounded, and can be found again."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache

from callmend.adapters.engines.profiles import UNKNOWN, EngineProfile
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import DOUBT_SECONDS, PATIENCE_SECONDS, Cached
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.model import PROBE_SECONDS, Model
from callmend.turn.values import Request

_MODELS = 256
_PROFILE_SECONDS = 60
_IDENTITY_SECONDS = 1


class Engine:
    def __init__(self, connection: Upstream) -> None:
        self.connection = connection
        self._patience = min(PATIENCE_SECONDS, connection.timeout / 5)
        self._profile = Cached(UNKNOWN)
        # Keyed by the name's hash, since a client could send a huge name. A model in use does not expire.
        self._models: TTLCache[int, Model] = TTLCache(_MODELS, PROBE_SECONDS)

    async def profile(self, headers: Headers) -> EngineProfile:
        await self._profile.refresh(lambda: probes.identify(self.connection, headers), _PROFILE_SECONDS)
        if self._profile.value is UNKNOWN:
            self._profile.expire_in(DOUBT_SECONDS)
        return self._profile.value

    async def model(self, request: Request, headers: Headers) -> Model:
        """The request's model, with as much found out as can be in time."""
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
        """What was known is forgotten when another model takes the name."""
        model = self._known(request.model)
        if not (query := model.profile.identity):
            return model
        before = model.identity.value
        if model.is_rewritten:  # a rewrite for the wrong model costs more than asking each time
            model.identity.expire_in(0)
        await model.identity.refresh(
            lambda: probes.ask(self.connection, headers, query, request.body), _IDENTITY_SECONDS
        )
        if before is not None and model.identity.value != before and self._models.get(hash(request.model)) is model:
            del self._models[hash(request.model)]
            self._profile.expire_in(0)
            await self.profile(headers)
            self._known(request.model).identity.value = model.identity.value
        return self._known(request.model)

    def findings(self) -> dict[str, list[str]]:
        """What is known, in plain sentences, by model. The engine's own are under the empty name."""
        engine = {"": [f"The engine is {self._profile.value.name}."]} if self._profile.value is not UNKNOWN else {}
        return {model.name: found for model in self._models.values() if (found := model.findings())} | engine
