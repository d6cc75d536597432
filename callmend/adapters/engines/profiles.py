"""What sets each engine apart, as one value.

To add an engine, write its profile and list it in `PROFILES`. The smallest profile says only how to recognise it:

    _ACME = EngineProfile("Acme", signs=(_owned_by("acme"),))

Every other field has a default that suits a plain server of Chat Completions. docs/models.md lists the steps.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from callmend.adapters.engines import queries
from callmend.adapters.engines.extra_fields import LOGPROBS, TOKEN_IDS, USAGE, ExtraField
from callmend.adapters.engines.queries import ModelCard, Query, at, if_listed, listed
from callmend.adapters.wire.jsontext import Json, dig, objects


class Sign(NamedTuple):
    """A way to recognise an engine: a path to GET, and a test of the answer's JSON and its Server header."""

    path: str
    holds: Callable[[Json, bytes], object]


@dataclass(frozen=True)
class EngineProfile:
    """How to recognise an engine, what it can be asked, and what it needs of a request."""

    name: str
    signs: tuple[Sign, ...] = ()  # any one of them is enough
    lacks_ollama_api: bool = True  # so a request in Ollama's API is translated for it
    served: Callable[[list[str]], list[str]] = list  # picks, from the names in /v1/models, those that it can run
    model_fields: tuple[str, ...] = ("model",)  # the fields of a request that say which model to load

    # What it can be asked about a model
    identity: Query[Json] | None = None  # any value that changes when another model takes the name
    rendering: Query[Json] | None = None  # the prompt that the template makes of a request
    token_text: Query[Json] | None = None  # the text of a list of token ids
    card: Query[ModelCard | None] | None = None  # the model's own settings
    capabilities: Query[Json] | None = None  # a list, which has "completion" if the model can chat
    evidence: tuple[Query[Json], ...] = ()  # each gives some fields of the `Evidence` that picks a prompt's form
    last_settings_path: str | None = None  # where it shows the sampling settings of its last request

    # Its context
    loaded_context: Query[Json] | None = None  # the length that the model ran its last request with
    running_context: Query[Json] | None = None  # the length that it is loaded with now, if it is loaded
    load: Query[Json] | None = None  # loads the model with its default length, where a request can set another
    context_setting: str = "its setting for the context's length"  # what a user changes to get a longer one

    # Fields that we may add to a request
    extra_fields: tuple[ExtraField, ...] = ()  # they show what the engine's parser hides of a reply
    parser_off: Json = None  # they leave calls unparsed, with the tools still in the template
    prefill: Json = None  # they make the model continue the assistant's last message
    thinking_off: Json = None  # they end the thinking under a template that has no switch for it

    # Where it differs from other engines
    repeats_prefill: bool = False  # its reply starts with the text that it was asked to continue
    is_interruptible: bool = False  # any other request, even for its list of models, ends a running stream
    sends_calls_whole: bool = False  # a call comes in one event, however long it is
    limit_to_send: int | None = None  # the limit on tokens where the client sets none, if its own default is too low
    takes_max_completion_tokens: bool = True  # or else only `max_tokens`
    takes_named_choice: bool = True  # or else it is offered only the tool that `tool_choice` names
    takes_references: bool = True  # `$ref` in a tool's schema
    takes_effort_none: bool = True  # "none" as `reasoning_effort`
    takes_json_schema: bool = True  # or else a schema goes inside `json_object`
    takes_schema_with_tools: bool = True  # `response_format` and `tools` in one request


def _owned_by(owner: str) -> Sign:
    """Recognise an engine by the `owned_by` in its list of models."""

    def holds(body: Json, server: bytes) -> bool:
        return any(entry.get("owned_by") == owner for entry in objects(dig(body, "data")))

    return Sign("/v1/models", holds)


def _lists_models_at(path: str) -> Sign:
    return Sign(path, lambda body, server: dig(body, "data") is not None)


