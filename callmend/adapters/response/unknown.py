"""A call in a syntax that no rule reads."""

import re

from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig

_REACH = 200  # characters from a tool's name to its first parameter


def unknown_call(text: str, tools: list[Json]) -> re.Match[str] | None:
    """A tool's name, as group 1, that is soon followed by one of its parameters with the punctuation of a syntax."""
    for tool in tools:
        name, parameters = name_of(tool), dig(tool, "function", "parameters", "properties")
        if name and name in text and isinstance(parameters, dict) and parameters:
            keys = "|".join(map(re.escape, parameters))
            if found := re.search(rf"(?s)\b({re.escape(name)})\b.{{0,{_REACH}}}?\b(?:{keys})[\"']? ?[=:>]", text):
                return found
    return None
