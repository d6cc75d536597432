"""Examining an engine's models: what each template renders, and what a trial call does without and with the proxy."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from callmend.adapters.engine_apis import CHAT, Failure
from callmend.adapters.engine_apis.profiles import EngineProfile
from callmend.adapters.jsontext import Json, objects
from callmend.adapters.retry.ladder import refuses_tools
from callmend.bench.doctor.checkup import Checkup, Template, Trial, trial_request
from callmend.files import UserError
from callmend.proxy.server import serving
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.connection import Upstream
from callmend.settings import Settings

_PRIVATE_PROXY = {"host": "127.0.0.1", "port": 0, "api_key": None, "record": None, "observe": False}
_LONGEST_TURN = 86_400  # the proxy's own timeout ends a silent turn, and names the engine


@dataclass(frozen=True)
class Doctor:
    settings: Settings
    profile: EngineProfile
    engine: Upstream
    proxy: Upstream

    async def chat_models(self) -> list[str]:
        answer = await self.engine.fetch("/v1/models", [])
        if answer.body is None:
            is_locked = answer.status in (401, 403)
            advice = "Give its key with --upstream-key" if is_locked else "Check --upstream, or name a model"
            raise UserError(f"The engine at {self.engine.url} lists no models (HTTP {answer.status}). {advice}.")
        names = [entry["id"] for entry in objects(answer.body.get("data")) if isinstance(entry.get("id"), str)]
        return [name for name in names if await self._can_chat(name)]

    async def examine(self, model: str) -> Checkup:
        request = trial_request(model)
        direct, failure = await _trial(self.engine, request)
        mended, _ = await _trial(self.proxy, request)
        is_refused = failure is not None and refuses_tools(failure)
        return Checkup(
            model=model,
            engine=self.profile,
            tools_setting=self.settings.policy(model).tools,
            template=Template(refuses_tools=True) if is_refused else await self._template(request),
            context=None if direct.error and mended.error else await self._context(model),
            direct=direct,
            mended=mended,
        )

    async def _can_chat(self, model: str) -> bool:
        capabilities = await probes.ask(self.engine, [], self.profile.capabilities, {"model": model})
        return not isinstance(capabilities, list) or "completion" in capabilities

    async def _template(self, request: Json) -> Template | None:
        try:
            rendering = await probes.render_tools(self.engine, [], self.profile, {"model": request["model"]})
        except Failure:
            return None
        return Template.of(rendering) if rendering else None

    async def _context(self, model: str) -> int | None:
        try:
            return await probes.loaded_context(self.engine, [], self.profile, model)
        except Failure:
            return None


@asynccontextmanager
async def visiting(settings: Settings) -> AsyncIterator[Doctor]:
    """A doctor with a proxy of its own, which mends as the settings say. Raises a `Failure` if the engine is down."""
    async with AsyncExitStack() as stack:
        engine = Upstream(settings)
        stack.push_async_callback(engine.close)
        profile = await probes.identify(engine, [])
        url = await stack.enter_async_context(serving(settings.model_copy(update=_PRIVATE_PROXY)))
        proxy = Upstream(Settings(upstream=url, timeout=_LONGEST_TURN))
        stack.push_async_callback(proxy.close)
        yield Doctor(settings, profile, engine, proxy)


async def _trial(server: Upstream, request: Json) -> tuple[Trial, Failure | None]:
    began = time.perf_counter()
    try:
        answer = await server.fetch(CHAT.path, [], request)
        if answer.body is None:
            raise Failure.of_engine(answer.status, answer.raw)
    except Failure as failure:
        return Trial.of_failure(failure, time.perf_counter() - began), failure
    return Trial.of_reply(answer.body, time.perf_counter() - began), None
