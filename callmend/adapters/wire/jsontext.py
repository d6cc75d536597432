"""JSON that is fast for usual values and exact for the rest.

orjson rounds integers beyond 64 bits and refuses lone surrogates and NaN, so those go to the standard library.
"""

import json
from typing import Any

import orjson

Json = Any

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_LONG_NUMBER = b"0" * 19


class _Unusual(float):
    """A float that orjson refuses to write, where it would write a plain NaN as null."""


def loads(data: bytes) -> Json:
    """Decode JSON in UTF-8, and raise ValueError for anything else."""
    if _LONG_NUMBER not in data.translate(_DIGITS_TO_ZERO):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(data.decode("utf-8-sig"), parse_float=_Unusual, parse_constant=_Unusual)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: Json) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:
        return json.dumps(value, separators=(",", ":")).encode()


def object_in(source: Json) -> dict[str, Json] | None:
    """Return the JSON object that `source` is, or holds as text."""
    if isinstance(source, str):
        source = source.encode(errors="backslashreplace")
    if isinstance(source, bytes):
        try:
            source = loads(source)
        except ValueError:
            return None
    return source if isinstance(source, dict) else None


def holds_object(text: str) -> bool:
    """Say whether a text is a JSON object. It is quicker than `object_in`, as no number needs to be exact."""
    try:
        return type(orjson.loads(text)) is dict
    except orjson.JSONDecodeError:
        return object_in(text) is not None


def objects(value: Json) -> list[dict[str, Json]]:
    """Return the objects in what should be a list of them. Judging the rest is the engine's job."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def dig(value: Json, *keys: str) -> Json:
    """Return `value[key][key]...`, or None where a key is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def without(value: dict[str, Json], *keys: str) -> dict[str, Json]:
    return {key: item for key, item in value.items() if key not in keys}


def present(value: dict[str, Json]) -> dict[str, Json]:
    return {key: item for key, item in value.items() if item is not None}


def nests_deeper(value: Json, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
