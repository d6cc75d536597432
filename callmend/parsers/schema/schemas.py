"""JSON Schema as tools really declare it: read leniently, validated offline."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from ..results import Json

Choices = dict[str, list[dict[str, Json]]]

_ALIASES = {"dict": "object", "float": "number", "int": "integer", "str": "string", "bool": "boolean"}
_ALIASES |= {"list": "array", "tuple": "array"}
_TYPES: dict[type, str] = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
_TYPES |= {list: "array", dict: "object"}
_PLAIN_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum"}
_PLAIN_KEYWORDS |= {"description", "default", "title", "format", "optional", "$schema"}
_PLAIN_DEPTH = 8
_KNOWN = frozenset(_TYPES.values())


def type_of(value: Json) -> str:
    return _TYPES.get(type(value)) or next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "")


def choices(schema: Json, root: dict[str, Json], depth: int = 0) -> Choices:
    """Sort the branches of a schema by the type that they accept. Empty means that any value will do."""
    if not isinstance(schema, dict) or depth > 4:
        return {}
    declared = schema.get("type")
    if schema.get("nullable") is True:
        plain = choices(schema | {"nullable": False}, root, depth)
        return plain and plain | {"null": [schema]}
    if isinstance(declared, str) and declared in _KNOWN:
        return {declared: [schema]}
    if declared:
        names = [_ALIASES.get(name, name) for name in map(str, declared if isinstance(declared, list) else [declared])]
        return {name: [schema] for name in names} if set(names) <= _KNOWN else {}
    if values := listed_values(schema):
        return {type_of(value): [schema] for value in values}
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        target: Json = root
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        return choices(target, root, depth + 1)
    found: Choices = {}
    branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    for branch in branches if isinstance(branches, list) else ():
        if not (inner := choices(branch, root, depth + 1)):
            return {}
        for name, schemas in inner.items():
            found.setdefault(name, []).extend(schemas)
    return found


def items(found: Choices, root: dict[str, Json]) -> Choices:
    branches = found.get("array", ())
    return choices(branches[0].get("items"), root) if len(branches) == 1 else {}


def listed_values(schema: dict[str, Json]) -> list[Json]:
    found = [schema["const"]] if "const" in schema else schema.get("enum")
    return found if isinstance(found, list) else []


def members(found: Choices) -> list[str]:
    """Return the only strings that are allowed, if the schema lists them."""
    listed = list(map(listed_values, found.get("string", ())))
    return [value for values in listed for value in values if isinstance(value, str)] if all(listed) else []


def properties(schema: dict[str, Json]) -> dict[str, Json]:
    found = schema.get("properties")
    return found if isinstance(found, dict) else {}


def required(schema: dict[str, Json]) -> list[str]:
    found = schema.get("required")
    return [key for key in found if isinstance(key, str)] if isinstance(found, list) else []


class Violation(NamedTuple):
    problem: str
    path: list[str | int]


def fault(arguments: dict[str, Json], schema: dict[str, Json]) -> str:
    """Say what is wrong with the arguments, or return ""."""
    found = violation(arguments, schema)
    return found.problem if found else ""


def violation(arguments: dict[str, Json], schema: dict[str, Json]) -> Violation | None:
    """Find the first thing that is wrong. Where the validator cannot tell, only required keys are checked."""
    if missing := [key for key in required(schema) if key not in arguments]:
        return Violation(f"the required argument {missing[0]!r} is missing", [])
    try:
        if is_plainly_valid(arguments, schema):
            return None
        validator = _validator(json.dumps(schema))
        if validator is None or validator.is_valid(arguments):
            return None
        error = next(validator.iter_errors(arguments))
    except (ValueError, TypeError, RecursionError):  # such as a lone surrogate, which the validator cannot take
        return None
    place = ".".join(map(str, error.instance_path))
    message = error.message if len(error.message) < 300 else f"{error.message[:100]} ... {error.message[-150:]}"
    return Violation(f"argument {place!r}: {message}" if place else str(message), error.instance_path)


def is_plainly_valid(value: Json, schema: Json, depth: int = 0) -> bool:
    """Check a value quickly against a schema that only names types and values. False means that it cannot tell."""
    kind = _TYPES.get(type(value))
    if not kind or not isinstance(schema, dict) or not _PLAIN_KEYWORDS.issuperset(schema):
        return False
    declared = schema.get("type", kind)
    if declared != kind and (declared, kind) != ("number", "integer"):
        return False
    if "enum" in schema:
        return kind == "string" and value in listed_values(schema)
    if kind == "array":
        item_schema = schema.get("items", {})
        return depth < _PLAIN_DEPTH and all(is_plainly_valid(item, item_schema, depth + 1) for item in value)
    if kind != "object":
        return True
    known = properties(schema)
    other = schema.get("additionalProperties", None if "properties" in schema else {})
    for key, item in value.items():
        if depth == _PLAIN_DEPTH or not is_plainly_valid(item, known.get(key, other), depth + 1):
            return False
    return all(map(value.__contains__, required(schema)))


def _as_meant(schema: dict[str, Json]) -> dict[str, Json]:
    """Rewrite a schema so that the validator reads it as its author meant it.

    Engines read `oneOf` as `anyOf`. OpenAPI's `nullable` allows null, and an enum may lack its own default.
    """
    if isinstance(schema.get("oneOf"), list) and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
    nullable = schema.get("nullable") is True
    if nullable and isinstance(schema.get("type"), str) and ("properties" in schema or "items" in schema):
        return schema | {"type": [schema["type"], "null"]}  # a `$ref` may point into it, so it keeps its place
    also: list[Json] = [None] if nullable else []
    if isinstance(schema.get("default"), str) and isinstance(schema.get("enum"), list):
        also.append(schema["default"])
    return {"if": {"enum": also}, "else": schema} if also else schema


@lru_cache(maxsize=512)
def _validator(schema: str) -> Any:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(
            json.loads(schema, object_hook=_as_meant), offline=True, validate_formats=False
        )
    except Exception:  # a sloppy schema, or one that refers to the network, must not fail the request
        return None
