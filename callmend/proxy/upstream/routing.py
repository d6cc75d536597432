"""Which of several engines serves a model. It goes by name alone: no balancing, and no fallback."""

import asyncio
import re
import time
from collections.abc import Iterable

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import dig, object_in, objects
from callmend.proxy.upstream.connection import Upstream
from callmend.settings import Settings

LISTING_SECONDS = 5
_FRESH_SECONDS = 2
_PATIENCE = 0.25  # seconds to wait for a new list while there is an old one
_FORM_FIELD = re.compile(
    rb"""
    ;[ ]name="model"\r\n    # Content-Disposition: form-data; name="model"
    (?:[^\r]+\r\n){0,2}\r\n  # Content-Type: text/plain
    ([^\r]+)\r\n            # whisper-1
    """,
    re.VERBOSE,
)


class ModelList:
    """An engine's models. They are kept while it is down, so that requests for them go to no other engine."""

    def __init__(self, engine: Upstream) -> None:
        self.names: list[str] = []
        self.failure: Failure | None = None
        self.is_missing = False  # the engine answers, but has no such list
        self.has_answered = False  # at any time, with a list or with none
        self._engine = engine
        self._read_at: float | None = None
        self._reading: asyncio.Task[None] | None = None

    async def refresh(self, patience: float | None = None) -> None:
        """Read the list anew. After `patience` seconds, return and let the reading go on in the background."""
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        await asyncio.wait([self._reading], timeout=patience)

    async def refresh_if_older(self, seconds: float) -> None:
        """Refresh an old list, but wait only briefly, so that an engine that hangs holds up no other's requests."""
        if self._read_at is None:
            await self.refresh()
        elif time.monotonic() - self._read_at >= seconds:
            is_hanging = self.failure and self.failure.status == 504
            await self.refresh(0 if is_hanging else _PATIENCE)

    async def _read(self) -> None:
        try:
            answer = await self._engine.fetch("/v1/models", [], seconds=LISTING_SECONDS)
            self.is_missing = answer.status == 404
            if answer.body is None and not self.is_missing:
                advice = " Give it its upstream_key." if answer.status in (401, 403) else ""
                raise Failure(502, f"The engine at {self._engine.url} lists no models (HTTP {answer.status}).{advice}")
            self.names = [str(entry.get("id")) for entry in objects(dig(answer.body, "data"))]
            self.failure = None
            self.has_answered = True
        except Failure as failure:
            self.failure = failure
        self._read_at = time.monotonic()


class Router:
    def __init__(self, settings: Settings, engines: Iterable[Upstream]) -> None:
        self.lists = {engine.url: ModelList(engine) for engine in engines}
        self._settings = settings

    async def refresh(self, patience: float | None = None) -> None:
        await asyncio.gather(*(models.refresh(patience) for models in self.lists.values()))

    async def answering(self) -> list[str]:
        await asyncio.gather(*(models.refresh_if_older(0) for models in self.lists.values()))
        return [url for url, models in self.lists.items() if not models.failure]

    def faults(self) -> str:
        return " ".join(models.failure.message for models in self.lists.values() if models.failure)

    def known(self, model: str) -> str | None:
        """Return the address of the model's engine, by the lists as they stand. An exact name beats a loose one."""
        exact = (url for url, models in self.lists.items() if model in models.names)
        loose = (url for url, models in self.lists.items() if short_name(model) in map(short_name, models.names))
        return self._settings.upstream_for(model) or next(exact, None) or next(loose, None)

    async def find(self, model: str) -> str:
        """Return the address of the model's engine, by fresh lists. Raises a `Failure` if no engine has it."""
        if len(self.lists) == 1 or self._settings.upstream_for(model):
            return self.known(model) or self._settings.upstream
        for url, models in self.lists.items():
            await models.refresh_if_older(_FRESH_SECONDS)
            if model in models.names:
                return url
        if not self.known(model):  # it may have been pulled or loaded just now
            await self.refresh()
        if found := self.known(model):
            return found
        return self._engine_for_unlisted(model)

    def _engine_for_unlisted(self, model: str) -> str:
        """Return the first engine that has no list, for a model that no list holds. Raises a `Failure` otherwise."""
        without_list = [url for url, models in self.lists.items() if models.is_missing]
        # An engine that has never answered may be the model's own. Another engine would answer with the wrong model.
        are_all_known = all(models.has_answered for models in self.lists.values())
        if without_list and are_all_known:
            return without_list[0]
        advice = 'Use a name from /v1/models, or set its upstream in a [models."GLOB"] table.'
        if faults := self.faults():
            raise Failure(502, f"No engine that answers lists the model {model[:100]!r}. {faults} {advice}")
        raise Failure(404, f"The model {model[:100]!r} was not found on any engine. {advice}")


def model_in(body: bytes) -> str:
    """Find the model that a request names: in JSON, under OpenAI's key or one of Ollama's, or in a form."""
    asked = object_in(body)
    if asked is not None:
        return str(asked.get("model") or asked.get("name") or asked.get("source") or "")
    field = _FORM_FIELD.search(body)
    return field[1].decode(errors="replace") if field else ""


def short_name(model: str) -> str:
    """Reduce a name to what Ollama compares: it ignores case, and takes a missing tag for `latest`."""
    return model.casefold().removesuffix(":latest")
