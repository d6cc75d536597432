"""What sets each engine apart, as one value. The first profile with a sign that holds is the engine's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from callmend.adapters.engine_apis import queries
from callmend.adapters.engine_apis.queries import ModelCard, Query, at, listed
from callmend.adapters.jsontext import Json, dig, objects


class Sign(NamedTuple):
    """A path to GET, and a test of the answer's JSON and its Server header."""

    path: str
    holds: Callable[[Json, bytes], object]


@dataclass(frozen=True)
class EngineProfile:
    name: str
    signs: tuple[Sign, ...] = ()
    lacks_ollama_api: bool = True
    identity: Query[Json] | None = None  # changes when another model takes the name
    rendering: Query[Json] | None = None
    card: Query[ModelCard | None] | None = None
    capabilities: Query[Json] | None = None
    load: Query[Json] | None = None  # for an engine whose requests can set the context's length
    loaded_context: Query[Json] | None = None
    context_setting: str = "its setting for the context's length"
    last_settings_path: str | None = None
    most_stops: int = 4  # OpenAI's limit, and vLLM's
    takes_no_effort: bool = True
    takes_json_schema: bool = True  # or else a schema goes inside `json_object`
    takes_schema_with_tools: bool = True


def _version(body: Json) -> tuple[int, ...] | None:
    version = dig(body, "version")
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:3])) if isinstance(version, str) else None


def _ollama(name: str, before: tuple[int, ...] | None = None, renders: bool = True) -> EngineProfile:
    def holds(body: Json, _: bytes) -> bool:
        version = _version(body)  # a build from source says 0.0.0
        return version is not None and (before is None or (0, 0, 0) < version < before)

    return EngineProfile(
        name,
        (Sign("/api/version", holds),),
        lacks_ollama_api=False,
        identity=queries.OLLAMA_DIGEST,
        rendering=queries.OLLAMA_RENDERING if renders else None,
        card=queries.OLLAMA_CARD,
        capabilities=queries.OLLAMA_CAPABILITIES,
        load=queries.OLLAMA_LOAD,
        loaded_context=queries.OLLAMA_CONTEXT,
        context_setting="OLLAMA_CONTEXT_LENGTH, or num_ctx in the Modelfile",
        most_stops=64,
        takes_no_effort=before is None,
    )


def _llama_server(name: str, props: str, *signs: Sign) -> EngineProfile:
    return EngineProfile(
        name,
        signs,
        identity=Query(props, lambda body, _: body and [body.get("model_path"), body.get("chat_template")]),
        rendering=Query("/apply-template", at("prompt"), lambda request: request),
        loaded_context=Query(props, at("default_generation_settings", "n_ctx")),
        context_setting="--ctx-size",
        last_settings_path="/slots",
        most_stops=64,
    )


def _owned_by(owner: str) -> tuple[Sign]:
    return (Sign("/v1/models", lambda body, _: any(m.get("owned_by") == owner for m in objects(dig(body, "data")))),)


def _lm_studio_context(body: Json, model: str) -> Json:
    loaded = [each for entry in objects(dig(body, "models")) for each in objects(entry.get("loaded_instances"))]
    return next((dig(each, "config", "context_length") for each in loaded if each.get("id") == model), None)


PROFILES = (
    _ollama("Ollama, too old to show a rendered prompt", before=(0, 11, 5), renders=False),
    _ollama("Ollama, older than 0.12.4", before=(0, 12, 4)),
    _ollama("Ollama"),
    _llama_server(
        "llama-server's router",
        "/props?model={model}&autoload=false",
        Sign("/props", lambda body, _: dig(body, "role") == "router"),
    ),
    _llama_server(
        "llama-server",
        "/props",
        Sign("/props", lambda body, server: dig(body, "chat_template") or server == b"llama.cpp"),
    ),
    EngineProfile(
        "vLLM",
        _owned_by("vllm"),
        identity=listed("root"),
        loaded_context=listed("max_model_len"),
        context_setting="--max-model-len",
    ),
    EngineProfile(
        "SGLang",
        _owned_by("sglang"),
        identity=listed("root"),
        loaded_context=listed("max_model_len"),
        context_setting="--context-length",
        most_stops=32,
    ),
    EngineProfile("llama-cpp-python", _owned_by("me"), context_setting="--n_ctx", takes_json_schema=False),
    EngineProfile(
        "LM Studio",
        (Sign("/api/v0/models", lambda body, _: dig(body, "data") is not None),),
        loaded_context=Query("/api/v1/models", _lm_studio_context),
        takes_schema_with_tools=False,
    ),
    EngineProfile(
        "an OpenAI-compatible engine",
        (Sign("/v1/models", lambda body, _: dig(body, "data") is not None),),
        identity=listed("root"),
    ),
)
UNKNOWN = EngineProfile("an unknown engine", lacks_ollama_api=False)
