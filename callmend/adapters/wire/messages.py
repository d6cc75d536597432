"""Reading a conversation, in the shape of Chat Completions or of Ollama."""

import re

from callmend.adapters.wire.jsontext import Json, dig, object_in, objects, present
from callmend.parsers import text_of

SYSTEM_ROLES = ("system", "developer")

_OPENS_WITH_FAILURE = re.compile(
    r"""
    \W*(?:\w+[ _]){0,3}?\w*   # up to three words, as in "The command failed" or "FileNotFoundError"
    (?:error|exception|traceback|failed|failure|fatal|invalid|cannot|could\ not|unable\ to)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NAMES_FAILURE = re.compile(
    r"""
      \A.*(?:not\ found|no\ such\ file|does\ not\ exist|permission\ denied)   # in the first line
    | (?:exit|exited\ with)\ (?:code|status):?\ *[1-9]                        # Process exited with code 1
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DENIES_FAILURE = re.compile(r"\b(?:no|0|zero|without) (?:error|fail)|errors?\W{1,3}(?:0|none|null)\b", re.IGNORECASE)
_HEAD = 300
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")


def name_of(call: Json) -> str:
    """Return the name of a tool call or of a tool definition."""
    return str(dig(call, "function", "name") or "")


def arguments_of(call: Json) -> dict[str, Json]:
    return object_in(dig(call, "function", "arguments")) or {}


def reasoning_in(message: Json) -> str:
    for key in REASONING_FIELDS:
        if (text := message.get(key)) and isinstance(text, str):
            return text
    return ""


def first_turn(messages: list[Json]) -> int:
    """Return the position after the leading system messages."""
    return next((at for at, message in enumerate(messages) if message.get("role") not in SYSTEM_ROLES), len(messages))


def looks_failed(result: str) -> bool:
    """Say whether a tool's result reports a failure. Chat Completions has no flag for it, so this errs towards no."""
    if (report := object_in(result.partition("\n\n")[0])) is not None:  # an agent may add a warning below
        return bool(
            report.get("error")
            or report.get("isError")
            or report.get("exit_code")
            or report.get("success") is False
            or report.get("status") == "error"
        )
    head = result[:_HEAD]
    return bool(_OPENS_WITH_FAILURE.match(head) or _NAMES_FAILURE.search(head)) and not _DENIES_FAILURE.search(head)


def merged(*messages: Json) -> Json:
    """Join messages into one, in the role of the first. Images and calls are kept."""
    contents = [message["content"] for message in messages if message.get("content")]
    parts = [part for content in contents for part in objects(content) or [{"type": "text", "text": content}]]
    is_text = all(part.get("type") == "text" for part in parts)
    images = [image for message in messages if isinstance(message.get("images"), list) for image in message["images"]]
    content = "\n\n".join(map(text_of, contents)) if is_text else parts
    calls = [call for message in messages for call in objects(message.get("tool_calls"))]
    return messages[0] | {"content": content} | present({"images": images or None, "tool_calls": calls or None})
