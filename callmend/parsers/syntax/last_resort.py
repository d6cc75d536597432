"""Objects that the tolerant reader gives up on go to json-repair, whose answer is checked against the text."""

import json
import re

from ..results import Json
from .reading import Source, Unreadable
from .strict import json_at
from .values import Values

_MAX_SIZE = 4000
_LAST_BRACE = re.compile(r"\}(?=\s{0,40}(?:\Z|</|<[|｜]|```))")
_ESCAPED = re.compile(r'\{\s*\\"')
_PUNCTUATION = re.compile(r"""[\s{}\[\]:,"']""")


def read_object(source: Source, at: int, own_brackets: int = 1) -> tuple[dict[str, Json], int, list[str]]:
    """Read the object that opens at `at`. Return it with the position after it and the repairs that it needed."""
    if found := json_at(source.text, at):
        return *found, []
    values = Values(source, at, own_brackets=own_brackets)
    try:
        return values.value(), values.at, ["not-json", *values.repairs]
    except Unreadable as error:
        if error.cut or source.cut or not source.may_run or not source.repairs_left:
            raise
        last = source.search(_LAST_BRACE, error.at)
        if not last or last.end() - at > _MAX_SIZE:
            raise
        source.repairs_left -= 1
        text = source.text[at : last.end()]
        is_escaped = _ESCAPED.match(text)
        mended = _unescaped(text) if is_escaped else _repaired(text)
        if not isinstance(mended, dict):
            raise
        return mended, last.end(), ["stringified" if is_escaped else "json-repair"]


def _unescaped(text: str) -> Json:
    """Read an object that is written as if it stood inside a JSON string."""
    try:
        return json.loads(json.loads(f'"{text}"', strict=False), strict=False)
    except (ValueError, RecursionError):
        return None


def _repaired(text: str) -> Json:
    """Ask json-repair. It may invent, so its result counts only if it changed just punctuation outside the strings."""
    import json_repair

    try:
        found = json_repair.loads(text, skip_json_loads=True, stream_stable=True)
        same = _PUNCTUATION.sub("", json.dumps(found, ensure_ascii=False)) == _PUNCTUATION.sub("", text)
        has_new_list = json.dumps(found).count("[") > text.count("[")  # it would read `{"city"}` as `["city"]`
        return found if same and not has_new_list and _quoted_in(text, found) else None
    except Exception:  # it has no error type of its own
        return None


def _quoted_in(text: str, value: Json) -> bool:
    """Say whether every string of the value stands in the text, between quotes of its own."""
    if isinstance(value, dict):
        return all(key.isidentifier() and _quoted_in(text, item) for key, item in value.items())
    if isinstance(value, list):
        return all(_quoted_in(text, item) for item in value)
    if not isinstance(value, str):
        return True
    alone = rf"""(?<!["']){re.escape(json.dumps(value, ensure_ascii=False))}(?!["'])"""
    return '"' not in value and re.search(alone, text) is not None
