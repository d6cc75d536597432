"""The difference between two requests, as lines that a person can read."""

import json
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice

from callmend.adapters.wire.jsontext import Json


def diff(before: Json, after: Json) -> list[str]:
    """Each line opens with its mark: "+", "-", " ", or "@" where lines are left out."""
    if before == after or None in (before, after):
        return []
    lines = unified_diff(list(_outline(before, 0)), list(_outline(after, 0)), n=2, lineterm="")
    return ["@" if line[0] == "@" else line for line in islice(lines, 3, None)]


def _outline(value: Json, depth: int) -> Iterator[str]:
    """A message or a tool takes one line, unless it holds a text of several, whose lines then stand as they are."""
    for key, item in value.items() if isinstance(value, dict) else ((None, item) for item in value):
        inline = json.dumps(item, ensure_ascii=False)
        if isinstance(item, str) and "\n" in item:
            lines = item.split("\n")
        elif isinstance(item, dict | list) and item and ("\\n" in inline or (depth == 0 and isinstance(item, list))):
            lines = list(_outline(item, depth + 1))
        else:
            yield f"• {inline}" if key is None else f"{key}: {inline}"
            continue
        yield f"• {lines.pop(0)}" if key is None else f"{key}:"
        yield from (f"  {line}" for line in lines)
