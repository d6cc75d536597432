"""What sets each engine apart, as one value. The first profile with a sign that holds is the engine's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from callmend.adapters.engines import queries
from callmend.adapters.engines.levers import LOGPROBS, TOKEN_IDS, USAGE, Lever
from callmend.adapters.engines.queries import ModelCard, Query, at, if_listed, listed
from callmend.adapters.wire.jsontext import Json, dig, objects


class Sign(NamedTuple):
    """A path to GET, and a test of the answer's JSON and its Server header."""

    path: str
    holds: Callable[[Json, bytes], object]


@dataclass(frozen=True)
class EngineProfile:
    name: str
    signs: tuple[Sign, ...] = ()
    lacks_ollama_api: bool = True
    served: Callable[[list[str]], list[str]] = list  # which of the listed models to pick from
    model_fields: tuple[str, ...] = ("model",)  # of a request; with other values, the engine would load another model

    identity: Query[Json] | None = None  # changes when another model takes the name
    rendering: Query[Json] | None = None
    token_text: Query[Json] | None = None
    card: Query[ModelCard | None] | None = None
    capabilities: Query[Json] | None = None
    evidence: tuple[Query[Json], ...] = ()  # each gives some fields of the `Evidence` that picks a prompt's form
    load: Query[Json] | None = None  # for an engine whose requests can set the context's length
    loaded_context: Query[Json] | None = None
    running_context: Query[Json] | None = None  # like `loaded_context`, but it may be asked before any request
    context_setting: str = "its setting for the context's length"
    last_settings_path: str | None = None

    levers: tuple[Lever, ...] = ()
    parser_off: Json = None  # fields that leave calls unparsed, with the tools still in the template
    prefill: Json = None  # fields that make the model continue the assistant's last message
    thinking_off: Json = None  # fields that end the thinking under a template that has no switch for it
    repeats_prefill: bool = False
    sends_calls_whole: bool = False  # a call comes in one event, however long it is
    default_limit: int | None = None  # for an engine whose own would cut an agent's reply short
    takes_max_completion_tokens: bool = True
    takes_named_choice: bool = True
    takes_references: bool = True  # `$ref` in a tool's schema
    takes_no_effort: bool = True
    takes_json_schema: bool = True  # or else a schema goes inside `json_object`
    takes_schema_with_tools: bool = True


def _ollama_before(limit: tuple[int, ...] | None) -> tuple[Sign]:
    def holds(body: Json, _: bytes) -> bool:
        if not isinstance(version := dig(body, "version"), str):
            return False
        # A build from source says 0.0.0.
        return limit is None or (0, 0, 0) < tuple(map(int, re.findall(r"\d{1,9}", version)[:3])) < limit

    return (Sign("/api/version", holds),)


def _owned_by(owner: str) -> tuple[Sign]:
    return (Sign("/v1/models", lambda body, _: any(m.get("owned_by") == owner for m in objects(dig(body, "data")))),)


def _lm_studio_context(body: Json, model: str) -> Json:
    loaded = [each for entry in objects(dig(body, "models")) for each in objects(entry.get("loaded_instances"))]
    return next((dig(each, "config", "context_length") for each in loaded if each.get("id") == model), None)


def _lists_like_mlx(body: Json, server: bytes) -> bool:
    shapes = {frozenset(entry) for entry in objects(dig(body, "data"))}
    return server.startswith(b"BaseHTTP/") and shapes == {frozenset(("id", "object", "created"))}


def _served_by_mlx(names: list[str]) -> list[str]:
    """It lists every download. The model that it was started with is listed as a path, or has a fixed alias."""
    return names if len(names) == 1 else [name for name in names if name.startswith("/")] or ["default_model"]


def _llama_server(name: str, props: str, sign: Callable[[Json, bytes], object]) -> EngineProfile:
    return EngineProfile(
        name,
        (Sign("/props", sign),),
        identity=Query(props, lambda body, _: body and [body.get("model_path"), body.get("chat_template")]),
        rendering=Query("/apply-template", at("prompt"), dict),
        evidence=(Query(props, queries.llama_evidence), queries.LLAMA_TOKENS),
        loaded_context=Query(props, _LLAMA_CONTEXT),
        context_setting="--ctx-size",
        last_settings_path="/slots",
        parser_off=_NO_CHOICE,
        thinking_off=_NO_BUDGET,
        repeats_prefill=True,
        takes_named_choice=False,
    )


