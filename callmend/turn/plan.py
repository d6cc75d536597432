"""A turn's first plan, from the request and what is known of the model."""

import math
from dataclasses import replace

from callmend.adapters.engines import window
from callmend.adapters.engines.evidence import Evidence, Prompting
from callmend.adapters.engines.extra_fields import ExtraField
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.adapters.engines.window import Window
from callmend.adapters.wire.jsontext import dig, dumps
from callmend.parsers import Habit
from callmend.turn.prompt_form import prompting_for
from callmend.turn.values import Fix, ModelFacts, Plan, Request
from callmend.turn.values.policy import Policy


def first_plan(request: Request, facts: ModelFacts) -> Plan:
    """Decide how the request is first sent: with which fixes, and on Ollama with which length of context."""
    policy = request.policy
    fixes = set(facts.template.fixes)
    if policy.tools in ("prompt", "guided") and _has_tools_or_results(request):
        fixes.add(Fix.TOOLS_IN_PROMPT)

    # With no tools in the request, only a schema can force a call. Such a call has no marker.
    is_forced = Fix.TOOLS_IN_PROMPT in fixes and request.must_call and not policy.marked_only
    if is_forced or (request.wants_calls and policy.tools == "guided"):
        fixes.add(Fix.ENVELOPE)
    if request.must_call and not facts.engine.takes_named_choice:
        fixes.add(Fix.NO_NAMED_CHOICE)

    # An engine that enforces a format lets no call through, so the format waits until the model answers.
    can_ask_again = policy.second_chances > 0 and _wants_one_choice(request)
    if request.wants_calls and request.format is not None and can_ask_again:
        fixes.add(Fix.FORMAT_DEFERRED)
    return Plan(request.body, frozenset(fixes), context(request, facts))


def extra_fields(request: Request, engine: EngineProfile, plan: Plan) -> list[ExtraField]:
    """List the fields to add to the request. A slow one waits for a second chance, unless `raw_text` is set."""
    if plan.has(Fix.NO_EXTRA_FIELDS) or not request.wants_calls or not _wants_one_choice(request):
        return []
    may_be_slow = plan.is_second_chance or request.policy.raw_text
    return [extra for extra in engine.extra_fields if may_be_slow or not extra.is_slow]


def prompting(policy: Policy, card: ModelCard | None, evidence: Evidence, model: str, habit: Habit) -> Prompting:
    """Choose the form in which tools and calls are written for this model."""
    hides_calls = bool(card and card.has_parser and not policy.raw_text)
    return prompting_for(replace(evidence, hides_calls=hides_calls), model, habit, policy.prompt_form)


def context_window(request: Request, facts: ModelFacts) -> Window | None:
    """Return the lengths that we may ask Ollama for. None if the engine takes no length, or the client has decided."""
    card = facts.card
    most = request.policy.max_context
    if not (facts.engine.load and card and most):
        return None
    if "truncate" in request.body or dig(request.body, "options", "num_ctx") is not None:
        return None
    own = facts.default_context or card.context or window.USUAL
    return Window(own, int(min(most, card.trained_context or math.inf)))


def context(request: Request, facts: ModelFacts) -> int | None:
    """Return the length of context to ask for, or None if the model's own will do.

    Once it has been raised, it stays so for short requests too, since each change would load the model again.
    """
    lengths = context_window(request, facts)
    if not lengths:
        return None
    tokens = max(tokens_needed(request, facts), facts.raised_context)
    return lengths.holding(tokens) if tokens > lengths.own else None


def tokens_needed(request: Request, facts: ModelFacts) -> int:
    """Estimate the context that the request needs, with what its template and our rewrite add to it."""
    tokens = request.tokens_needed + facts.template.own_tokens
    if Fix.TOOLS_REPEATED in facts.template.fixes:
        tokens += window.likely_tokens_in(dumps(request.tools).decode())
    return tokens


def _has_tools_or_results(request: Request) -> bool:
    return bool(request.tools) or any(message.get("role") == "tool" for message in request.messages)


def _wants_one_choice(request: Request) -> bool:
    return request.body.get("n") in (None, 1)
