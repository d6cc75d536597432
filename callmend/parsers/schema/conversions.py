"""A value in the type, or the spelling, that its schema asks for. Nothing may be lost or guessed."""

import re

from ..results import Json
from ..syntax.grammars.tags import children
from ..syntax.values import NOTHING, Bare, Raw, Spelled, decoded, parsed
from . import schemas
from .schemas import Choices

PADDED = re.compile(r"-?0\d{1,18}", re.ASCII)
_ITEM_KEYS = ("item", "items", "element", "value", "values", "li")
_SEVERAL = re.compile(r"[,;\n]|^\s*[\[{(<]")
_CLOSING_TAGS = re.compile(r"(?:</\w{1,20}>\s{0,9}){1,3}\Z")
_JOINT = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W\d_])")
_BLANK_WORDS = ("", "null", "none", "nil", "undefined")


class _Child(Raw):
    """The text of an element inside another."""


def converted(value: Json, choices: Choices, root: Json) -> tuple[Json, str] | None:
    """A value of a type that the schema lacks, one step nearer to it, and the name of that repair."""
    kind = schemas.type_of(value)
    items = schemas.items(choices, root)
    if kind == "number" and "integer" in choices and value.is_integer() and abs(value) < 2**53:
        return int(value), ""
    if kind in ("integer", "number") and "string" in choices:
        return getattr(value, "text", None) or str(value), "number-as-string"
    if kind == "string":
        inner = decoded(_CLOSING_TAGS.sub("", value.lower() if value.lower() in ("true", "false") else value))
        if value.lstrip().startswith("<"):
            inner = _nested(value, choices, root) or value
        if _accepts(choices, inner) or (isinstance(inner, dict) and "array" in choices):
            return inner, "stringified"
    if kind == "object" and value.keys() - {"description"} == {"type", "value"} and not _is_item(value, items):
        return value["value"], "typed-value"  # a schema, filled in
    if kind == "object" and len(value) == 1 and "array" not in choices:
        [(key, inner)] = value.items()
        return (inner, "wrapper") if key in ("item", "value") and schemas.type_of(inner) in choices else None
    if kind == "array" and len(value) == 1 and schemas.type_of(value[0]) != "array":
        return value[0], "one-item"
    return _as_list(value, items) if "array" in choices and kind != "null" else None


def _as_list(value: Json, items: Choices) -> tuple[Json, str] | None:
    if not isinstance(value, dict):
        is_open = isinstance(value, str) and (_SEVERAL.search(value) or value.strip().lower() in _BLANK_WORDS)
        return None if is_open else ([value], "one-item")
    if list(value) == [str(index) for index in range(len(value))]:
        return list(value.values()), "wrapper"
    if len(value) == 1 and not _is_item(value, items):
        [(key, inner)] = value.items()
        if isinstance(inner, list) or key in _ITEM_KEYS:
            return inner if isinstance(inner, list) else [inner], "wrapper"
    return ([value], "one-item") if "object" in items else None


def _is_item(value: dict[str, Json], items: Choices) -> bool:
    return any(value.keys() & schemas.properties(branch).keys() for branch in items.get("object", ()))


def enum_member(value: Json, choices: Choices) -> str | None:
    """The one member of an enum that a string spells, but for its case, its separators or quotes around it."""
    members = schemas.members(choices)
    if not members or not isinstance(value, str):
        return None
    alike = [value] if value in members else [member for member in members if _plain(member) == _plain(value)]
    return alike[0] if len(alike) == 1 else None


def _plain(word: str) -> str:
    return _JOINT.sub("", word.replace('<|"|>', "").strip(" \t\r\n\"'`\\")).casefold()


def is_blank(value: Json, choices: Choices) -> bool:
    """Whether a value says "none" in a way that the schema does not take."""
    kind = schemas.type_of(value)
    if not choices or not (value.strip().lower() in _BLANK_WORDS if kind == "string" else value in (None, [], {})):
        return False
    if kind == "string" and (members := schemas.members(choices)):
        return value not in members
    return all(value == "" and branch.get("minLength") for branch in choices.get(kind, ()))


def from_raw(text: Raw, choices: Choices, root: Json) -> Json:
    """Untyped text is a string wherever the schema allows one, except for a null where that is allowed too."""
    if "string" in choices and not isinstance(text, Spelled) and len(choices) == 1:
        return str(text)
    value = parsed(text.lower() if text.strip().lower() in ("true", "false") else text)
    if isinstance(value, Bare) or value is NOTHING:
        if choices and "string" not in choices and PADDED.fullmatch(text.strip()):
            return int(text)
        if isinstance(text, _Child) and not choices and text.strip():
            choices = {"array" if text.lstrip().startswith("<item>") else "object": []}
        nested = None if "string" in choices else _nested(text, choices, root)
        return str(text) if nested is None else nested
    if isinstance(text, Spelled) or value is None:
        return value
    if "string" in choices:
        return value if isinstance(value, list | dict) and _accepts(choices, value) else str(text)
    return str(text) if isinstance(value, str) else value


def _nested(text: str, choices: Choices, root: Json) -> Json:
    """A list or an object written as elements, or None. A key that repeats holds a list."""
    found = children(text)
    if found is None or choices.keys().isdisjoint(("array", "object")):
        return None
    grouped: dict[str, list[Json]] = {}
    for key, value in found:
        grouped.setdefault(key, []).append(_Child(value))
    if "array" in choices and len(grouped) <= 1 and not _is_item(grouped, schemas.items(choices, root)):
        return [_Child(value) for _, value in found]
    return {key: values if len(values) > 1 else values[0] for key, values in grouped.items()}


def _accepts(choices: Choices, value: Json) -> bool:
    kind = schemas.type_of(value)
    if kind in ("integer", "number"):
        return "number" in choices or ("integer" in choices and value % 1 == 0)
    return kind != "string" and kind in choices
