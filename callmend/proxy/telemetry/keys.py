"""Keys stay out of whatever is logged, recorded or shown."""

import json
from collections.abc import Sequence
from functools import reduce

from callmend.adapters.jsontext import Json

_SHORTEST_KEY = 8  # "none" and "ollama" stand in for keys, and are ordinary words in a prompt
_KEY_FIELDS = ("api_key", "apikey", "api-key", "authorization", "access_token")


def spellings(*keys: str) -> list[str]:
    """What to blank: each key as it is, and as it stands in a call's JSON arguments."""
    return list({text for key in keys if len(key) >= _SHORTEST_KEY for text in (key, json.dumps(key)[1:-1])})


def without_key_fields(request: Json) -> Json:
    return {name: value for name, value in request.items() if name.lower() not in _KEY_FIELDS}


def blanked(value: Json, keys: Sequence[str]) -> Json:
    """The value with the keys taken out of its strings."""
    if isinstance(value, str):
        return reduce(lambda text, key: text.replace(key, "[key]"), keys, value)
    if keys and isinstance(value, dict):
        return {name: blanked(item, keys) for name, item in value.items()}
    if keys and isinstance(value, list | tuple):
        return [blanked(item, keys) for item in value]
    return value
