"""Which parameter each written value is for: wrappers around the arguments, and keys in another spelling."""

import re
from collections.abc import Callable

from ..results import Json
from ..syntax.grammars.envelope import ARGUMENT_KEYS, is_label
from ..syntax.tools import fold, words
from ..syntax.values import Raw, decoded
from . import schemas
from .conversions import from_raw

Arguments = dict[str, Json]

_TAG_AROUND = re.compile(r"""(?s:.*[>\n](?=.))?<?(?:[\w:|｜]*(?i:param|arg)\w*(?: name)?=)?["']?([^<>"'\n]*)""")
_TYPE_WORDS = {"str", "string", "text", "value", "list", "arg", "param"}
_IDLE: tuple[Json, ...] = (("type", "object"), ("args", []), ("kwargs", {}))
_VOWEL = re.compile(r"(?<=.)[aeiou]")


def unwrapped(given: Arguments, schema: Json, is_own_name: Callable[[str], bool]) -> Arguments | None:
    """The arguments with one wrapper less, or None if they have none. No value may be lost on the way."""
    declared = schemas.properties(schema)
    known = set(map(fold, declared))
    for key, value in given.items():
        if key in declared and not isinstance(value, dict):
            continue
        inner = from_raw(value, {"object": []}, schema) if isinstance(value, Raw) else value
        inner = decoded(inner)
        inner = inner[0] if isinstance(inner, list) and len(inner) == 1 else inner
        if not isinstance(inner, dict):
            continue
        beside = {
            other: item
            for other, item in given.items()
            if other != key and not (isinstance(item, str) and is_own_name(item))
            if other in declared or not (is_label(other, item) or (other, item) in _IDLE)
        }
        if key in declared:  # {"path": {"path": "a"}}
            choices = schemas.choices(declared[key], schema)
            wraps = bool(choices) and "object" not in choices and key in inner and inner.keys() <= declared.keys()
        elif fold(key) in (*ARGUMENT_KEYS, "properties", "function", "") or is_own_name(key):
            wraps = beside.keys() <= declared.keys()
        else:
            wraps = (
                not beside
                and fold(key) not in known
                and bool(inner)
                and known.union(ARGUMENT_KEYS).issuperset(map(fold, inner))
            )
        if wraps and all(inner.get(other, item) == item for other, item in beside.items()):
            return beside | inner
    return None


def wrapped(given: Arguments, schema: Json) -> Arguments | None:
    """The arguments with the one missing object put around those that only it has, or None."""
    declared = schemas.properties(schema)
    missing = [key for key in schemas.required(schema) if key not in given]
    strays = {key: value for key, value in given.items() if key not in declared}
    if len(missing) != 1 or not strays:
        return None
    choices = schemas.choices(declared.get(missing[0]), schema)
    branches = (schemas.items(choices, schema) or choices).get("object", ())
    if not any(strays.keys() <= schemas.properties(branch).keys() for branch in branches):
        return None
    return {key: value for key, value in given.items() if key in declared} | {missing[0]: strays}


def respelled(given: Arguments, schema: Json, boldly: bool) -> dict[str, str]:
    """For each unknown key, the one missing parameter that it can mean, if no other key can mean that too.

    `boldly` lets a shorter or a longer name stand for a required parameter.
    """
    declared = schemas.properties(schema)
    strays = {key: _untagged(key) for key in given if key not in declared}
    missing = [key for key in declared if key not in given]
    needed = schemas.required(schema)
    if schema.get("additionalProperties"):  # any key is welcome, so only a missing one shows a mistake
        missing = [key for key in missing if key in needed]
    meant: dict[str, list[str]] = {}
    for key, plain in strays.items():
        alike = [other for other in missing if fold(other) == fold(plain)]
        if boldly and not alike:
            alike = [other for other in missing if _abridges(plain, other) or _abridges(other, plain)]
            alike = alike if set(alike) <= set(needed) else []
        if len(alike) == 1:
            meant.setdefault(alike[0], []).append(key)
    return {keys[0]: parameter for parameter, keys in meant.items() if len(keys) == 1}


def _untagged(key: str) -> str:
    """A key without what an engine's parser left on it of its tags, as in `parameter name="path"`."""
    found = _TAG_AROUND.match(key[:200].partition("</")[0].strip())
    return found[1] if found else key


def _abridges(short: str, long: str) -> bool:
    """`path` abridges `file_path`, `cmd` `command`, and `old_string` `oldText`. `user_name` and `user_id` differ."""
    parts = [word for word in words(short) if word not in _TYPE_WORDS]
    return bool(parts) and all(any(_shortens(part, word) for word in words(long)) for part in parts)


def _shortens(short: str, word: str) -> bool:
    if word in (short, f"{short}s", f"{short}es") or (len(short) in (1, 3) and word.startswith(short)):
        return True
    letters = iter(word)
    return len(short) > 2 and short[0] == word[0] and not _VOWEL.search(short) and all(c in letters for c in short)
