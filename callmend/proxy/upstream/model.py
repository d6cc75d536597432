"""What is known of one model: what probes found, which workarounds have cured a request, and its context."""

import logging
import math

from cachetools import TTLCache

from callmend.adapters import window
from callmend.adapters.engine_apis import Failure
from callmend.adapters.engine_apis.profiles import EngineProfile
from callmend.adapters.engine_apis.queries import ModelCard
from callmend.adapters.engine_apis.template import WITH_LATE_SYSTEM
from callmend.adapters.jsontext import Json, dig
from callmend.adapters.request import ChatRequest
from callmend.adapters.retry.ladder import refuses_tools
from callmend.adapters.rewrite.guided import is_call_likely
from callmend.adapters.rewrite.roles import has_late_system
from callmend.adapters.rewrite.workarounds import (
    GUIDED,
    MEANINGS,
    OF_ONE_REQUEST,
    SMALLER_CONTEXT,
    Attempt,
    Workaround,
    Workarounds,
)
from callmend.adapters.window import Window
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import Cached
from callmend.proxy.upstream.connection import Headers, Upstream

log = logging.getLogger("callmend")

VERDICT_SECONDS = 600


class Model:
    def __init__(self, engine: Upstream, profile: EngineProfile, name: str) -> None:
        self.profile = profile
        self.name = name[:200]
        self.identity = Cached[Json](None)
        self.card = Cached[ModelCard | None](None if profile.card else ModelCard())
        self._engine = engine
        self._is_blind = Cached(False)
        self._drops_late_system = Cached(False)
        self._own_context = Cached[int | None](None)
        self._cures: TTLCache[Workaround, bool] = TTLCache(len(Workaround), VERDICT_SECONDS)
        self._raised_context = 0
        self._ceiling = math.inf

    async def study(self, request: ChatRequest, headers: Headers) -> None:
        """Find out what this request depends on, unless it is known."""
        engine, profile = self._engine, self.profile
        await self.card.refresh(lambda: self._read_card(request, headers), VERDICT_SECONDS)
        if self._may_fit(request) and not _own_length(request) and request.tokens_needed > window.SMALLEST:
            await self._own_context.refresh(
                lambda: probes.default_context(engine, headers, profile, request.model), math.inf
            )
        if request.tools and request.policy.tools == "auto" and Workaround.NO_TOOLS not in self._cures:
            await self._is_blind.refresh(lambda: self._probe_tools(request, headers), VERDICT_SECONDS)
        if has_late_system(request.messages):
            await self._drops_late_system.refresh(lambda: self._probe_roles(request, headers), VERDICT_SECONDS)

    @property
    def workarounds(self) -> Workarounds:
        found = {Workaround.NO_TOOLS: self._is_blind.value, Workaround.PLAIN_ROLES: self._drops_late_system.value}
        return Workarounds(workaround for workaround, is_needed in found.items() if is_needed).union(self._cures)

    def first_attempt(self, request: ChatRequest) -> Attempt:
        workarounds, mode = self.workarounds, request.policy.tools
        if mode == "native" or not (request.tools or any(m.get("role") == "tool" for m in request.messages)):
            workarounds -= {Workaround.NO_TOOLS}
        elif mode != "auto":
            workarounds |= GUIDED if mode == "guided" else {Workaround.NO_TOOLS}
        elif self._is_blind.value and is_call_likely(request):
            workarounds |= GUIDED
        return Attempt(request.body, workarounds, context=self._context_for(request))

    def window(self, request: ChatRequest) -> Window | None:
        if not (self._may_fit(request) and (card := self.card.value)):
            return None
        if asked := _own_length(request):
            return Window(asked, asked)
        own = self._own_context.value or card.context or window.USUAL
        return Window(own, int(min(request.policy.max_context, card.trained_context or math.inf, self._ceiling)))

    def note_success(self, request: ChatRequest, attempt: Attempt, cure: Workarounds) -> None:
        """`cure` is the step after which the engine took the request."""
        lasting = cure - OF_ONE_REQUEST
        # Where several steps were taken at once, the last resort has to prove itself alone.
        self._cures.update(dict.fromkeys(lasting - {Workaround.NO_SYSTEM} or lasting, True))
        if attempt.context and (lengths := self.window(request)) and not _own_length(request):
            if attempt.context > max(lengths.own, self._raised_context):
                log.info("model=%r now runs with a context of %d tokens", self.name[:100], attempt.context)
            self._raised_context = attempt.context if attempt.context > lengths.own else 0

    def note_context(self, attempt: Attempt) -> None:
        if attempt.reason == SMALLER_CONTEXT and attempt.context:
            self._ceiling = attempt.context

    def findings(self) -> list[str]:
        raised = [f"Its context was raised to {self._raised_context:,} tokens."] * bool(self._raised_context)
        return [MEANINGS[workaround] for workaround in sorted(self.workarounds)] + raised

    def _may_fit(self, request: ChatRequest) -> bool:
        """A client that sets `truncate` has chosen what happens to a long prompt."""
        return (
            bool(self.profile.load and self.card.value and request.policy.max_context)
            and "truncate" not in request.body
        )

    def _context_for(self, request: ChatRequest) -> int | None:
        """Once raised, it stays so for short requests too, as each change would reload the model."""
        if not (lengths := self.window(request)):
            return None
        tokens = max(request.tokens_needed, self._raised_context)
        shortest_cut = window.SMALLEST if _own_length(request) else math.inf  # /v1 would ignore the length asked for
        return lengths.holding(tokens) if tokens > min(lengths.own, shortest_cut) else None

    async def _read_card(self, request: ChatRequest, headers: Headers) -> ModelCard | None:
        return await probes.ask(self._engine, headers, self.profile.card, request.body) or self.card.value

    def _probe_base(self, request: ChatRequest) -> Json:
        """With the options of the coming request, so that Ollama loads the model once."""
        options, context = dig(request.body, "options"), self._context_for(request)
        options = (options if isinstance(options, dict) else {}) | ({"num_ctx": context} if context else {})
        return {"model": request.model} | ({"options": options} if options and self.profile.load else {})

    async def _probe_tools(self, request: ChatRequest, headers: Headers) -> bool:
        try:
            rendering = await probes.render_tools(self._engine, headers, self.profile, self._probe_base(request))
            is_blind = bool(rendering and not rendering.is_complete)
        except Failure as failure:
            if not (is_blind := refuses_tools(failure)):
                raise
        if is_blind and not self._is_blind.value:
            log.info("model=%r has a template that drops tools, so they go into its prompt", self.name[:100])
        return is_blind

    async def _probe_roles(self, request: ChatRequest, headers: Headers) -> bool:
        rendering = await probes.render(
            self._engine, headers, self.profile, self._probe_base(request) | WITH_LATE_SYSTEM
        )
        return bool(rendering and not rendering.late_system)


def _own_length(request: ChatRequest) -> int | None:
    length = dig(request.body, "options", "num_ctx")
    return length if isinstance(length, int) and length > 0 else None
