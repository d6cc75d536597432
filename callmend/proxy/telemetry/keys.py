"""Keys stay out of whatever is logged, recorded or shown."""

import json
import re
from collections.abc import Callable, Sequence

from callmend.adapters.wire.jsontext import Json

_BLANK = "[key]"
_DISTINCT = re.compile(r".{8,}|(?=.*\d)(?=.*[A-Za-z]).{6,}")  # any other key would match ordinary words or numbers
# Clients will not start without a key, so users give them one such as "lm-studio" or "sk-no-key-required".
_STAND_IN = re.compile(
    r"""(?:
          sk | api | key                               # sk-api-key
        | no | not | none | needed | required          # not-needed
        | dummy | empty | anything | placeholder       # dummy_key
        | local | lm | studio | o?llama | cpp          # lm-studio, llama.cpp
        | [-_.\ ]
    )+""",
    re.VERBOSE,
)
_KEY_FIELD = re.compile(r"(?:api[-_]?key|authorization|(?:access|auth|hf)[-_]?token)$", re.IGNORECASE)
# In a conversation or a schema, "api_key" is only the name of a parameter.
_CONTENT_FIELD = re.compile(r"messages|input|tools|functions|properties|.*(?:schema|format)")


def is_secret(key: str) -> bool:
    return bool(_DISTINCT.fullmatch(key)) and not _STAND_IN.fullmatch(key.lower())


def spellings(*keys: str) -> list[str]:
    """List what to blank: each key as it is, and as it stands in a call's JSON arguments."""
    secrets = filter(is_secret, keys)
    return sorted({text for key in secrets for text in (key, json.dumps(key)[1:-1])}, key=len, reverse=True)


def without_key_fields(value: Json, name: str = "") -> Json:
    """Blank the fields of a request that hold a key, at any depth, as in `extra_body.api_key`."""
    if _CONTENT_FIELD.fullmatch(name):
        return value
    if isinstance(value, dict):
        return {field: without_key_fields(item, field) for field, item in value.items()}
    if isinstance(value, list):
        return [without_key_fields(item, name) for item in value]
    return _BLANK if isinstance(value, str) and _KEY_FIELD.search(name) else value


def blanked(value: Json, keys: Sequence[str]) -> Json:
    """Take the keys out of every string in the value."""

    def blank(text: str) -> str:
        for key in keys:
            text = text.replace(key, _BLANK)
        return text

    return map_texts(value, blank) if keys else value


def map_texts(value: Json, change: Callable[[str], Json]) -> Json:
    if isinstance(value, dict):
        return {name: map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
