"""What the engine says about itself: which models it has, and the settings that it really used."""

from contextlib import suppress

from callmend.adapters.engine_apis import Failure
from callmend.adapters.engine_apis.profiles import EngineProfile
from callmend.adapters.jsontext import Json, dig, loads, objects
from callmend.files import UserError
from callmend.proxy.guard import HEALTH
from callmend.proxy.upstream.connection import Upstream
from callmend.proxy.upstream.probes import loaded_context

_SECONDS = 10
_SLOT_NAMES = ("temperature", "seed", "max_tokens")


async def is_callmend(server: Upstream) -> bool:
    """A callmend passes every probe on, so only its own route tells it from the engine behind it."""
    return bool((await server.fetch(HEALTH, [], seconds=_SECONDS)).body == {"status": "ok"})


async def check_models(engine: Upstream, models: list[str]) -> None:
    """Some engines answer to any name, which would credit one model with another's score."""
    listing = (await engine.fetch("/v1/models", [], seconds=_SECONDS)).body
    if listing is None or "data" not in listing:
        return
    names = [str(entry.get("id")) for entry in objects(listing["data"])]
    known = {spelling.casefold() for name in names for spelling in (name, name.removesuffix(":latest"))}
    for model in models:
        if model.casefold() not in known:
            raise UserError(f"The engine at {engine.url} has no model {model!r}. It has: {', '.join(names) or 'none'}.")


async def settings_used(engine: Upstream, profile: EngineProfile, model: str) -> dict[str, Json]:
    """The settings of the request just answered, as far as the engine will tell."""
    used = {}
    with suppress(Failure, ValueError):
        used["context"] = await loaded_context(engine, [], profile, model)
        if profile.last_settings_path:
            slots = objects(loads((await engine.fetch(profile.last_settings_path, [], seconds=_SECONDS)).raw))
            latest = max(slots, key=lambda slot: slot.get("id_task", -1))
            used |= {name: dig(latest, "params", name) for name in _SLOT_NAMES}
    return used
