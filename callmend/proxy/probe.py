"""Questions to the engine about itself and its models. None of them makes a model generate."""

import json
import re
from enum import StrEnum

from callmend.adapters.jsontext import Json, dig, objects
from callmend.adapters.template import Rendering, probe_request
from callmend.adapters.wires import CHAT, OLLAMA, Failure
from callmend.adapters.wires.ollama import with_options
from callmend.proxy.engine import Answer, Engine, Headers

_QUICK_SECONDS = 5
_RENDERS_SINCE = (0, 11, 5)


class Kind(StrEnum):
    OLLAMA = "Ollama"
    OLD_OLLAMA = "Ollama, too old to show a rendered prompt"
    LLAMA_SERVER = "llama-server"
    OPENAI = "an OpenAI-compatible engine"
    UNKNOWN = "an unknown engine"

    @property
    def is_ollama(self) -> bool:
        return self in (Kind.OLLAMA, Kind.OLD_OLLAMA)

    @property
    def lacks_ollama_api(self) -> bool:
        return self in (Kind.LLAMA_SERVER, Kind.OPENAI)


async def identify(engine: Engine, headers: Headers) -> Kind:
    """Raises a `Failure` if the engine does not answer."""
    answer = await engine.fetch("/api/version", headers, seconds=_QUICK_SECONDS)
    if isinstance(version := dig(answer.body, "version"), str):
        numbers = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
        return Kind.OLD_OLLAMA if (0, 0, 0) < numbers < _RENDERS_SINCE else Kind.OLLAMA
    if (b"server", b"llama.cpp") in answer.headers or dig(await _get(engine, "/props", headers), "chat_template"):
        return Kind.LLAMA_SERVER
    return Kind.OPENAI if dig(await _get(engine, "/v1/models", headers), "data") is not None else Kind.UNKNOWN


async def render(engine: Engine, headers: Headers, kind: Kind, request: Json) -> Rendering | None:
    """What the template of the request's model makes of tools; None if the engine cannot say.

    Raises the engine's refusal as a `Failure`.
    """
    model = request.get("model", "")
    if kind == Kind.OLLAMA:
        # With other options than the request's, Ollama would load the model twice.
        debug = probe_request(OLLAMA, model) | {"_debug_render_only": True, "options": request.get("options")}
        answer = await engine.fetch(OLLAMA.path, headers, with_options(debug, num_predict=1))
        return _rendering(answer, "_debug_info", "rendered_template")
    if kind == Kind.LLAMA_SERVER:
        answer = await engine.fetch("/apply-template", headers, probe_request(CHAT, model))
        if answer.body is not None:
            return _rendering(answer, "prompt")
        # Some templates without tools raise an error at a tool result. The definitions alone then tell.
        answer = await engine.fetch("/apply-template", headers, probe_request(CHAT, model, history=False))
        rendering = _rendering(answer, "prompt")
        return rendering if rendering and not rendering.definitions else None
    return None


async def loaded_context(engine: Engine, headers: Headers, kind: Kind, model: str) -> int | None:
    """The context length that the model really runs with. Ask right after a request to it."""
    length = None
    if kind.is_ollama:
        running = objects(dig(await _get(engine, "/api/ps", headers), "models"))
        named = [entry for entry in running if entry.get("name") in (model, f"{model}:latest")]
        # Models on one set of weights share a runner, listed under the name that loaded it. Ours was used last.
        length = dig(
            max(named or running, key=lambda entry: str(entry.get("expires_at")), default=None), "context_length"
        )
    elif kind == Kind.LLAMA_SERVER:
        length = dig(await _get(engine, "/props", headers), "default_generation_settings", "n_ctx")
    return length if isinstance(length, int) else None


async def model_stops(engine: Engine, headers: Headers, model: str) -> list[str] | None:
    """The stop sequences in an Ollama model's Modelfile; None if they cannot be read."""
    shown = (await engine.fetch("/api/show", headers, {"model": model}, _QUICK_SECONDS)).body
    try:
        return shown and list(map(json.loads, re.findall(r"^stop +(.*)", str(shown.get("parameters")), re.MULTILINE)))
    except ValueError:
        return None


async def _get(engine: Engine, path: str, headers: Headers) -> Json:
    return (await engine.fetch(path, headers, seconds=_QUICK_SECONDS)).body


def _rendering(answer: Answer, *keys: str) -> Rendering | None:
    if answer.body is None:
        raise Failure.of_engine(answer.status, answer.raw)
    prompt = dig(answer.body, *keys)
    return Rendering(prompt) if prompt and isinstance(prompt, str) else None
