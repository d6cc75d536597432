"""A plan, written out as the request for the engine. A healthy request comes back as the same object."""

from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.wire import CHAT, ChatOverOllama, EngineApi
from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.ollama import with_options
from callmend.turn.plan import extra_fields
from callmend.turn.request import fields, guided
from callmend.turn.request.rewrites import rewritten
from callmend.turn.request.tools_in_prompt import with_tools_in_prompt
from callmend.turn.values import Fix, ModelFacts, Plan, Request

_GUIDED_TOKENS = 8192  # under a schema, Ollama can write spaces for as long as it is let


def prepared(request: Request, facts: ModelFacts, plan: Plan) -> tuple[EngineApi, Json]:
    """Write out the plan, and return the API to speak and the body to send."""
    body = fields.with_valid_arguments(request.api, request, plan.body)
    if facts.reasoning_field and request.api is CHAT:
        body = fields.with_reasoning_under(facts.reasoning_field, body)
    if plan.has(Fix.FORMAT_DEFERRED):
        body = request.api.unconstrained(body)
    body = _with_tools(request, facts, plan, body)
    body = rewritten(body, plan.fixes - {Fix.TOOLS_IN_PROMPT}, facts.prompting, facts.template.call_syntax)
    if plan.has(Fix.PLAIN_SCHEMAS):
        body = fields.with_plain_schemas(request.api, body)
    body = _with_extra_fields(request, facts.engine, plan, body)
    return _for_engine(request, facts, plan, body)


def _with_tools(request: Request, facts: ModelFacts, plan: Plan, body: Json) -> Json:
    """Offer the tools as the plan says: natively or in the prompt, and with or without a schema for the reply."""
    api = request.api
    is_constrained = plan.has(Fix.ENVELOPE) and not plan.has(Fix.UNCONSTRAINED)
    has_schema = is_constrained or (request.wants_calls and api.format(body) is not None)
    if request.policy.tools == "guided" and plan.has(Fix.ENVELOPE):
        body = guided.in_prompt(request, body, facts.prompting)
    elif plan.has(Fix.TOOLS_IN_PROMPT) or (has_schema and not facts.engine.takes_schema_with_tools):
        body = with_tools_in_prompt(body, facts.prompting)
    elif is_constrained:
        body = fields.dropping(body, "tool_choice")  # an engine would enforce it with a grammar of its own
    elif plan.has(Fix.NO_NAMED_CHOICE):
        body = fields.without_named_choice(request, body)
    if is_constrained:
        body = api.constrained(body, guided.schema(request))
        body = body if api.limit(body) else api.with_limit(body, _GUIDED_TOKENS)
    return body


def _with_extra_fields(request: Request, engine: EngineProfile, plan: Plan, body: Json) -> Json:
    for extra in extra_fields(request, engine, plan):
        body = fields.changed(body, **extra.fields(request.api, body))
    if engine.parser_off and plan.has(Fix.PARSER_OFF) and body.get("tools"):
        body = body | engine.parser_off
    if engine.prefill and request.prefill_in(plan.body) and not plan.has(Fix.NO_EXTRA_FIELDS):
        body = body | engine.prefill
    return body


def _for_engine(request: Request, facts: ModelFacts, plan: Plan, body: Json) -> tuple[EngineApi, Json]:
    """Work around the engine's own limits. On Ollama, that may mean speaking its native API in place of /v1."""
    api = request.api
    engine = facts.engine
    if not engine.takes_references:
        body = fields.with_references_written_out(body)
    if engine.limit_to_send and not api.limit(body):
        body = api.with_limit(body, engine.limit_to_send)

    context = plan.context
    if api is CHAT:
        body = _for_chat_completions(request, facts, plan, body)
        if engine.load and not context:
            context = dig(body, "options", "num_ctx")  # /v1 would ignore it
        cannot_stop_thinking = body.get("reasoning_effort") == "none" and not engine.takes_effort_none
        if context or cannot_stop_thinking:
            api = ChatOverOllama(body)

    body = api.on_wire(body)
    if context:
        body = with_options(body, num_ctx=context)
    # An agent compacts when it is told of an overflow. A plain chat goes on with its oldest messages cut, as ever.
    if plan.context and request.tools:
        body = body | {"truncate": False}
    return api, body


def _for_chat_completions(request: Request, facts: ModelFacts, plan: Plan, body: Json) -> Json:
    engine = facts.engine
    card = facts.card
    is_translated = request.raw is None
    if not engine.takes_max_completion_tokens and (limit := CHAT.limit(body)):
        body = fields.changed(body, max_tokens=limit)
    # Ollama's /v1 takes a missing temperature as 1, whatever the model's own is.
    if card and card.sampling and (is_translated or plan.has(Fix.TOOLS_IN_PROMPT)):
        body = card.sampling | body
    # Claude Code asks for an effort in every request, and Ollama refuses that for a model that cannot think.
    if card and not card.can_think and is_translated:
        body = fields.dropping(body, "reasoning_effort")
    if not engine.takes_json_schema and dig(body, "response_format", "type") == "json_schema":
        body = body | {"response_format": {"type": "json_object", "schema": CHAT.format(body)}}
    return body
