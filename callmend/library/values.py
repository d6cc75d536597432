"""The SDKs' objects as plain data, and their words for how a reply ended."""

from collections.abc import Iterator, Mapping, Sequence, ValuesView
from typing import Any

from callmend.adapters.clients import ClientApi
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.library import InputError

_LEFT_OUT = ("NotGiven", "Omit")  # the types with which openai and anthropic say that an argument is absent
_FINISHED = (
    *("stop", "tool_calls", "function_call", "eos", "eos_token"),  # Chat Completions, and engines' own words there
    *("load", "unload"),  # Ollama
    *("end_turn", "stop_sequence", "tool_use"),  # Messages
    "completed",  # Responses
    *("endTurn", "stopSequence", "toolUse"),  # MCP
)
_CUT_OFF = (
    *("length", "content_filter", "abort", "error", "repetition"),  # Chat Completions
    *("max_tokens", "model_context_window_exceeded", "pause_turn", "refusal", "schema_enforcement_failed"),  # Messages
    *("incomplete", "max_output_tokens", "failed", "cancelled", "in_progress"),  # Responses
    "maxTokens",  # MCP
)


def plain(value: Any) -> Json:
    """Copy a value, with dictionaries and lists in place of pydantic models and other containers, at any depth."""
    if isinstance(value, str | bytes | type):
        return value
    if hasattr(value, "model_dump"):
        return plain(value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False))
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Sequence | Iterator | ValuesView):
        return [plain(item) for item in value]
    return None if type(value).__name__ in _LEFT_OUT else value


def described(value: Any) -> str:
    """Name a value's shape for an error message. Its content is left out, since it may be long or private."""
    if isinstance(value, dict):
        return f"an object with the keys {list(value)}"
    return "None" if value is None else f"of type {type(value).__name__}"


def read_text(text: Any, argument: str) -> str:
    if text is None or isinstance(text, str):
        return text or ""
    raise InputError(f"`{argument}` is {described(text)}. Give a string or None, or give a whole response to `mend`.")


def read_finish_reason(reason: Any) -> str:
    """Return "stop" if the model itself ended its reply, or else "length". A reply with no reason broke off."""
    if reason in _FINISHED:
        return "stop"
    if reason is None or reason in _CUT_OFF:
        return "length"
    raise InputError(
        f'The finish reason {reason!r} is unknown. Give "stop" if the model ended its reply, or "length" if it was cut.'
    )


def translated(api: type[ClientApi], request: Json, argument: str) -> ClientApi:
    """Read a request as the proxy does. The result's `body` is the request in the form of Chat Completions."""
    try:
        return api(request)
    except Failure as failure:
        raise InputError(f"Cannot read `{argument}`. {failure.message}") from None
