"""What sets each engine apart, as one value. The first profile with a sign that holds is the engine's."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from callmend.adapters.engine_apis import CHAT, OLLAMA
from callmend.adapters.engine_apis.ollama import with_options
from callmend.adapters.engine_apis.template import probe_request
from callmend.adapters.jsontext import Json, dig, objects, without

T = TypeVar("T")


class Sign(NamedTuple):
    """A path to GET, and a test of the answer's JSON and its Server header."""

    path: str
    holds: Callable[[Json, bytes], object]


@dataclass(frozen=True)
class Query(Generic[T]):
    """A question about a chat request's model. `read` gets the answer and the model's name."""

    path: str
    read: Callable[[Json, str], T]
    body: Callable[[Json], Json] = lambda request: None


def effort_none(request: Json) -> Json:
    return without(request, "reasoning") | {"reasoning_effort": "none"}


def template_switch_off(request: Json) -> Json:
    switches = {"enable_thinking": False, "thinking": False}  # templates differ in which they read
    others = request.get("chat_template_kwargs")
    return request | {"chat_template_kwargs": (others if isinstance(others, dict) else {}) | switches}


@dataclass(frozen=True)
class EngineProfile:
    """`renderings` ask for the prompt that a template makes, each simpler than the one before."""

    name: str
    signs: tuple[Sign, ...] = ()
    lacks_ollama_api: bool = True
    without_thinking: Callable[[Json], Json] = template_switch_off
    renderings: tuple[Query[Json], ...] = ()
    loaded_context: Query[Json] | None = None
    context_setting: str = "--ctx-size"
    cuts_long_prompts: bool = False
    model_stops: Query[list[str] | None] | None = None  # where a request's stop strings replace them
    capabilities: Query[Json] | None = None
    last_settings_path: str | None = None


def _version(body: Json) -> tuple[int, ...] | None:
    version = dig(body, "version")
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:3])) if isinstance(version, str) else None


def _ollama_probe(request: Json) -> Json:
    """With other options than the request's, Ollama would load the model twice."""
    debug = {"_debug_render_only": True, "options": request.get("options")}
    return with_options(probe_request(OLLAMA, request.get("model", "")) | debug, num_predict=1)


def _running_context(body: Json, model: str) -> Json:
    """Models on one set of weights share a runner, listed under the name that loaded it. Ours was used last."""
    running = objects(dig(body, "models"))
    named = [entry for entry in running if entry.get("name") in (model, f"{model}:latest")]
    return dig(max(named or running, key=lambda entry: str(entry.get("expires_at")), default=None), "context_length")


def _modelfile_stops(shown: Json, model: str) -> list[str] | None:
    try:
        return shown and list(map(json.loads, re.findall(r"^stop +(.*)", str(shown.get("parameters")), re.MULTILINE)))
    except ValueError:
        return None


def _at(*keys: str) -> Callable[[Json, str], Json]:
    return lambda body, model: dig(body, *keys)


def _model_name(request: Json) -> Json:
    return {"model": request.get("model", "")}


def _ollama(name: str, is_version: Callable[[tuple[int, ...]], bool], *renderings: Query[Json]) -> EngineProfile:
    return EngineProfile(
        name,
        signs=(Sign("/api/version", lambda body, _: (found := _version(body)) is not None and is_version(found)),),
        lacks_ollama_api=False,
        without_thinking=effort_none,
        renderings=renderings,
        loaded_context=Query("/api/ps", _running_context),
        context_setting="OLLAMA_CONTEXT_LENGTH, or num_ctx in the Modelfile",
        cuts_long_prompts=True,
        model_stops=Query("/api/show", _modelfile_stops, _model_name),
        capabilities=Query("/api/show", _at("capabilities"), _model_name),
    )


PROFILES = (
    _ollama("Ollama, too old to show a rendered prompt", lambda version: (0, 0, 0) < version < (0, 11, 5)),
    _ollama("Ollama", lambda _: True, Query(OLLAMA.path, _at("_debug_info", "rendered_template"), _ollama_probe)),
    EngineProfile(
        "llama-server",
        signs=(
            Sign("/api/version", lambda _, server: server == b"llama.cpp"),
            Sign("/props", lambda body, _: dig(body, "chat_template")),
        ),
        # Some templates without tools raise an error at a tool result.
        renderings=(
            Query("/apply-template", _at("prompt"), lambda request: probe_request(CHAT, request.get("model", ""))),
            Query("/apply-template", _at("prompt"), lambda r: probe_request(CHAT, r.get("model", ""), history=False)),
        ),
        loaded_context=Query("/props", _at("default_generation_settings", "n_ctx")),
        last_settings_path="/slots",
    ),
    EngineProfile("an OpenAI-compatible engine", (Sign("/v1/models", lambda body, _: dig(body, "data") is not None),)),
)
UNKNOWN = EngineProfile("an unknown engine", lacks_ollama_api=False)
