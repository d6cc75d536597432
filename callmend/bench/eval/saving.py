"""Writing a model's mode into the user's settings file, with every other line left as it is."""

import glob
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from callmend.files import UserError, read_text, write_text
from callmend.settings import matches

_ABOVE_A_TABLE = re.compile(r"(?:^[ \t]*#.*\n)*^[ \t]*\[", re.MULTILINE)  # and above the comment that belongs to it


def save_mode(path: Path, model: str, mode: str) -> None:
    """Set `tools` for one model. An edit is written only if the file then reads as it should."""
    saved = read_text(path, newline="") if path.exists() else ""
    text = saved.replace("\r\n", "\n")
    try:
        before = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
    tables = before.get("models", {})
    name = glob.escape(model)
    # Only the first table that matches counts, so a new one must come before that, and take over its keys.
    current = _table_for(model, tables)
    if current and matches(current, glob.escape(name)):
        name = current
    table = tables.get(current, {}) | {"tools": mode}
    wanted = before | {"models": tables | {name: table}}
    for edited in _edits(text, name, table):
        with suppress(tomllib.TOMLDecodeError):
            after = tomllib.loads(edited)
            if after == wanted and _table_for(model, after["models"]) == name:
                return write_text(path, edited, newline="\r\n" if "\r\n" in saved else "\n", keeps_mode=True)
    raise UserError(f"Cannot change {path} as it is laid out. Make this its first model:\n\n{_written(name, table)}")


def _table_for(model: str, tables: dict[str, Any]) -> str | None:
    return next((name for name in tables if matches(model, name)), None)


def _edits(text: str, name: str, table: dict[str, Any]) -> Iterator[str]:
    """Yield the edits to try: the table changed in place, added at the end, or added above each other table."""
    with suppress(KeyError, TOMLKitError):
        document: Any = tomlkit.parse(text)
        if name in document["models"]:
            document["models"][name]["tools"] = table["tools"]
            yield tomlkit.dumps(document)
    yield (text.rstrip("\n") + "\n\n").lstrip("\n") + _written(name, table)
    for found in reversed(list(_ABOVE_A_TABLE.finditer(text))):
        yield f"{text[: found.start()]}{_written(name, table)}\n{text[found.start() :]}"


def _written(name: str, table: dict[str, Any]) -> str:
    return tomlkit.dumps({"models": {name: table}})
