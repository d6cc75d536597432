"""Files as people save them: compressed or not, with any byte-order mark and any line ending."""

import codecs
import gzip
import io
import json
import os
import secrets
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

STANDARD_INPUT = Path("-")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class UserError(Exception):
    """A mistake in the user's input. Its message names the cause and the fix, and is shown without a traceback."""


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[IO[str]]:
    """Open a file, or standard input for `-`. Faults in opening or reading it become a `UserError`."""
    try:
        with ExitStack() as stack:
            raw = cast(
                io.BufferedReader, sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            )
            if raw.peek(2).startswith(b"\x1f\x8b"):
                raw = cast(io.BufferedReader, stack.enter_context(gzip.open(raw)))
            yield io.TextIOWrapper(raw, encoding_of(raw.peek(4)), newline=newline)
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is a damaged gzip file ({error}). Copy or compress it again.") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def encoding_of(head: bytes) -> str:
    """Name the encoding of a file that starts with these bytes. Without a byte-order mark it is UTF-8."""
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8-sig")


def read_text(path: Path, newline: str | None = None) -> str:
    with open_text(path, newline) as file:
        return file.read()


def write_text(path: Path, *texts: str, newline: str | None = None, keeps_mode: bool = False) -> None:
    """Write a file that only its owner can read, or with `keeps_mode`, one with the mode of the file that it replaces.

    It is replaced in one step, so a full disk or a Ctrl-C loses nothing of the old one. A pipe is only written to.
    """
    real = path.resolve()
    is_special = path.exists() and not path.is_file()
    new = path if is_special else real.with_name(f".callmend-{secrets.token_hex(8)}")
    try:
        with open(new, "w", encoding="utf-8", errors="backslashreplace", newline=newline, opener=private) as file:
            file.writelines(texts)
        if not is_special:
            if keeps_mode and real.exists():
                new.chmod(real.stat().st_mode)
            new.replace(real)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if not is_special and new.exists():
            new.unlink()


def private(path: str, flags: int) -> int:
    """Open a file, new or old, and leave it readable by its owner alone. This is an `opener` for `open`."""
    descriptor = os.open(path, flags, 0o600)
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode) and mode & 0o077:
        Path(path).chmod(0o600)
    return descriptor


def read_tools(path: Path) -> list[dict[str, Any]]:
    """Read a tool list, a captured request or an MCP `tools/list` result, as Chat Completions tools."""
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error
    for key in ("request", "result", "tools"):
        if isinstance(found, dict):
            found = found.get(key, found)
    tools = list(tools_in(found if isinstance(found, list) else [found]))
    if not tools:
        raise UserError(f"{path} holds no tools. Give a tool list, a captured request or an MCP tools/list result.")
    return tools


def tools_in(entries: list[Any]) -> Iterator[dict[str, Any]]:
    for entry in entries:
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            continue
        if isinstance(tool.get("tools"), list):
            yield from tools_in(tool["tools"])
            continue
        schema = tool.get("parameters") or tool.get("inputSchema") or tool.get("input_schema") or {}
        function = {"name": tool["name"], "description": tool.get("description", ""), "parameters": schema}
        yield {"type": "function", "function": function}
