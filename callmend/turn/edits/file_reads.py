"""What a past call showed the model of a file, without the wrapping and line numbers that agents add."""

import json
import posixpath
import re
from collections.abc import Iterator

from callmend.adapters.wire.jsontext import Json, objects
from callmend.parsers import PastCall

PATH_KEY = re.compile(r"(?:path|file|file_?name)s?$", re.IGNORECASE)

_READ_VERB = re.compile(r"(?<![a-z])(?:read|view|open|cat)", re.IGNORECASE)
_READ_COMMAND = re.compile(r"""(?:cat|nl|head|tail|sed -n) (?:[^|;&<>]* )?['"]?([^\s|;&<>'"]+)['"]?""")
_CONTENT_KEY = re.compile(r"(?:content|contents|text|patch|diff)$", re.IGNORECASE)
_UNCHANGED = re.compile(r"(?:unchanged|not changed) since (?:the |your )?last read", re.IGNORECASE)
_NUMBERED = re.compile(r" *(\d{1,9})( ?\||:|\t|→)(.*)", re.DOTALL)
_WRAPPER_KEYS = ("content", "result", "output", "text")
_HEADER_LINES = 8
_HEADER_CHARACTERS = 300


def same_file(one: str, other: str) -> bool:
    """Say whether two paths name one file. Models switch between relative and absolute paths."""
    short, long = sorted((posixpath.normpath(path.replace("\\", "/")) for path in (one, other)), key=len)
    return short == long or (long.endswith(f"/{short}") and bool(re.match(r"/|\w:/", long)))


def text_after(exchange: PastCall, path: str, known: str) -> str:
    """Return the file as last seen, after a call that is not an edit. It is empty if the text is unknown."""
    strings = list(_strings(exchange.arguments))
    paths = [value for key, value in strings if PATH_KEY.search(key)]
    others = [(key, value) for key, value in strings if value and not PATH_KEY.search(key)]
    if any(same_file(path, named) for named in paths):
        if any(_CONTENT_KEY.search(key) for key, _ in others):
            return ""  # it was written over
        reads = not others or _READ_VERB.search(exchange.name) or any(_READ_VERB.fullmatch(v) for _, v in others)
    else:
        commands = (_READ_COMMAND.fullmatch(value) for _, value in others if len(value) < _HEADER_CHARACTERS)
        reads = any(command and same_file(path, command[1]) for command in commands)
    if not reads or _UNCHANGED.search(exchange.result[:_HEADER_CHARACTERS]):
        return known
    report = leading_json(exchange.result)
    if len(objects(report)) == len(paths) > 0:  # an entry for each file that was asked for
        report = next((entry for entry, named in zip(objects(report), paths, strict=True) if same_file(path, named)), 0)
    wrapped = (entry.get(key) for entry in objects([report]) for key in _WRAPPER_KEYS)
    return _without_line_numbers(next((text for text in wrapped if isinstance(text, str)), exchange.result))


def leading_json(result: str) -> Json:
    """Return the value that a result opens with, if any. Agents add their advice after it."""
    try:
        return json.JSONDecoder().raw_decode(result.lstrip())[0]
    except (ValueError, RecursionError):
        return None


def _strings(value: Json, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)


def _without_line_numbers(text: str) -> str:
    lines = text.split("\n")
    head = enumerate(map(_NUMBERED.fullmatch, lines[:_HEADER_LINES]))
    start, first = next(((at, match) for at, match in head if match), (0, None))
    if first is None:
        return text
    listed: list[str] = []
    for number, match in enumerate(map(_NUMBERED.fullmatch, lines[start:]), int(first[1])):
        if match is None or (int(match[1]), match[2]) != (number, first[2]):
            break
        listed.append(match[3])
    # Files are indented by tabs or an even number of spaces, so an odd one belongs to the separator.
    spaces = min((len(line) - len(line.lstrip(" ")) for line in listed if line.strip()), default=0)
    padding = spaces % 2 if first[2] not in "\t→" else 0
    return "\n".join([*lines[:start], *(line[padding:] for line in listed), *lines[start + len(listed) :]])
