"""What the engine says about itself: which models it has, and the settings that it really used."""

import glob
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dig, loads, objects
from callmend.files import UserError
from callmend.proxy.guard import HEALTH
from callmend.proxy.upstream.connection import Upstream
from callmend.proxy.upstream.probes import loaded_context
from callmend.settings import Settings, matches

_SECONDS = 10
_SLOT_NAMES = ("temperature", "seed", "max_tokens")


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[Upstream]:
    engine = Upstream(settings)
    try:
        yield engine
    finally:
        await engine.close()


async def is_callmend(server: Upstream) -> bool:
    """Tell whether a server is callmend. It forwards every probe to its engine, so only its health route shows it."""
    health = await server.fetch(HEALTH, [], seconds=_SECONDS)
    return bool(dig(health.body, "status") == "ok")


async def check_model(engine: Upstream, model: str) -> None:
    """Refuse a model that the engine does not list. Some answer to any name, and another model would get the score."""
    listing = (await engine.fetch("/v1/models", [], seconds=_SECONDS)).body or {}
    names = [str(entry.get("id")) for entry in objects(listing.get("data"))]
    is_listed = any(matches(name, glob.escape(model)) for name in names)
    if "data" in listing and not is_listed:
        raise UserError(f"The engine at {engine.url} has no model {model!r}. It has: {', '.join(names) or 'none'}.")


async def settings_used(engine: Upstream, profile: EngineProfile, model: str) -> dict[str, Json]:
    """Return the settings of the request just answered, as far as the engine will tell."""
    used = {}
    with suppress(Failure, ValueError):
        used["context"] = await loaded_context(engine, [], profile, model)
        if profile.last_settings_path:
            slots = await engine.fetch(profile.last_settings_path, [], seconds=_SECONDS)
            latest = max(objects(loads(slots.raw)), key=lambda slot: slot.get("id_task", -1))
            used |= {name: dig(latest, "params", name) for name in _SLOT_NAMES}
    return used
