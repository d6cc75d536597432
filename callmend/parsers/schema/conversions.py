"""A value in the type, or the spelling, that its schema asks for. Nothing may be lost or guessed."""

import re

from ..results import Json
from ..syntax.grammars.tags import ANY_CLOSER, children
from ..syntax.values import NOTHING, Bare, Raw, Spelled, decoded, parsed
from . import schemas
from .schemas import Choices

PADDED = re.compile(r"-?0{1,18}\d", re.ASCII)  # a longer number, such as 0755, may be octal
_ITEM_KEYS = ("item", "items", "element", "value", "values", "li")
_SEVERAL = re.compile(r"[,;\n]|^\s*[\[{(<]")
_CLOSING_TAGS = re.compile(rf"{ANY_CLOSER}\s{{0,9}}\Z")
_CDATA = re.compile(r"\s*<!\[CDATA\[((?:(?!\]\]>).)*+)\]\]>\s*", re.DOTALL)
CONTENT_KEY = re.compile(r"(?:contents?|body|text|data|payload)$", re.IGNORECASE)
_JSON_TARGET = re.compile(r".*\.json|https?://\S+")
_JOINT = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W\d_])")
_BLANK_WORDS = ("", "null", "none", "nil", "undefined")


class _Child(Raw):
    """The text of an element inside another."""


def converted(value: Json, choices: Choices, root: Json, key: str) -> tuple[Json, str] | None:
    """Bring the value of `key` one step nearer to a type that its schema allows, and name that repair."""
    kind = schemas.type_of(value)
    items = schemas.items(choices, root)
    if kind == "number" and "integer" in choices and value.is_integer() and abs(value) < 2**53:
        return int(value), ""
    if kind in ("integer", "number") and "string" in choices:
        return getattr(value, "text", None) or str(value), "number-as-string"
    if kind == "string":
        text = value.lower() if value.lower() in ("true", "false") else value
        inner = decoded(_CLOSING_TAGS.sub("", text))
        if value.lstrip().startswith("<"):
            inner = _nested(value, choices, root) or value
        if _accepts(choices, inner) or (isinstance(inner, dict) and "array" in choices):
            return inner, "stringified"
    if kind == "object" and _is_filled_schema(value) and not _is_item(value, items):
        return value["value"], "typed-value"
    if kind == "object" and len(value) == 1 and "array" not in choices:
        [(name, inner)] = value.items()
        return (inner, "wrapper") if name in ("item", "value") and schemas.type_of(inner) in choices else None
    if kind == "array" and len(value) == 1 and schemas.type_of(value[0]) != "array":
        return value[0], "one-item"
    return _as_list(value, items, key) if "array" in choices and kind != "null" else None


def _is_filled_schema(value: dict[str, Json]) -> bool:
    """Recognise `{"type": "string", "value": "Oslo"}`. Any other type, such as "percent", is part of the value."""
    return value.keys() - {"description"} == {"type", "value"} and bool(schemas.choices({"type": value["type"]}, {}))


def _as_list(value: Json, items: Choices, key: str) -> tuple[Json, str] | None:
    if not isinstance(value, dict):
        is_not_one = isinstance(value, str) and (_SEVERAL.search(value) or value.strip().lower() in _BLANK_WORDS)
        return None if is_not_one else ([value], "one-item")
    if list(value) == [str(index) for index in range(len(value))]:
        return list(value.values()), "wrapper"
    if len(value) == 1 and not _is_item(value, items):
        [(name, inner)] = value.items()
        if name in (*_ITEM_KEYS, key):
            return inner if isinstance(inner, list) else [inner], "wrapper"
    return ([value], "one-item") if "object" in items else None


def _is_item(value: dict[str, Json], items: Choices) -> bool:
    """Say whether an object has a key that the items of the list declare."""
    return any(value.keys() & schemas.properties(branch).keys() for branch in items.get("object", ()))


def enum_member(value: Json, choices: Choices) -> str | None:
    """Return the one member of an enum that a string spells, but for its case, its separators or quotes around it."""
    members = schemas.members(choices)
    if not members or not isinstance(value, str):
        return None
    alike = [value] if value in members else [member for member in members if _plain(member) == _plain(value)]
    return alike[0] if len(alike) == 1 else None


def _plain(word: str) -> str:
    return _JOINT.sub("", word.replace('<|"|>', "").strip(" \t\r\n\"'`\\")).casefold()


def without_cdata(given: dict[str, Json], root: Json) -> dict[str, Json] | None:
    """Take the values out of their CDATA sections, or return None if those belong to the values.

    They belong to them unless a number or a list has one too, which shows that the model wraps all its values so.
    """
    sections = {
        key: found for key, text in given.items() if isinstance(text, Raw) and (found := _CDATA.fullmatch(text))
    }
    types = (schemas.choices(schemas.properties(root).get(key), root) for key in sections)
    if any(choices and "string" not in choices for choices in types):
        return given | {key: Raw(found[1]) for key, found in sections.items()}
    return None


def is_json_text(key: str, choices: Choices, arguments: dict[str, Json]) -> bool:
    """Whether a string parameter is the content of a `.json` file or of a web request, so that JSON is its text."""
    if "string" not in choices or not choices.keys().isdisjoint(("object", "array")) or not CONTENT_KEY.search(key):
        return False
    return any(isinstance(other, str) and _JSON_TARGET.fullmatch(other) for other in arguments.values())


def from_raw(text: Raw, choices: Choices, root: Json) -> Json:
    """Give untyped text the type that its schema asks for.

    It is a string wherever the schema allows that string. Where the schema also allows null, `null` is null.
    """
    if "string" in choices and not isinstance(text, Spelled) and len(choices) == 1:
        is_null = text in ("null", "None") and schemas.members(choices) and enum_member(text, choices) is None
        return None if is_null else str(text)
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
    """Read a list or an object that is written as elements, or return None. A key that repeats holds a list."""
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
