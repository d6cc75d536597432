"""Keys stay out of whatever is logged, recorded or shown."""

from collections.abc import Sequence
from functools import reduce

from callmend.adapters.jsontext import Json

SHORTEST_KEY = 8  # "none" and "ollama" stand in for keys, and are ordinary words in a prompt
_KEY_FIELDS = ("api_key", "apikey", "api-key", "authorization", "access_token")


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
