"""What is known of one model. Only a probe or a healthy reply adds to it, so a fault leaves no trace."""

from dataclasses import replace

from cachetools import LRUCache

from callmend.adapters.engines import window
from callmend.adapters.engines.evidence import Evidence, Prompting
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.adapters.wire import CHAT
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.parsers import ENGINE, Habit, text_of
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.cache import DOUBT_SECONDS, Cached
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.context import ContextLengths
from callmend.proxy.upstream.habits import HabitMemory
from callmend.proxy.upstream.template import TemplateProbe, summary
from callmend.turn import plan
from callmend.turn.request.rewrites import NEED_A_FORM
from callmend.turn.retry.assessment import Assessment
from callmend.turn.retry.conclusion import Conclusion
from callmend.turn.values import Fix, ModelFacts, Plan, Request
from callmend.turn.values.shapes import Shape

_HABITS = 256
_IDENTITY_SECONDS = 1


class Model:
    def __init__(self, connection: Upstream, profile: EngineProfile, name: str) -> None:
        self.profile = profile
        self.name = name[:200]
        self._connection = connection
        self._identity = Cached[Json](None)
        self._first_identity: Json = None
        self._card = Cached[ModelCard | None](None if profile.card else ModelCard())
        self._evidence = Cached(Evidence())
        self._template = TemplateProbe(connection, profile, self.name)
        self._context = ContextLengths(connection, profile, self.name)
        self._reasoning_field: str | None = None
        self._habits = HabitMemory()
        self._own_markers: LRUCache[int, Habit] = LRUCache(_HABITS)

    def facts(self, request: Request, client_key: bytes = b"") -> ModelFacts:
        return ModelFacts(
            engine=self.profile,
            card=self._card.value,
            template=self._template.report(request.shape),
            default_context=self._context.default,
            raised_context=self._context.raised,
            reasoning_field=self._reasoning_field,
            habit=self._habits.recall(request, client_key),
            prompting=self._prompting(request, client_key),
        )

    async def is_replaced(self, headers: Headers) -> bool:
        """Say whether another model has taken this one's name.

        A turn waits briefly for the engine's answer only if it would be rewritten, since a rewrite for the wrong
        model does harm. Any other turn goes by the last answer.
        """
        query = self.profile.identity
        if not query:
            return False
        is_rewritten = any(report.fixes for report in self._template.reports)
        if is_rewritten:
            self._identity.expire_in(0)
        await self._identity.refresh(
            lambda: probes.ask(self._connection, headers, query, {"model": self.name}),
            headers,
            _IDENTITY_SECONDS,
            patience=_IDENTITY_SECONDS if is_rewritten else 0,
        )
        if self._first_identity is None:
            self._first_identity = self._identity.value
        return self._identity.value not in (None, self._first_identity)

    async def study(self, request: Request, headers: Headers) -> None:
        """Probe for what this request depends on, unless it is known."""
        if self.profile.card:
            await self._study_card(headers)
        await self._study_context(request, headers)
        await self._study_template(request, request.shape, headers)

    async def facts_for(self, request: Request, plan: Plan, headers: Headers, client_key: bytes) -> ModelFacts:
        """Return the facts for a turn's later plan, since a correction can give the conversation a new feature."""
        shape = request.shape_with(objects(plan.body.get("messages")))
        if shape != request.shape:
            await self._study_template(request, shape, headers)
        return replace(self.facts(request, client_key), template=self._template.report(shape))

    def learn(self, request: Request, client_key: bytes, assessments: list[Assessment], conclusion: Conclusion) -> None:
        """Learn from the model's own reply to the client. What it does in a second chance is our doing."""
        own = next((each for each in assessments if not each.attempt.failure), None)
        if not own:
            return
        self._reasoning_field = own.attempt.reasoning_field or self._reasoning_field
        self._context.learn(own.attempt.plan)
        # A call that was doubted, and that the model then confirmed in a second chance, shows its form too.
        rules = Habit(call.rule for call in own.decision.calls or own.decision.refusals[:1])
        made = next(iter(conclusion.decisions.values()))
        self._habits.remember(request, client_key, made)
        is_own_call = rules and made.calls and not own.attempt.plan.is_second_chance
        is_marked = is_own_call and all(call.marked for call in made.calls)
        if is_marked and not rules <= self._prompting(request, client_key).form.habit:
            self._own_markers[hash(client_key)] = rules

    def findings(self) -> list[str]:
        """Say what is known of the model, in plain sentences."""
        by_rewrite = {report.fixes: report for report in reversed(self._template.reports) if report.fixes}
        sentences = [summary(report) for report in by_rewrite.values()]
        if self._context.raised:
            sentences.append(f"Its context was raised to {self._context.raised:,} tokens.")
        return sentences

    async def _study_template(self, request: Request, shape: Shape, headers: Headers) -> None:
        if self._template.needs_study(shape):
            # Calls that the engine parsed prove that the template shows the tools. A second chance has a cache too.
            may_generate = ENGINE not in request.habit and shape == request.shape
            await self._template.study(shape, headers, self._model_fields(request), may_generate)
            await self._study_context(request, headers)  # the template may add much text of its own
        fixes = self._template.report(shape).fixes
        if fixes & NEED_A_FORM or request.policy.tools in ("prompt", "guided"):
            await self._evidence.refresh(
                lambda: probes.evidence(self._connection, headers, self.profile, request.model), headers
            )

    async def _study_card(self, headers: Headers) -> None:
        await self._card.refresh(
            lambda: probes.ask(self._connection, headers, self.profile.card, {"model": self.name}), headers
        )
        if self._card.value is None:
            self._card.expire_in(DOUBT_SECONDS)

    def _prompting(self, request: Request, client_key: bytes) -> Prompting:
        """Choose the prompt's form. A conversation keeps the one that it began with, or the cache would be lost."""
        opening = next((text_of(m.get("content")) for m in request.messages if m.get("role") == "user"), "")
        known = self._own_markers.get(hash(client_key), Habit())
        habit = self._own_markers.setdefault(hash((client_key, opening)), known)
        # The card says that the engine's parser would consume the model's own tags. Beside native tools, it should.
        fixes = self._template.report(request.shape).fixes
        keeps_parser = fixes & NEED_A_FORM and Fix.TOOLS_IN_PROMPT not in fixes
        card = None if keeps_parser else self._card.value
        return plan.prompting(request.policy, card, self._evidence.value, self.name, habit)

    def _context_facts(self, request: Request) -> ModelFacts:
        """Return the facts that decide the context's length, which need no key of the client's."""
        template = self._template.report(request.shape)
        return ModelFacts(self.profile, self._card.value, template, self._context.default, self._context.raised)

    async def _study_context(self, request: Request, headers: Headers) -> None:
        if not self.profile.load:
            return
        facts = self._context_facts(request)
        lengths = plan.context_window(request, facts)
        if lengths and (tokens := plan.tokens_needed(request, facts)) > window.SMALLEST:
            await self._context.study(lengths, tokens, headers)

    def _model_fields(self, request: Request) -> Json:
        """Return the fields of the coming request that say how to load the model, so that it is loaded only once."""
        fields = {key: request.body[key] for key in self.profile.model_fields if key in request.body}
        if not self.profile.load:
            return fields
        options = dig(request.body, "options")
        options = dict(options) if isinstance(options, dict) else {}
        if request.api is CHAT:  # there, only the context's length reaches Ollama
            options = {key: value for key, value in options.items() if key == "num_ctx"}
        if context := plan.context(request, self._context_facts(request)):
            options["num_ctx"] = context
        return fields | {"options": options} if options else fields
