"""Answers that expire, and that concurrent askers share."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from callmend.adapters.wire import Failure
from callmend.proxy.upstream.connection import KEY_HEADERS, Headers

T = TypeVar("T")

DOUBT_SECONDS = 15  # before a search that failed is tried again
PATIENCE_SECONDS = 20  # that turns wait for a probe, which may have to load the model
WRONG_KEY = (401, 403)
_NOT_NOW = (429, 502, 503)  # these say nothing about the model, and cost nothing to ask again


class Cached(Generic[T]):
    """`value` is the latest answer, or the default. A search that fails leaves it as it is."""

    def __init__(self, default: T) -> None:
        self.value = default
        self._has_answer = False
        self._expires = 0.0
        self._search: asyncio.Task[None] | None = None
        self._search_began = 0.0
        self._refused_key: int | None = None
        self._refused_until = 0.0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() >= self._expires

    async def refresh(
        self,
        search: Callable[[], Coroutine[Any, Any, T]],
        headers: Headers,
        seconds: float = math.inf,
        patience: float = 0,
    ) -> None:
        """Search anew if the value has expired, and keep the answer for `seconds`.

        Askers wait for the first answer. They wait only `patience` seconds for a later one, which then comes in the
        background. `headers` hold the key that the search uses: if that is refused, other keys are still tried.
        """
        if not self.is_stale:
            return
        key = hash(tuple(header for header in headers if header[0] in KEY_HEADERS))
        if self._search and not self._search.done():
            await self._wait(patience)
            if not self._search.done() or self._refused_key in (None, key) or not self.is_stale:
                return
        if key != self._refused_key or time.monotonic() >= self._refused_until:
            self._search = asyncio.create_task(self._run(search, key, seconds))
            self._search_began = time.monotonic()
            await self._wait(patience)

    def expire_in(self, seconds: float) -> None:
        self._expires = min(self._expires, time.monotonic() + seconds)

    async def _wait(self, patience: float) -> None:
        """Wait for the search, which goes on if we leave. One that stalls holds up only those who ask at its start."""
        assert self._search
        limit = patience if self._has_answer else PATIENCE_SECONDS
        seconds_left = self._search_began + limit - time.monotonic()
        if seconds_left > 0:
            await asyncio.wait([self._search], timeout=seconds_left)

    async def _run(self, search: Callable[[], Coroutine[Any, Any, T]], key: int, seconds: float) -> None:
        self._refused_key = None
        try:
            self.value = await search()
            self._has_answer = True
        except Failure as failure:
            seconds = DOUBT_SECONDS
            if failure.status in _NOT_NOW:
                seconds = 0
            if failure.status in WRONG_KEY:
                seconds = 0
                self._refused_key = key
                self._refused_until = time.monotonic() + DOUBT_SECONDS
        self._expires = time.monotonic() + seconds
