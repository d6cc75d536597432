"""Questions that engines answer about a model, as values. None of them makes the model generate."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Generic, TypeVar

from callmend.adapters.engines.evidence import TELLING_TOKENS, telling_tokens_in
from callmend.adapters.wire.chat_over_ollama import to_ollama
from callmend.adapters.wire.jsontext import Json, dig, objects

T = TypeVar("T")

_OLLAMA_SAMPLING = {"temperature": 0.8, "top_p": 0.9}


@dataclass(frozen=True)
class Query(Generic[T]):
    """A request to the engine, and how to read its answer.

    `{model}` may stand in the `path`. `read` gets the answer's JSON and the model's name.
    `body` makes the JSON to POST from a chat request. Without it, the query is a GET.
    `first` is asked before it, and gives fields to add to the chat request, or None if this query must not be sent.
    """

    path: str
    read: Callable[[Json, str], T]
    body: Callable[[Json], Json] = lambda request: None
    first: "Query[Json] | None" = None


@dataclass(frozen=True)
class ModelCard:
    """A model's own settings. With `has_parser`, the engine consumes its call markers even without tools."""

    has_parser: bool = False
    sampling: dict[str, float] = field(default_factory=dict)
    context: int | None = None
    trained_context: int | None = None
    can_think: bool = True


def at(*keys: str) -> Callable[[Json, str], Json]:
    """Make a reader that returns the value under these keys."""
    return lambda body, model: dig(body, *keys)


def listed(key: str) -> Query[Json]:
    """Make a query for one key of the model's entry in /v1/models."""
    return Query("/v1/models", lambda body, model: _entry(body, model).get(key))


def _lm_studio_weights(body: Json, model: str) -> Json:
    entry = _entry(body, model)
    return [entry.get(key) for key in ("publisher", "arch", "quantization", "compatibility_type")] if entry else None


def metadata(path: str, key: str) -> Query[Json]:
    return Query(path, lambda body, model: {"metadata": str(_entry(body, model).get(key, ""))})


def _entry(body: Json, model: str) -> Json:
    return next((entry for entry in objects(dig(body, "data")) if entry.get("id") == model), {})


def if_listed(path: str, entries: str, key: str) -> Query[Json]:
    """Make a `first` query that lets another go ahead only for a model that this list has."""
    return Query(path, lambda body, model: {} if model in [e.get(key) for e in objects(dig(body, entries))] else None)


def _model_name(request: Json) -> Json:
    return {"model": request.get("model") or None}


def _named(body: Json, model: str) -> list[Json]:
    names = (model.casefold(), f"{model}:latest".casefold())
    return [entry for entry in objects(dig(body, "models")) if str(entry.get("name")).casefold() in names]


def _running_context(body: Json, model: str) -> Json:
    """Read the context of the model's last request.

    Models on one set of weights share a runner, which is listed under the name that loaded it. Ours is then the latest.
    """
    running = _named(body, model) or objects(dig(body, "models"))
    return dig(max(running, key=lambda entry: str(entry.get("expires_at")), default=None), "context_length")


def _context_if_running(body: Json, model: str) -> Json:
    return next((entry.get("context_length") for entry in _named(body, model)), None)


def _render_only(request: Json) -> Json:
    """Write a request for the prompt alone. The limit of one token is for an Ollama that ignores the flag.

    Without `truncate`, a long template in a short context would lose messages, and seem to hide them.
    """
    options = (request.get("options") or {}) | {"num_predict": 1}
    body = to_ollama(request)
    for message, original in zip(body["messages"], request["messages"], strict=True):
        message["role"] = original["role"]  # Ollama hands the developer's role to the template as it is
    return body | {"_debug_render_only": True, "truncate": False, "options": options}


def _card(shown: Json, model: str) -> ModelCard | None:
    if shown is None:
        return None
    architecture = dig(shown, "model_info", "general.architecture")
    capabilities = shown.get("capabilities")
    card = ModelCard(
        has_parser="\nPARSER " in str(shown.get("modelfile")),
        trained_context=dig(shown, "model_info", f"{architecture}.context_length"),
        can_think=not isinstance(capabilities, list) or "thinking" in capabilities,
    )
    try:
        sampling = {name: _parameter(shown, name, default) for name, default in _OLLAMA_SAMPLING.items()}
        return replace(card, sampling=sampling, context=int(_parameter(shown, "num_ctx", 0)) or None)
    except ValueError:
        return card


def _parameter(shown: Json, name: str, default: float) -> Json:
    """Read a parameter of the Modelfile, from a line such as `temperature    0.2`."""
    found = re.search(rf"^{name} +(.*)", str(shown.get("parameters")), re.MULTILINE)
    return json.loads(found[1]) if found else default


def _tokens(vocabulary: Json) -> Json:
    return {"tokens": telling_tokens_in(vocabulary)}


def _ollama_evidence(shown: Json, model: str) -> Json:
    names = (str(dig(shown, "model_info", f"general.{key}") or "") for key in ("architecture", "basename", "name"))
    found = {"metadata": ", ".join(names), "template": f"{dig(shown, 'template')} {dig(shown, 'parameters')}"}
    return found | _tokens(dig(shown, "model_info", "tokenizer.ggml.tokens"))


def llama_evidence(props: Json, model: str) -> Json:
    file = PureWindowsPath(str(dig(props, "model_path") or "")).name  # it takes either kind of slash
    return {"metadata": file, "template": f"{dig(props, 'chat_template')} {dig(props, 'eos_token')}"}


_TELLING_TEXT = "\n".join(TELLING_TOKENS)
LLAMA_TOKENS = Query(
    "/tokenize",
    lambda body, _: _tokens([token.get("piece") for token in objects(dig(body, "tokens"))]),
    lambda request: _model_name(request) | {"content": _TELLING_TEXT, "with_pieces": True},
)
VLLM_TOKENS = Query(
    "/tokenize",
    lambda body, _: _tokens(dig(body, "token_strs")),
    lambda request: _model_name(request) | {"prompt": _TELLING_TEXT, "return_token_strs": True},
)
VLLM_TEXT = Query("/detokenize", at("prompt"), lambda request: _model_name(request) | {"tokens": request["tokens"]})
VLLM_RENDERING = replace(
    VLLM_TEXT, first=Query("/tokenize", lambda body, _: body if dig(body, "tokens") else None, dict)
)
LM_STUDIO_WEIGHTS = Query("/api/v0/models", _lm_studio_weights)
OLLAMA_RENDERING = Query("/api/chat", at("_debug_info", "rendered_template"), _render_only)
OLLAMA_DIGEST = Query("/api/tags", lambda body, model: [entry.get("digest") for entry in _named(body, model)])
OLLAMA_LOAD = Query("/api/generate", at("done"), lambda request: _model_name(request) | {"stream": False})
OLLAMA_CONTEXT = Query("/api/ps", _running_context)
OLLAMA_RUNNING_CONTEXT = Query("/api/ps", _context_if_running)
OLLAMA_CARD = Query("/api/show", _card, _model_name)
OLLAMA_EVIDENCE = Query("/api/show", _ollama_evidence, lambda request: _model_name(request) | {"verbose": True})
OLLAMA_CAPABILITIES = Query("/api/show", at("capabilities"), _model_name)
