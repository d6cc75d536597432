"""Examining an engine's models: what each template renders, and what a trial call does without and with the proxy."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from callmend.adapters.engines.evidence import Evidence
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import objects
from callmend.bench.doctor.checkup import TRIAL_TOKENS, Checkup, Trial, trial_request
from callmend.bench.doctor.template import Template, examine_template
from callmend.bench.eval.arms import OUTAGES, Arm, reaching
from callmend.bench.eval.engine import connected, is_callmend
from callmend.files import UserError
from callmend.parsers import Habit
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.connection import Upstream
from callmend.settings import Settings
from callmend.turn.plan import prompting
from callmend.turn.retry.rejections import rejects_tools
from callmend.turn.values import Output

T = TypeVar("T")

TEMPLATE_STAGE = "template"


@dataclass(frozen=True)
class Doctor:
    settings: Settings
    profile: EngineProfile
    engine: Upstream
    is_behind_callmend: bool

    async def chat_models(self) -> list[str]:
        answer = await self.engine.fetch("/v1/models", [])
        if answer.body is None:
            is_locked = answer.status in (401, 403)
            advice = "Give its key with --upstream-key" if is_locked else "Check --upstream, or name a model"
            raise UserError(f"The engine at {self.engine.url} lists no models (HTTP {answer.status}). {advice}.")
        names = [entry["id"] for entry in objects(answer.body.get("data")) if isinstance(entry.get("id"), str)]
        return [name for name in self.profile.served(names) if await self._can_chat(name)]

    async def examine(self, model: str, tokens: int = TRIAL_TOKENS, begin: Callable[[str], object] = str) -> Checkup:
        """Try a call directly and through callmend, and study the template.

        `begin` is called as each stage starts, with a trial's arm or with `TEMPLATE_STAGE`.
        """

        async def trial(arm: str) -> Trial:
            begin(arm)
            async with reaching(Arm(arm), self.settings, model, self.engine) as chat:
                began = time.perf_counter()
                try:
                    raw, failure, _ = await chat(trial_request(model, tokens))
                except Failure as outage:
                    raw = Output()
                    failure = outage
                return Trial(raw, failure, round(time.perf_counter() - began, 2))

        settings = self.settings.for_model(model)
        asked = {"model": model}
        direct = await trial(Arm.DIRECT)
        mended = await trial(settings.tools)
        if direct.failure and rejects_tools(direct.failure):
            template: Template | None = Template.refusing(direct.failure)
        elif direct.status in OUTAGES:
            template = None
        else:
            begin(TEMPLATE_STAGE)
            template = await _if_told(examine_template(self.engine, self.profile, model))
        context = None
        if not (direct.failure and mended.failure):
            context = await _if_told(probes.loaded_context(self.engine, [], self.profile, model))
        card = await _if_told(probes.ask(self.engine, [], self.profile.card, asked))
        evidence = await _if_told(probes.evidence(self.engine, [], self.profile, model)) or Evidence()
        form = prompting(self.settings.policy(model), card, evidence, model, Habit())
        checkup = Checkup(
            model, self.profile, self.is_behind_callmend, settings, template, context, card, direct, mended, form
        )
        return replace(checkup, modes={mode: await trial(mode) for mode in checkup.untried_modes})

    async def _can_chat(self, model: str) -> bool:
        capabilities = await probes.ask(self.engine, [], self.profile.capabilities, {"model": model})
        return not isinstance(capabilities, list) or "completion" in capabilities


@asynccontextmanager
async def visiting(settings: Settings) -> AsyncIterator[Doctor]:
    """Connect to the engine, or raise a `Failure` if it is down."""
    async with connected(settings) as engine:
        yield Doctor(settings, await probes.identify(engine, []), engine, await is_callmend(engine))


async def _if_told(probe: Awaitable[T]) -> T | None:
    with suppress(Failure):
        return await probe
    return None