def _ollama_before(*limit: int) -> Sign:
    def holds(body: Json, server: bytes) -> bool:
        version = dig(body, "version")
        if not isinstance(version, str):
            return False
        numbers = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
        return (0, 0, 0) < numbers < limit  # a build from source says 0.0.0

    return Sign("/api/version", holds)


def _lm_studio_context(body: Json, model: str) -> Json:
    for entry in objects(dig(body, "models")):
        for instance in objects(entry.get("loaded_instances")):
            if instance.get("id") == model:
                return dig(instance, "config", "context_length")
    return None


def _lists_like_mlx(body: Json, server: bytes) -> bool:
    key_sets = {frozenset(entry) for entry in objects(dig(body, "data"))}
    return server.startswith(b"BaseHTTP/") and key_sets == {frozenset(("id", "object", "created"))}


def _served_by_mlx(names: list[str]) -> list[str]:
    """Pick the model that mlx-lm was started with. It lists every download, and that one as a path if at all."""
    if len(names) == 1:
        return names
    return [name for name in names if name.startswith("/")] or ["default_model"]


def _llama_server(name: str, props_path: str, sign: Sign) -> EngineProfile:
    return replace(
        _LLAMA_CPP,
        name=name,
        signs=(sign,),
        identity=Query(props_path, lambda body, _: body and [body.get("model_path"), body.get("chat_template")]),
        rendering=Query("/apply-template", at("prompt"), dict),
        evidence=(Query(props_path, queries.llama_evidence), queries.LLAMA_TOKENS),
        loaded_context=Query(props_path, _LLAMA_CONTEXT),
        last_settings_path="/slots",
    )


_OLLAMA = EngineProfile(
    "Ollama",
    signs=(Sign("/api/version", lambda body, server: isinstance(dig(body, "version"), str)),),
    lacks_ollama_api=False,
    identity=queries.OLLAMA_DIGEST,
    rendering=queries.OLLAMA_RENDERING,
    card=queries.OLLAMA_CARD,
    capabilities=queries.OLLAMA_CAPABILITIES,
    evidence=(queries.OLLAMA_EVIDENCE,),
    load=queries.OLLAMA_LOAD,
    loaded_context=queries.OLLAMA_CONTEXT,
    running_context=queries.OLLAMA_RUNNING_CONTEXT,
    context_setting="OLLAMA_CONTEXT_LENGTH, or num_ctx in the Modelfile",
    extra_fields=(USAGE, LOGPROBS),
    takes_max_completion_tokens=False,
    takes_references=False,
    sends_calls_whole=True,
)
_OLLAMA_BEFORE_12_11 = replace(
    _OLLAMA, name="Ollama, older than 0.12.11", signs=(_ollama_before(0, 12, 11),), extra_fields=(USAGE,)
)
_OLLAMA_BEFORE_12_4 = replace(
    _OLLAMA_BEFORE_12_11, name="Ollama, older than 0.12.4", signs=(_ollama_before(0, 12, 4),), takes_effort_none=False
)
_OLLAMA_BEFORE_11_5 = replace(
    _OLLAMA_BEFORE_12_4,
    name="Ollama, too old to show a rendered prompt",
    signs=(_ollama_before(0, 11, 5),),
    rendering=None,
)

