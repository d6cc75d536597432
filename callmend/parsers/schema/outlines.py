"""What a schema accepts, in one line that a model can correct itself by: `{city: string, unit?: "C" | "F"}`."""

import json
from collections.abc import Sequence

from ..results import Json
from ..syntax.tools import OfferedTools
from . import schemas

_DEPTH = 3  # objects and arrays below this are only named, which also ends a recursive schema
_LONGEST = 2000


def what_fits(name: str, tools: OfferedTools) -> str:
    """Say in a sentence what the named tool takes or, if there is no such tool, which tools there are."""
    tool = tools.find(name)
    if tool is None:
        return f"The tools are: {', '.join(tools.schemas)}."
    return f"{tool} takes {outline_at((), tools.schemas[tool]) or 'a JSON object'}."


def outline_at(path: Sequence[str | int], root: dict[str, Json]) -> str:
    """Say what fits at a place in the arguments, or return "" if the schema does not say."""
    schema: Json = root | {"type": "object"} if "properties" in root else root
    for step in path:
        branches = schemas.choices(schema, root).get("array" if isinstance(step, int) else "object", ())
        if len(branches) != 1:
            return ""
        [branch] = branches
        other = branch.get("additionalProperties")
        schema = branch.get("items") if isinstance(step, int) else schemas.properties(branch).get(step, other)
    if not schemas.choices(schema, root):
        return ""
    # A large schema loses detail before it loses any of its choices.
    outlines = (_outline(schema, root, depth) for depth in range(_DEPTH, 0, -1))
    return next((text for text in outlines if len(text) <= _LONGEST), "") or _outline(schema, root, 1)


def _outline(schema: Json, root: dict[str, Json], depth: int) -> str:
    branches = [(kind, branch) for kind, listed in schemas.choices(schema, root).items() for branch in listed]
    return " | ".join(dict.fromkeys(text for each in branches for text in _options(*each, root, depth))) or "any"


def _options(kind: str, schema: dict[str, Json], root: dict[str, Json], depth: int) -> list[str]:
    if kind != "null" and (values := schemas.listed_values(schema)):
        return [json.dumps(value, ensure_ascii=False) for value in values]
    if depth and kind == "array" and "items" in schema:
        return [f"[{_outline(schema['items'], root, depth - 1)}, ...]"]
    if depth and kind == "object" and isinstance(declared := schema.get("properties"), dict):
        needed = schemas.required(schema)
        members = []
        for key, member in declared.items():
            mark = "" if key in needed else "?"
            members.append(f"{key}{mark}: {_outline(member, root, depth - 1)}")
        return [f"{{{', '.join(members)}}}"]
    return [kind]