_NO_CHOICE = {"tool_choice": "none"}
_NO_BUDGET = {"reasoning_budget_tokens": 0}
_LLAMA_CONTEXT = at("default_generation_settings", "n_ctx")
_OLLAMA = EngineProfile(
    "Ollama",
    _ollama_before(None),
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
    levers=(USAGE, LOGPROBS),
    takes_max_completion_tokens=False,
    takes_references=False,
    sends_calls_whole=True,
)
_OLLAMA_12_10 = replace(_OLLAMA, name="Ollama, older than 0.12.11", signs=_ollama_before((0, 12, 11)), levers=(USAGE,))
_OLLAMA_12_3 = replace(
    _OLLAMA_12_10, name="Ollama, older than 0.12.4", signs=_ollama_before((0, 12, 4)), takes_no_effort=False
)

PROFILES = (
    # It comes first because it answers /api/version, as Ollama does. Any request below /upstream loads its model.
    EngineProfile(
        "llama-swap",
        _owned_by("llama-swap"),
        rendering=Query("/upstream/{model}/apply-template", at("prompt"), dict, if_listed("/v1/models", "data", "id")),
        loaded_context=Query(
            "/upstream/{model}/props", _LLAMA_CONTEXT, first=if_listed("/running", "running", "model")
        ),
        context_setting="--ctx-size, in the model's cmd",
        parser_off=_NO_CHOICE,
        thinking_off=_NO_BUDGET,
        repeats_prefill=True,
        takes_named_choice=False,
    ),
    # It answers /api/version too, and /props as llama-server does.
    EngineProfile(
        "KoboldCpp",
        _owned_by("koboldcpp"),
        identity=Query("/api/v1/model", at("result")),
        loaded_context=Query("/api/extra/true_max_context_length", at("value")),
        context_setting="--contextsize",
    ),
    replace(
        _OLLAMA_12_3, name="Ollama, too old to show a rendered prompt", signs=_ollama_before((0, 11, 5)), rendering=None
    ),
    _OLLAMA_12_3,
    _OLLAMA_12_10,
    _OLLAMA,
    _llama_server(
        "llama-server's router", "/props?model={model}&autoload=false", lambda body, _: dig(body, "role") == "router"
    ),
    _llama_server("llama-server", "/props", lambda body, server: dig(body, "chat_template") or server == b"llama.cpp"),
    EngineProfile(
        "vLLM",
        _owned_by("vllm"),
        identity=listed("root"),
        rendering=queries.VLLM_RENDERING,
        token_text=queries.VLLM_TEXT,
        evidence=(queries.metadata("/v1/models", "root"), queries.VLLM_TOKENS),
        loaded_context=listed("max_model_len"),
        context_setting="--max-model-len",
        levers=(TOKEN_IDS,),
        parser_off=_NO_CHOICE,
        prefill={"continue_final_message": True, "add_generation_prompt": False},
    ),
    EngineProfile(
        "SGLang",
        _owned_by("sglang"),
        identity=listed("root"),
        loaded_context=listed("max_model_len"),
        context_setting="--context-length",
        evidence=(queries.metadata("/v1/models", "root"),),
        levers=(USAGE,),  # it rejects `return_token_ids` in a stream
        prefill={"continue_final_message": True},
    ),
    EngineProfile("llama-cpp-python", _owned_by("me"), context_setting="--n_ctx", takes_json_schema=False),
    EngineProfile(
        "LM Studio",
        (Sign("/api/v0/models", lambda body, _: dig(body, "data") is not None),),
        identity=queries.LM_STUDIO_WEIGHTS,
        loaded_context=Query("/api/v1/models", _lm_studio_context),
        evidence=(queries.metadata("/api/v0/models", "arch"),),
        levers=(USAGE,),
        takes_schema_with_tools=False,
    ),
    EngineProfile(
        "mlx-lm",
        (
            Sign("/v1/models", _lists_like_mlx),
            Sign("/health", lambda body, server: server.startswith(b"BaseHTTP/") and body == {"status": "ok"}),
        ),
        served=_served_by_mlx,
        model_fields=("model", "adapters", "draft_model"),
        levers=(USAGE,),
        default_limit=32768,
    ),
    EngineProfile(
        "an OpenAI-compatible engine",
        (Sign("/v1/models", lambda body, _: dig(body, "data") is not None),),
        identity=listed("root"),
    ),
)
UNKNOWN = EngineProfile("an unknown engine", lacks_ollama_api=False)
