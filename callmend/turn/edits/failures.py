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
    r"(?<!file )not (?:be )?found|(?:not|n't|unable to|failed to) (?:find|match|appear|occur|contain)"
    r"|\b(?:no|0|zero) (?:exact )?(?:match|occurrence)|spurious backslash",
    re.IGNORECASE,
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


def repeated_edits(call: Call, tools: Json, messages: Json) -> Iterator[tuple[Edit, str, set[str]]]:
    """Each such edit, the file as last seen, and the spellings of its old text that failed."""
    if not (edits := list(_edits(call.arguments))):
        return
    tool = next((tool for tool in objects(tools) if name_of(tool) == call.name), None)
    # A tool that declares no parameters, as in a replay without schemas, is judged by its arguments.
    declared = set(_parameter_names(dig(tool, "function", "parameters")))
    edits = [edit for edit in edits if tool and (not declared or {edit.old_key, edit.new_key} <= declared)]
    past = Conversation(messages).answered_calls
    files = {path: _recall(path, past) for path in {edit.path for edit in edits}}
    for edit in edits:
        text, missed = files[edit.path]
        if failed := missed.get(outline(edit.texts[0])):
            yield edit, text, failed


def _parameter_names(schema: Json) -> Iterator[str]:
    """At any depth, so that a list of edits counts however its items are declared."""
    if isinstance(properties := dig(schema, "properties"), dict):
        yield from properties
    for part in schema.values() if isinstance(schema, dict) else objects(schema):
        yield from _parameter_names(part)


def _edits(fields: dict[str, Json], path: str = "") -> Iterator[Edit]:
    keys = [key for key, value in fields.items() if isinstance(value, str)]
    path = next((fields[key] for key in keys if PATH_KEY.search(key)), path)
    old_keys, new_keys = list(filter(_OLD_KEY.fullmatch, keys)), list(filter(_NEW_KEY.fullmatch, keys))
    if path and len(old_keys) == len(new_keys) == 1:
        yield Edit(path, fields, old_keys[0], new_keys[0])
    for value in fields.values():
        for item in objects(value):
            yield from _edits(item, path)


def _recall(path: str, past: list[PastCall]) -> tuple[str, dict[str, set[str]]]:
    """The file as last read, with the edits made since, and by outline the old texts that were not found in it."""
    text = ""
    missed: dict[str, set[str]] = {}
    for exchange in past:
        edits = [edit.texts for edit in _edits(exchange.arguments) if same_file(path, edit.path)]
        if not edits:
            text = text_after(exchange, path, text)
            continue
        verdict = _verdict(exchange.result)
        for old, new in edits:
            if _TEXT_NOT_FOUND.search(verdict):
                missed.setdefault(outline(old), set()).add(old)
                continue
            missed.pop(outline(old), None)  # or a repeat would make the same change twice
            if not looks_failed(verdict):
                text = text.replace(old, new) if text.count(old) == 1 else ""
    return text, missed


def _verdict(result: str) -> str:
    """The opening of an edit's result. The rest may quote the file, which can say anything."""
    report = leading_json(result)
    if isinstance(report, dict):
        said = report.get("error") or next((report[key] for key in _VERDICT_KEYS if report.get(key)), "")
        result = f"Error: {said}" if report.get("error") or report.get("success") is False else str(said)
    return next(_LINE.finditer(result.strip()))[0]
