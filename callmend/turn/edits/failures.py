"""The edits in a call whose old text has already failed to match in this conversation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.adapters.wire.messages import looks_failed, name_of
from callmend.parsers import Call, Conversation, PastCall
from callmend.turn.edits.file_reads import PATH_KEY, leading_json, same_file, text_after
from callmend.turn.edits.matching import outline

_NOUN = r"[_-]?(?:str|string|text|content|code|snippet)?"
_OLD_KEY = re.compile(rf"(?:old|original|search|find){_NOUN}", re.IGNORECASE)
_NEW_KEY = re.compile(rf"(?:new|updated|replace|replacement|replace_?with){_NOUN}", re.IGNORECASE)
_TEXT_NOT_FOUND = re.compile(
    r"""
      (?<!file\ )not\ (?:be\ )?found                                            # String to replace not found
    | (?:not|n't|unable\ to|failed\ to)\ (?:find|match|appear|occur|contain)    # old_str did not appear
    | \b(?:no|0|zero)\ (?:exact\ )?(?:match|occurrence)                         # found 0 occurrences
    | spurious\ backslash
    """,
    re.IGNORECASE | re.VERBOSE,
)
_VERDICT_KEYS = ("message", "result", "output")
_LINE = re.compile(r"(?:(?:<\w+>|error:?)\s*)*.*", re.IGNORECASE)  # a lone tag or "Error:" joins the line below it


@dataclass(frozen=True)
class Edit:
    """One replacement. `fields` is the part of the call's arguments that holds it."""

    path: str
    fields: dict[str, Json]
    old_key: str
    new_key: str

    @property
    def texts(self) -> tuple[str, str]:
        return self.fields[self.old_key], self.fields[self.new_key]


class FileHistory:
    """One file as the conversation has shown it, up to the last call that was `read`.

    `text` is the file as last seen, with the edits made since.
    `missed` has, by their outline, the old texts that were not found in it.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.text = ""
        self.missed: dict[str, set[str]] = {}

    def read(self, call: PastCall) -> None:
        """Take account of the next call and its result."""
        edits = self.edits_in(call)
        if not edits:
            self.text = text_after(call, self.path, self.text)
            return
        verdict = _verdict(call.result)
        for edit in edits:
            old, new = edit.texts
            if _TEXT_NOT_FOUND.search(verdict):
                self.missed.setdefault(outline(old), set()).add(old)
                continue
            self.missed.pop(outline(old), None)  # or a repeat would make the same change twice
            if not looks_failed(verdict):
                self.text = self.text.replace(old, new) if self.text.count(old) == 1 else ""

    def edits_in(self, call: PastCall) -> list[Edit]:
        return [edit for edit in edits_in(call.arguments) if same_file(self.path, edit.path)]


def repeated_edits(call: Call, tools: Json, conversation: Conversation) -> Iterator[tuple[Edit, str, set[str]]]:
    """Yield each edit whose old text has failed, with the file as last seen and the spellings that failed."""
    edits = list(edits_in(call.arguments))
    if not edits or call.name not in edit_tools(tools):
        return
    files = {edit.path: FileHistory(edit.path) for edit in edits}
    for past in conversation.answered_calls:
        for file in files.values():
            file.read(past)
    for edit in edits:
        file = files[edit.path]
        if failed := file.missed.get(outline(edit.texts[0])):
            yield edit, file.text, failed


def edit_tools(tools: Json) -> set[str]:
    """Name the tools that take an old text and a new one. One that declares no parameters might."""
    names = set()
    for tool in objects(tools):
        declared = list(_parameter_names(dig(tool, "function", "parameters")))
        if not declared or (any(map(_OLD_KEY.fullmatch, declared)) and any(map(_NEW_KEY.fullmatch, declared))):
            names.add(name_of(tool))
    return names


def found_no_text(result: str) -> bool:
    """Say whether the result of an edit reports that its old text is not in the file."""
    return _TEXT_NOT_FOUND.search(_verdict(result)) is not None


def _parameter_names(schema: Json) -> Iterator[str]:
    """Yield the names of a schema's properties at any depth, so that a list of edits counts too."""
    if isinstance(properties := dig(schema, "properties"), dict):
        yield from properties
    for part in schema.values() if isinstance(schema, dict) else objects(schema):
        if isinstance(part, dict | list):
            yield from _parameter_names(part)


def edits_in(fields: dict[str, Json], path: str = "") -> Iterator[Edit]:
    keys = [key for key, value in fields.items() if isinstance(value, str)]
    path = next((fields[key] for key in keys if PATH_KEY.search(key)), path)
    old_keys = list(filter(_OLD_KEY.fullmatch, keys))
    new_keys = list(filter(_NEW_KEY.fullmatch, keys))
    if path and len(old_keys) == len(new_keys) == 1:
        yield Edit(path, fields, old_keys[0], new_keys[0])
    for value in fields.values():
        for item in objects(value):
            yield from edits_in(item, path)


def _verdict(result: str) -> str:
    """Return the opening of an edit's result. The rest may quote the file, which can say anything."""
    report = leading_json(result) if result.lstrip().startswith("{") else None
    if isinstance(report, dict):
        said = report.get("error") or next((report[key] for key in _VERDICT_KEYS if report.get(key)), "")
        result = f"Error: {said}" if report.get("error") or report.get("success") is False else str(said)
    return next(_LINE.finditer(result.strip()))[0]
