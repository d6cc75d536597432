"""A turn's first plan, from the request and what is known of the model."""

import math
from dataclasses import replace

from callmend.adapters.engines import window
from callmend.adapters.engines.evidence import Evidence, Prompting
from callmend.adapters.engines.levers import Lever
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.adapters.engines.window import Window
from callmend.adapters.wire.jsontext import dig, dumps
from callmend.parsers import Habit
from callmend.turn.prompt_form import prompting_for
from callmend.turn.values import Fix, ModelFacts, Plan, Request
from callmend.turn.values.policy import Policy


def first_plan(request: Request, facts: ModelFacts) -> Plan:
    mode = request.policy.tools
    is_prompted = Fix.TOOLS_IN_PROMPT in facts.template.fixes
    if mode in ("prompt", "guided"):
        is_prompted = bool(request.tools) or any(message.get("role") == "tool" for message in request.messages)
    is_forced = is_prompted and request.must_call and not request.policy.marked_only  # an envelope has no marker
    needed = {
        Fix.TOOLS_IN_PROMPT: is_prompted,
        Fix.ENVELOPE: is_forced or (request.wants_calls and mode == "guided"),
        Fix.NO_NAMED_CHOICE: request.must_call and not facts.engine.takes_named_choice,
        # An engine that enforces a format lets no call through, so the format waits until the model answers.
        Fix.FORMAT_DEFERRED: request.wants_calls
        and request.format is not None
        and request.policy.second_chances > 0
        and request.body.get("n") in (None, 1),
    }
    fixes = facts.template.fixes.union(fix for fix, is_needed in needed.items() if is_needed)
    return Plan(request.body, fixes, context(request, facts))


def levers(request: Request, engine: EngineProfile, plan: Plan) -> list[Lever]:
    """A slow lever waits for a second chance, unless the user has asked for it."""
    if plan.has(Fix.NO_LEVER) or not request.wants_calls or request.body.get("n") not in (None, 1):
        return []
    return [lever for lever in engine.levers if not lever.is_slow or plan.is_second_chance or request.policy.raw_text]


def prompting(policy: Policy, card: ModelCard | None, evidence: Evidence, model: str, habit: Habit) -> Prompting:
    hides_calls = bool(card and card.has_parser and not policy.raw_text)
    return prompting_for(replace(evidence, hides_calls=hides_calls), model, habit, policy.prompt_form)


def context_window(request: Request, facts: ModelFacts) -> Window | None:
    """The lengths that we may ask Ollama for. None where the engine has no say in it, or the client has decided."""
    card, most = facts.card, request.policy.max_context
    if not (facts.engine.load and card and most) or "truncate" in request.body or _clients_context(request):
        return None
    own = facts.default_context or card.context or window.USUAL
    return Window(own, int(min(most, card.trained_context or math.inf)))


def context(request: Request, facts: ModelFacts) -> int | None:
    """Once raised, it stays so for short requests too, as each change would reload the model."""
    if not (lengths := context_window(request, facts)):
        return None
    tokens = max(tokens_needed(request, facts), facts.raised_context)
    return lengths.holding(tokens) if tokens > lengths.own else None


def tokens_needed(request: Request, facts: ModelFacts) -> int:
    """Estimate the context that the request needs, with what its template and our rewrite add to it."""
    tokens = request.tokens_needed + facts.template.own_tokens
    if Fix.TOOLS_REPEATED in facts.template.fixes:
        tokens += window.likely_tokens_in(dumps(request.tools).decode())
    return tokens


def _clients_context(request: Request) -> bool:
    return dig(request.body, "options", "num_ctx") is not None