_LLAMA_CONTEXT = at("default_generation_settings", "n_ctx")
_LLAMA_CPP = EngineProfile(
    "what llama-server and the programs that run it share",
    context_setting="--ctx-size",
    parser_off={"tool_choice": "none"},
    thinking_off={"reasoning_budget_tokens": 0},
    repeats_prefill=True,
    takes_named_choice=False,
)
_LLAMA_SERVER = _llama_server(
    "llama-server", "/props", Sign("/props", lambda body, server: dig(body, "chat_template") or server == b"llama.cpp")
)
_LLAMA_ROUTER = _llama_server(
    "llama-server's router",
    "/props?model={model}&autoload=false",
    Sign("/props", lambda body, server: dig(body, "role") == "router"),
)
# Any request below /upstream loads its model, so these queries first look the model up in a list.
_LLAMA_SWAP = replace(
    _LLAMA_CPP,
    name="llama-swap",
    signs=(_owned_by("llama-swap"),),
    rendering=Query("/upstream/{model}/apply-template", at("prompt"), dict, if_listed("/v1/models", "data", "id")),
    loaded_context=Query("/upstream/{model}/props", _LLAMA_CONTEXT, first=if_listed("/running", "running", "model")),
    context_setting="--ctx-size, in the model's cmd",
)
_LLAMA_CPP_PYTHON = EngineProfile(
    "llama-cpp-python",
    signs=(_owned_by("me"),),
    context_setting="--n_ctx",
    is_interruptible=True,
    takes_json_schema=False,
)
_KOBOLDCPP = EngineProfile(
    "KoboldCpp",
    signs=(_owned_by("koboldcpp"),),
    identity=Query("/api/v1/model", at("result")),
    loaded_context=Query("/api/extra/true_max_context_length", at("value")),
    context_setting="--contextsize",
)
_VLLM = EngineProfile(
    "vLLM",
    signs=(_owned_by("vllm"),),
    identity=listed("root"),
    rendering=queries.VLLM_RENDERING,
    token_text=queries.VLLM_TEXT,
    evidence=(queries.metadata("/v1/models", "root"), queries.VLLM_TOKENS),
    loaded_context=listed("max_model_len"),
    context_setting="--max-model-len",
    extra_fields=(TOKEN_IDS,),
    parser_off={"tool_choice": "none"},
    prefill={"continue_final_message": True, "add_generation_prompt": False},
)
_SGLANG = EngineProfile(
    "SGLang",
    signs=(_owned_by("sglang"),),
    identity=listed("root"),
    evidence=(queries.metadata("/v1/models", "root"),),
    loaded_context=listed("max_model_len"),
    context_setting="--context-length",
    extra_fields=(USAGE,),  # it rejects `return_token_ids` in a stream
    prefill={"continue_final_message": True},
)
_LM_STUDIO = EngineProfile(
    "LM Studio",
    signs=(_lists_models_at("/api/v0/models"),),
    identity=queries.LM_STUDIO_WEIGHTS,
    evidence=(queries.metadata("/api/v0/models", "arch"),),
    loaded_context=Query("/api/v1/models", _lm_studio_context),
    extra_fields=(USAGE,),
    takes_schema_with_tools=False,
)
_MLX_LM = EngineProfile(
    "mlx-lm",
    signs=(
        Sign("/v1/models", _lists_like_mlx),
        Sign("/health", lambda body, server: server.startswith(b"BaseHTTP/") and body == {"status": "ok"}),
    ),
    served=_served_by_mlx,
    model_fields=("model", "adapters", "draft_model"),
    extra_fields=(USAGE,),
    limit_to_send=32768,
)
_ANY_OTHER = EngineProfile(
    "an OpenAI-compatible engine", signs=(_lists_models_at("/v1/models"),), identity=listed("root")
)

# The first profile with a sign that holds is the engine's. llama-swap and KoboldCpp answer /api/version as Ollama does.
PROFILES = (
    _LLAMA_SWAP,
    _KOBOLDCPP,
    _OLLAMA_BEFORE_11_5,
    _OLLAMA_BEFORE_12_4,
    _OLLAMA_BEFORE_12_11,
    _OLLAMA,
    _LLAMA_ROUTER,
    _LLAMA_SERVER,
    _VLLM,
    _SGLANG,
    _LLAMA_CPP_PYTHON,
    _LM_STUDIO,
    _MLX_LM,
    _ANY_OTHER,
)
UNKNOWN = EngineProfile("an unknown engine", lacks_ollama_api=False)
