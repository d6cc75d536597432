"""The lengths of context that one of Ollama's models runs with. Each change of length loads the model again."""

import logging

from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.window import Window
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import PATIENCE_SECONDS, Cached
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.turn.values import Plan

log = logging.getLogger("callmend")

_FRESH_SECONDS = 1


class ContextLengths:
    """`default` is what a request gets that sets no length. `raised` is what we ask for instead, or else 0."""

    def __init__(self, connection: Upstream, profile: EngineProfile, model_name: str) -> None:
        self.default: int | None = None
        self.raised = 0
        self._connection = connection
        self._profile = profile
        self._model_name = model_name
        self._last_asked: int | None = None
        self._check = Cached(None)

    async def study(self, lengths: Window, tokens: int, headers: Headers) -> None:
        """Ask what is loaded now, since Ollama may have been restarted with other settings."""
        await self._check.refresh(
            lambda: self._update(lengths, tokens, headers), headers, _FRESH_SECONDS, PATIENCE_SECONDS
        )

    def learn(self, plan: Plan) -> None:
        """Note the length with which a request has worked. One that was lowered for lack of memory is not kept."""
        self._last_asked = plan.context
        if plan.context and plan.context > self.raised and plan.reason != "smaller-context":
            log.info("model=%r now runs with a context of %d tokens", self._model_name[:100], plan.context)
            self.raised = plan.context

    async def _update(self, lengths: Window, tokens: int, headers: Headers) -> None:
        loaded = await probes.ask(self._connection, headers, self._profile.running_context, {"model": self._model_name})
        if not isinstance(loaded, int):
            # Loading the model with its default is free only if the request will then use that.
            will_be_raised = self.default and self.default < max(tokens, self.raised) <= lengths.most
            if not will_be_raised:
                await self._measure_default(headers)
        elif loaded in (self.default, self._last_asked):
            return
        elif lengths.is_step(loaded):  # another run of callmend has probably asked for it
            self.raised = loaded
        else:
            await self._measure_default(headers)

    async def _measure_default(self, headers: Headers) -> None:
        default = await probes.default_context(self._connection, headers, self._profile, self._model_name)
        if default and self.default and default != self.default:
            self.raised = 0
        self.default = default or self.default
