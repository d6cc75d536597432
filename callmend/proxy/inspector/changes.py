"""What changed between two requests, as lines that a person can read.

Each line opens with its mark: "+", "-", " ", or "@" where lines are left out. The order of keys is no change.
"""

import json
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice

from callmend.adapters.wire.jsontext import Json, without

# Where the four client APIs hold the conversation and the tools. Every other field is a setting.
_CONTENT = ("messages", "tools", "system", "input", "instructions")
_DIFF_HEADER_LINES = 3


def changed_settings(before: Json, after: Json) -> list[str]:
    """List the settings that were dropped, added or changed. One that only moved, as into `options`, is left out."""
    old = _settings(before)
    new = _settings(after)
    return [*_missing_from(new, old, "-"), *_missing_from(old, new, "+")]


def _settings(body: Json) -> dict[str, str]:
    """Name each setting by its path, as in `options.num_ctx`."""
    settings: dict[str, str] = {}
    for name, value in without(body, *_CONTENT).items():
        if value and isinstance(value, dict):
            settings |= {f"{name}.{key}": _inline(item) for key, item in value.items()}
        else:
            settings[name] = _inline(value)
    return settings


def _missing_from(others: dict[str, str], settings: dict[str, str], mark: str) -> list[str]:
    known = {(_last_name(path), value) for path, value in others.items()}
    return [f"{mark}{path}: {value}" for path, value in settings.items() if (_last_name(path), value) not in known]


def _last_name(path: str) -> str:
    return path.rpartition(".")[2]


def changed_content(before: Json, after: Json) -> list[str]:
    """Compare the messages and the tools of two requests in one API."""
    old, new = ({key: body[key] for key in _CONTENT if key in body} for body in (before, after))
    if old == new:
        return []
    lines = unified_diff(list(_outline(old, 0)), list(_outline(new, 0)), n=2, lineterm="")
    return ["@" if line[0] == "@" else line for line in islice(lines, _DIFF_HEADER_LINES, None)]


def _outline(value: Json, depth: int) -> Iterator[str]:
    """Give a message or a tool one line, unless it holds a text of several, whose lines then stand as they are."""
    items = _in_order(value).items() if isinstance(value, dict) else [(None, item) for item in value]
    for key, item in items:
        inline = _inline(item)
        is_top_list = depth == 0 and isinstance(item, list)
        if isinstance(item, str) and "\n" in item:
            lines = item.split("\n")
        elif item and isinstance(item, dict | list) and (is_top_list or "\\n" in inline):
            lines = list(_outline(item, depth + 1))
        else:
            yield f"• {inline}" if key is None else f"{key}: {inline}"
            continue
        yield f"• {lines.pop(0)}" if key is None else f"{key}:"
        yield from (f"  {line}" for line in lines)


def _inline(value: Json) -> str:
    return json.dumps(_in_order(value), ensure_ascii=False)


def _in_order(value: Json) -> Json:
    """Sort the keys at every depth, with those first that say what an object is."""
    if isinstance(value, list):
        return list(map(_in_order, value))
    if not isinstance(value, dict):
        return value
    keys = sorted(value, key=lambda key: (key not in ("role", "type", "name"), key))
    return {key: _in_order(value[key]) for key in keys}
