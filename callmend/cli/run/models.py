"""Which model an agent gets, and how long that model's context really is."""

import asyncio
import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from rich.prompt import IntPrompt

from callmend.adapters.wire import Failure
from callmend.bench.doctor.visit import Doctor, visiting
from callmend.cli.console import errors, visible
from callmend.cli.engines import engines_of
from callmend.cli.run.setup import NAME, OfferedModel, flags_in
from callmend.files import UserError
from callmend.proxy.upstream import probes
from callmend.settings import Settings

_LISTING_SECONDS = 10


def named_in(words: Sequence[str]) -> str | None:
    """Find the model in the agent's own flags, which its side requests should use too."""
    for flag, value in pairwise(flags_in(words)):
        if flag in ("-m", "--model"):
            return value.removeprefix(f"{NAME}/")
        if flag in ("-c", "--config") and value.startswith("model="):  # Codex's
            return value.removeprefix("model=").strip("\"'")
    return None


def models_for(settings: Settings, named: str | None, context: int | None) -> list[OfferedModel]:
    """List the model to use, and then the others, for an agent's own menu."""
    listed = asyncio.run(_listed(settings))
    name = named or _chosen(list(listed))
    if not name:
        return []
    with errors.status("Asking the engine for the model's context"):
        first = OfferedModel(name, context or asyncio.run(_context_once_loaded(settings, name)))
    return [first, *(OfferedModel(other, tokens) for other, tokens in listed.items() if other != name)]


def _chosen(names: list[str]) -> str | None:
    """Return the only model, or ask the user to choose one."""
    if len(names) < 2:
        return next(iter(names), None)
    shown = [visible(name).replace("\n", "\\n") for name in names]
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UserError("There are several models. Name one with --model:" + "".join(f"\n  {name}" for name in shown))
    for number, name in enumerate(shown, 1):
        errors.print(f"{number:>3}  {name}", soft_wrap=True)
    numbers = [str(number) for number in range(1, len(names) + 1)]
    return names[IntPrompt.ask("Which model", console=errors, choices=numbers, show_choices=False) - 1]


async def _listed(settings: Settings) -> dict[str, int | None]:
    """List each chat model with its context, as far as that is known without loading it."""
    found: dict[str, int | None] = {}
    engines = settings.by_engine()
    for engine, models in zip(engines, await asyncio.gather(*map(_listed_by, engines)), strict=True):
        found |= {
            name: tokens
            for name, tokens in models.items()
            if name not in found and settings.upstream_for(name) in (None, engine.upstream)
        }
    return found


async def _listed_by(engine: Settings) -> dict[str, int | None]:
    models: dict[str, int | None] = {}
    try:
        async with asyncio.timeout(_LISTING_SECONDS), visiting(engine) as doctor:
            models = dict.fromkeys(await doctor.chat_models())
            for name in models:
                models[name] = await _context(doctor, name, may_load=False)
    except UserError as refusal:
        errors.print(visible(str(refusal)), soft_wrap=True)
    except (Failure, TimeoutError):
        pass  # the start-up lines name an engine that is down
    return models


async def _context_once_loaded(settings: Settings, model: str) -> int | None:
    engine = (await engines_of(settings, [model]))[model]
    with suppress(Failure):
        async with visiting(engine) as doctor:
            return await _context(doctor, model, may_load=True)
    return None


async def _context(doctor: Doctor, model: str, may_load: bool) -> int | None:
    """Find the longest context that a request through the proxy can have."""
    engine, profile, settings = doctor.engine, doctor.profile, doctor.settings
    if not profile.load:
        return await probes.loaded_context(engine, [], profile, model)
    if not (card := await probes.ask(engine, [], profile.card, {"model": model})):
        return None
    # Ollama: we raise the context as needed, but its own default may be larger still, and shows only once it loads.
    trained = card.trained_context or math.inf
    raised = 0 if settings.observe else min(settings.for_model(model).max_context, trained)
    own = card.context
    if not own and may_load and raised < trained:
        own = await probes.default_context(engine, [], profile, model)
    return int(min(max(own or 0, raised), trained)) or None
