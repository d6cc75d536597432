"""What is known of one model. Only a probe or a healthy reply adds to it, so a fault leaves no trace."""

import logging
import math

from cachetools import LRUCache

from callmend.adapters.engines import window
from callmend.adapters.engines.evidence import Evidence, Prompting
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.adapters.engines.template import WITH_LATE_SYSTEM
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dig
from callmend.parsers import Habit, text_of
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import Cached
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.habits import HabitMemory
from callmend.turn import plan
from callmend.turn.request.roles import has_late_system
from callmend.turn.retry.attempts import Attempt
from callmend.turn.retry.rejections import rejects_tools
from callmend.turn.values import ModelFacts, Request

log = logging.getLogger("callmend")

PROBE_SECONDS = 600  # how long a probe's result is trusted
_HABITS = 256


class Model:
    def __init__(self, connection: Upstream, profile: EngineProfile, name: str) -> None:
        self.profile = profile
        self.name = name[:200]
        self.identity = Cached[Json](None)
        self._connection = connection
        self._card = Cached[ModelCard | None](None if profile.card else ModelCard())
        self._drops_tools = Cached(False)
        self._drops_late_system = Cached(False)
        self._default_context = Cached[int | None](None)
        self._evidence = Cached(Evidence())
        self._raised_context = 0
        self._reasoning_field: str | None = None
        self._habits = HabitMemory()
        self._own_markers: LRUCache[int, Habit] = LRUCache(_HABITS)

    def facts(self, request: Request, client_key: bytes = b"") -> ModelFacts:
        return ModelFacts(
            engine=self.profile,
            card=self._card.value,
            drops_tools=self._drops_tools.value,
            drops_late_system=self._drops_late_system.value,
            default_context=self._default_context.value,
            raised_context=self._raised_context,
            reasoning_field=self._reasoning_field,
            habit=self._habits.recall(request, client_key),
            prompting=self._prompting(request, client_key),
        )

    async def study(self, request: Request, headers: Headers) -> None:
        """Probe for what this request depends on, unless it is known."""
        await self._card.refresh(lambda: self._read_card(request, headers), PROBE_SECONDS)
        if (
            self.profile.load
            and plan.context_window(request, self.facts(request))
            and request.tokens_needed > window.SMALLEST
        ):
            await self._default_context.refresh(
                lambda: probes.default_context(self._connection, headers, self.profile, request.model), math.inf
            )
        if request.tools and request.policy.tools == "auto":
            # Counting tokens takes requests to the model, which would push a conversation out of the prompt cache.
            seconds = PROBE_SECONDS if self.profile.rendering else math.inf
            await self._drops_tools.refresh(lambda: self._probe_tools(request, headers), seconds)
        if self._drops_tools.value or request.policy.tools in ("prompt", "guided"):
            await self._evidence.refresh(
                lambda: probes.evidence(self._connection, headers, self.profile, request.model), math.inf
            )
        if has_late_system(request.messages):
            await self._drops_late_system.refresh(lambda: self._probe_roles(request, headers), PROBE_SECONDS)

    def learn(self, request: Request, client_key: bytes, attempts: list[Attempt]) -> None:
        """From the model's own reply to the client. What it does in a second chance is our doing."""
        if not (attempt := next((attempt for attempt in attempts if not attempt.reply.failure), None)):
            return
        for choice in attempt.reply.choices.values():
            self._reasoning_field = choice.reasoning_field or self._reasoning_field
        if (context := attempt.plan.context or 0) > self._raised_context and attempt.plan.reason != "smaller-context":
            log.info("model=%r now runs with a context of %d tokens", self.name[:100], context)
            self._raised_context = context
        # A call that was doubted, and that the model then confirmed in a second chance, shows its form too.
        rules = Habit(call.rule for call in attempt.decision.calls or attempt.decision.refusals[:1])
        if rules and (made := attempts[-1].decision).calls and not attempt.plan.is_second_chance:
            self._habits.remember(request, client_key, rules, made)
            if all(call.marked for call in made.calls) and not rules <= self._prompting(request, client_key).form.habit:
                self._own_markers[hash(client_key)] = rules

    def _prompting(self, request: Request, client_key: bytes) -> Prompting:
        """A conversation keeps the form that it began with, or the engine would lose its prompt cache."""
        opening = next((text_of(m.get("content")) for m in request.messages if m.get("role") == "user"), "")
        known = self._own_markers.get(hash(client_key), Habit())
        habit = self._own_markers.setdefault(hash((client_key, opening)), known)
        return plan.prompting(request.policy, self._card.value, self._evidence.value, self.name, habit)

    @property
    def is_rewritten(self) -> bool:
        return self._drops_tools.value or self._drops_late_system.value

    def findings(self) -> list[str]:
        found = {
            "Its template drops the tools, so they go into the prompt.": self._drops_tools.value,
            "Its template drops a late system message, so the user says that text.": self._drops_late_system.value,
            f"Its context was raised to {self._raised_context:,} tokens.": self._raised_context,
        }
        return [sentence for sentence, holds in found.items() if holds]

    async def _read_card(self, request: Request, headers: Headers) -> ModelCard | None:
        return await probes.ask(self._connection, headers, self.profile.card, request.body) or self._card.value

    def _probe_base(self, request: Request) -> Json:
        """With the options of the coming request, so that Ollama loads the model once."""
        options, context = dig(request.body, "options"), plan.context(request, self.facts(request))
        options = (options if isinstance(options, dict) else {}) | ({"num_ctx": context} if context else {})
        named = {key: request.body[key] for key in self.profile.model_fields if key in request.body}
        return named | ({"options": options} if options and self.profile.load else {})

    async def _probe_tools(self, request: Request, headers: Headers) -> bool:
        try:
            drops_tools = await probes.drops_tools(self._connection, headers, self.profile, self._probe_base(request))
        except Failure as failure:
            if not (drops_tools := rejects_tools(failure)):
                raise
        if drops_tools and not self._drops_tools.value:
            log.info("model=%r has a template that drops tools, so they go into its prompt", self.name[:100])
        return drops_tools

    async def _probe_roles(self, request: Request, headers: Headers) -> bool:
        probe = self._probe_base(request) | WITH_LATE_SYSTEM
        rendering = await probes.render(self._connection, headers, self.profile, probe)
        return bool(rendering and not rendering.late_system)
