"""The request that a model can take. A healthy one comes back as the same object."""

from dataclasses import dataclass

from callmend.adapters.engine_apis import CHAT, ChatOverOllama, EngineApi
from callmend.adapters.engine_apis.ollama import with_options
from callmend.adapters.engine_apis.profiles import UNKNOWN, EngineProfile
from callmend.adapters.engine_apis.queries import ModelCard
from callmend.adapters.jsontext import Json, dig, objects
from callmend.adapters.request import ChatRequest
from callmend.adapters.rewrite import fields, guided, prompt, roles, tagged
from callmend.adapters.rewrite.workarounds import Attempt, Workaround

_GUIDED_TOKENS = 8192  # under a schema, Ollama can write spaces for as long as it is let


@dataclass(frozen=True)
class Target:
    """Where a request goes. `card` is None where the model has settings of its own that could not be read."""

    api: EngineApi
    engine: EngineProfile = UNKNOWN
    card: ModelCard | None = None
    is_translated: bool = False


def prepared(request: ChatRequest, attempt: Attempt, target: Target) -> tuple[EngineApi, Json]:
    """The API to speak, and the body to send."""
    body = fields.with_valid_arguments(target.api, request, attempt.body)
    body = _with_tools(request, attempt, target, body)
    body = _simplified(attempt, target.api, body)
    return _for_engine(attempt, target, body)


def _with_tools(request: ChatRequest, attempt: Attempt, target: Target, body: Json) -> Json:
    api, is_enveloped = target.api, attempt.has(Workaround.ENVELOPE) and request.wants_calls
    is_constrained = is_enveloped and not attempt.has(Workaround.NO_SCHEMA)
    if request.defers_format:
        body = api.unconstrained(body)
    if attempt.has(Workaround.NO_TOOLS) or (is_constrained and not target.engine.takes_schema_with_tools):
        form = guided.Enveloped() if is_enveloped else tagged.Tagged()
        body = prompt.with_tools_in_prompt(body, request, form)
        if request.wants_calls:
            body = _with_stops(target, body, form.stops(request))
    elif is_constrained:
        body = fields.dropping(body, "tool_choice")  # an engine would enforce it with a grammar of its own
    elif attempt.has(Workaround.NO_NAMED_CHOICE):
        body = fields.without_named_choice(request, body)
    if is_constrained:
        body = api.constrained(body, guided.schema(request))
        body = body if api.limit(body) else api.with_limit(body, _GUIDED_TOKENS)
    return body


def _with_stops(target: Target, body: Json, ours: list[str]) -> Json:
    """On Ollama a request's stop sequences replace the model's own, so those are sent again."""
    if not (ours and target.card and target.card.stops is not None):
        return body
    own = target.api.stops(body)
    own = [own] if isinstance(own, str) else own or target.card.stops
    return target.api.with_stops(body, [*own, *ours[: max(0, target.engine.most_stops - len(own))]])


def _simplified(attempt: Attempt, api: EngineApi, body: Json) -> Json:
    if attempt.has(Workaround.PLAIN_ROLES):
        body = fields.with_messages(body, roles.in_plain_roles(objects(body.get("messages"))))
    if attempt.has(Workaround.NO_SYSTEM):
        body = fields.with_messages(body, roles.without_system_role(objects(body.get("messages"))))
    if attempt.has(Workaround.PLAIN_SCHEMAS):
        body = fields.with_plain_schemas(api, body)
    if attempt.has(Workaround.SHORT_IDS):
        body = fields.with_short_ids(body)
    if attempt.has(Workaround.NO_EXTRAS):
        body = fields.without_extras(body)
    if attempt.has(Workaround.NO_EFFORT):
        body = fields.dropping(body, "reasoning_effort", "think")
    if attempt.has(Workaround.NO_LIMIT) and api.limit(body):
        body = api.with_limit(body, None)
    return body


def _for_engine(attempt: Attempt, target: Target, body: Json) -> tuple[EngineApi, Json]:
    api, engine = target.api, target.engine
    if api is CHAT:
        # Ollama's /v1 takes a missing temperature as 1, whatever the model's own is.
        if target.card and target.card.sampling and (target.is_translated or attempt.has(Workaround.NO_TOOLS)):
            body = target.card.sampling | body
        if not engine.takes_json_schema and dig(body, "response_format", "type") == "json_schema":
            body = body | {"response_format": {"type": "json_object", "schema": api.format(body)}}
        if attempt.context or (body.get("reasoning_effort") == "none" and not engine.takes_no_effort):
            api = ChatOverOllama(body)
    body = api.on_wire(body)
    return api, {"truncate": False} | with_options(body, num_ctx=attempt.context) if attempt.context else body
