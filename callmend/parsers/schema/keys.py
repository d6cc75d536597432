"""Which parameter each written value is for: wrappers around the arguments, and keys in another spelling."""

import re
from collections.abc import Callable

from ..results import Json
from ..syntax.grammars.envelope import ARGUMENT_KEYS, is_label
from ..syntax.tools import fold
from ..syntax.values import Raw, decoded
from . import schemas
from .conversions import from_raw

Arguments = dict[str, Json]

# Any other key around the arguments, such as `exclude`, may say something about them.
_WRAPPER_KEYS = (*ARGUMENT_KEYS, "rawarguments", "properties", "function", "request", "")
_EMPTY_EXTRAS: tuple[Json, ...] = (("type", "object"), ("args", []), ("kwargs", {}))
_KEY_IN_TAGS = re.compile(
    r"""
    (?s: .*<[^<>]+>\s* )?                                                       # tags before it
    (?: <?[\w:|｜]*(?i:param|arg)\w*(?:\ name)?= (?P<attribute>[^<>]+) >?       # parameter name="path"
      | (?P<text>[^<>]+) )                                                      # path
    (?s: </.* )? \s*                                                            # tags after it
    """,
    re.VERBOSE,
)


def unwrapped(given: Arguments, schema: Json, is_own_name: Callable[[str], bool]) -> Arguments | None:
    """Return the arguments with one wrapper less, or None if they have none. No value may be lost on the way."""
    declared = schemas.properties(schema)

    def is_argument(key: str, value: Json) -> bool:
        if isinstance(value, str) and is_own_name(value):
            return False
        return key in declared or not (is_label(key, value) or (key, value) in _EMPTY_EXTRAS)

    for key, value in given.items():
        may_wrap = isinstance(value, dict) if key in declared else fold(key) in _WRAPPER_KEYS or is_own_name(key)
        if not may_wrap:
            continue
        inner = decoded(from_raw(value, {"object": []}, schema) if isinstance(value, Raw) else value)
        if isinstance(inner, list) and len(inner) == 1:
            inner = inner[0]
        if not isinstance(inner, dict):
            continue
        beside = {other: item for other, item in given.items() if other != key and is_argument(other, item)}
        if key in declared:  # {"path": {"path": "a"}}
            choices = schemas.choices(declared[key], schema)
            wraps = bool(choices) and "object" not in choices and key in inner and inner.keys() <= declared.keys()
        else:
            wraps = beside.keys() <= declared.keys()
        if wraps and all(inner.get(other, item) == item for other, item in beside.items()):
            return beside | inner
    return None


def respelled(given: Arguments, schema: Json) -> dict[str, str]:
    """Map each unknown key to the one missing parameter that it spells, if no other key spells that too."""
    declared = schemas.properties(schema)
    missing = [key for key in declared if key not in given]
    if schema.get("additionalProperties"):  # any key is allowed, so only a missing one shows a mistake
        missing = [key for key in missing if key in schemas.required(schema)]
    spellings: dict[str, list[str]] = {}
    for key in given.keys() - declared.keys():
        folded = fold(_without_tags(key))
        if len(alike := [other for other in missing if fold(other) == folded]) == 1:
            spellings.setdefault(alike[0], []).append(key)
    return {keys[0]: parameter for parameter, keys in spellings.items() if len(keys) == 1}


def _without_tags(key: str) -> str:
    """Return a key without what an engine's parser left on it of its tags, as in `parameter name="path"`."""
    found = _KEY_IN_TAGS.fullmatch(key) if len(key) < 200 else None
    return found["attribute"] or found["text"] if found else key
