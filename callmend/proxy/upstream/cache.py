"""Answers that expire, and that concurrent askers share."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from callmend.adapters.wire import Failure

T = TypeVar("T")

DOUBT_SECONDS = 15
PATIENCE_SECONDS = 20  # that turns wait for a probe, which may have to load the model
_NOT_NOW = (401, 403, 429, 502, 503)  # these say nothing about the model, and cost nothing to ask again


class Cached(Generic[T]):
    """`value` is the latest answer, or the default. A search that fails leaves it as it is."""

    def __init__(self, default: T) -> None:
        self.value = default
        self._expires = self._awaited_until = 0.0
        self._search: asyncio.Task[None] | None = None

    async def refresh(self, search: Callable[[], Coroutine[Any, Any, T]], seconds: float) -> None:
        """A search goes on when its askers leave. One that stalls holds up only those who ask at its start."""
        if time.monotonic() >= self._expires:
            if not self._search or self._search.done():
                self._search = asyncio.create_task(self._run(search, seconds))
                self._awaited_until = time.monotonic() + PATIENCE_SECONDS
            if time.monotonic() < self._awaited_until:
                await asyncio.shield(self._search)

    def expire_in(self, seconds: float) -> None:
        self._expires = min(self._expires, time.monotonic() + seconds)

    async def _run(self, search: Callable[[], Coroutine[Any, Any, T]], seconds: float) -> None:
        try:
            self.value = await search()
        except Failure as failure:
            seconds = 0 if failure.status in _NOT_NOW else DOUBT_SECONDS
        self._expires = time.monotonic() + seconds
