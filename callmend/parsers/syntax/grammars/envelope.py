"""The `envelope` grammar: name and arguments in one object, `{"name": "get_weather", "arguments": {...}}`."""

import re
from dataclasses import replace

from ...results import Json
from ..last_resort import read_object
from ..reading import NotACall, Source, Unreadable, Written
from ..tools import OfferedTools, fold
from ..values import decoded
from . import tagged

HEAD = (
    r"""\{[\s\xa0]*\\?["'“]?(?P<key>[\w.\\-]++)["'”]?\s*(?:[:：]|=>?)[\s\xa0]*"""  # {"name":
    r"""(?:\\?["'“](?P<value>[^"'”\n]*+)|(?P<word>[A-Za-z_][\w.-]*+))?"""  # "get_weather
)

# Keys are compared without case or separators. Where an object has several of a kind, the first listed counts.
_NAME_KEYS = (
    *("toolname", "functionname", "funcname", "tool", "function", "func", "recipientname", "name", "action"),
    *("call", "toolcall", "functioncall", "command", "method"),
)
ARGUMENT_KEYS = (
    *("arguments", "parameters", "args", "params", "input", "actioninput", "toolinput", "kwargs", "inputs"),
    *("toolargs", "toolarguments", "functionargs", "functionarguments", "argument", "parameter"),
)
_HOLDER_KEYS = (
    *("toolcalls", "toolcall", "functioncall", "functioncalls", "function", "tooluse", "tooluses", "tool"),
    *("action", "call", "calls"),
)
_LIST_KEYS = ("tools", "functions", "actions", "commands", "command")  # these may also list tools by name alone
_LABEL_KEYS = ("id", "toolcallid", "callid", "type", "index")
_REMARK_KEYS = ("thought", "thoughts", "reasoning", "reason", "explanation", "plan", "role", "content")
_RECORD_KEYS = ("result", "output", "status", "error", "timestamp")  # a log of a call that has run
_NO_CALL = ("nofunction", "directlyanswer", "finalanswer", "none", "")
_CONTINUES_IN_TAGS = re.compile(r'"?[,>}]?\s*(?:"arguments":\s*\{?\s*)?(?=<parameter[= ])')
_LATE_ARGUMENTS = re.compile(r'\s*(?:,\s*"(?:arguments|parameters)":\s*)?(?=\{)')  # the envelope closed too soon


def may_call(head: re.Match[str], tools: OfferedTools, opens: bool) -> bool:
    """Whether an object that starts so can be a call. Other JSON streams on without being held."""
    key = fold(head["key"])
    value = head["word"] or head["value"]
    if key in _NAME_KEYS and value is not None:
        return opens or tools.find(value) is not None
    if key == "type":
        return _is_call_type(value)
    if key in _LABEL_KEYS or key in _REMARK_KEYS:
        return opens or (value or "").startswith("call") or key.endswith("callid")
    if opens and tools.has_parameter(head["key"]):  # the name may come last
        return True
    return key in ARGUMENT_KEYS + _HOLDER_KEYS + _LIST_KEYS or tools.find(head["key"]) is not None


def read(source: Source, head: re.Match[str], marked: bool = False) -> list[Written]:
    found, end, repairs = read_object(source, head.start(), own_brackets=2)
    if len(found) == 1 and "name" in found and (late := _LATE_ARGUMENTS.match(source.text, end)):
        arguments, after, mended = read_object(source, late.end())
        if not unwrap(arguments, source.tools, after):
            found["arguments"] = arguments
            end = after
            repairs += [*mended, "closers"]
    calls = unwrap(found, source.tools, end)
    if marked and not calls:
        calls = _failed_call(found, end)
    if not calls:
        raise NotACall(end)
    for call in calls:
        call.repairs = [*repairs, *call.repairs]
    return calls


def read_marked(source: Source, head: re.Match[str]) -> list[Written]:
    """Read an object that follows a marker. After the name, the model may go on in tags."""
    if fold(head["key"]) in _NAME_KEYS and (turn := _CONTINUES_IN_TAGS.match(source.text, head.end())):
        return [tagged.read_body(source, head["value"] or head["word"] or "", turn.end())]
    return read(source, head, marked=True)


def _failed_call(found: dict[str, Json], end: int) -> list[Written]:
    """Take any object after a marker for a call, unless it is a definition, a record or a "no call"."""
    name = found.get("name", found.get("tool_name"))
    if not found.keys().isdisjoint(("description", "function", *_RECORD_KEYS)) or _is_schema(found.get("parameters")):
        return []
    if not isinstance(name, str):
        raise Unreadable('it must have the form {"name": ..., "arguments": {...}}', end)
    if fold(name) in _NO_CALL:
        return []
    return [Written(name, {key: value for key, value in found.items() if key != "name"}, end)]


def unwrap(found: Json, tools: OfferedTools, end: int, depth: int = 0) -> list[Written]:
    """Return the calls that an object stands for. Arguments are never unwrapped, though they may look like a call."""
    if not isinstance(found, dict) or depth > 2:
        return []
    keys = {fold(key): key for key in found}
    names = [keys[key] for key in _NAME_KEYS if key in keys and isinstance(found[keys[key]], str)]
    if names:
        name_key = next((key for key in names if tools.find(found[key])), names[0])
        return _named(found, name_key, keys, tools, end)
    if len(found) == 1:
        [(name, arguments)] = found.items()
        if isinstance(arguments, dict) and tools.find(name) and not _is_schema(arguments):
            return [Written(name, arguments, end)]
    holder = next((key for key in _HOLDER_KEYS + _LIST_KEYS if key in keys), None)
    held = decoded(found[keys[holder]]) if holder else None
    items = held if isinstance(held, list) else [held]
    calls = [call for item in items for call in unwrap(item, tools, end, depth + 1)]
    return [call for call in calls if holder in _HOLDER_KEYS or (call.enveloped and call.arguments)]


def inside(written: Written, tools: OfferedTools) -> Written | None:
    """Return the real call, where the model put it in the arguments of a call named `tool_call` or similar."""
    if fold(written.name.partition("<")[0]) not in (*_HOLDER_KEYS, "functions", "assistant", ""):
        return None
    calls = unwrap(written.arguments, tools, written.end)
    return replace(calls[0], repairs=[*written.repairs, "wrapper"]) if len(calls) == 1 else None


def _named(found: dict[str, Json], name_key: str, keys: dict[str, str], tools: OfferedTools, end: int) -> list[Written]:
    """Return the call of an object that has a name. Its arguments may stand under a key, or beside the name."""
    name = str(found[name_key])
    known = tools.find(name)
    if not known and fold(name) in _NO_CALL:
        return []
    parameters = tools.parameters(name)
    beside = {key: value for key, value in found.items() if key != name_key and key in parameters}
    arguments_key = next((keys[key] for key in ARGUMENT_KEYS if key in keys), None)
    if arguments_key is None or (arguments_key in beside and not isinstance(found[arguments_key], dict)):
        rest = [key for key, value in found.items() if key != name_key and not is_label(key, value)]
        if known and "properties" not in tools.schemas[known]:
            beside = {key: found[key] for key in rest if key != "description"}
        return [Written(name, beside, end)] if known and all(key in beside for key in rest) else []
    arguments = found[arguments_key]
    if any(key in found and key not in parameters for key in _RECORD_KEYS):
        return []
    is_described = "description" in found and "description" not in beside
    if _is_schema(arguments) or (is_described and not arguments):
        return []
    if isinstance(arguments, dict):
        strays = {key: value for key, value in beside.items() if key != arguments_key and fold(key) not in _LABEL_KEYS}
        strays = {key: value for key, value in strays.items() if key not in arguments and key not in _REMARK_KEYS}
        return [Written(name, arguments | strays, end, repairs=["stray-argument"] if strays else [], enveloped=True)]
    if not isinstance(arguments, list):
        arguments = [] if arguments in (None, "") else [arguments]
    return [Written(name, {}, end, positional=arguments, enveloped=True)]


def is_label(key: str, value: Json) -> bool:
    """Whether a key only labels or explains a call. A `type` counts only if it says "function" or "tool"."""
    return _is_call_type(value) if key == "type" else fold(key) in _LABEL_KEYS + _REMARK_KEYS


def _is_call_type(value: Json) -> bool:
    return isinstance(value, str) and fold(value).startswith(("function", "tool"))


def _is_schema(arguments: Json) -> bool:
    """Whether the model has repeated a tool's definition in place of its arguments."""
    if not isinstance(arguments, dict):
        return False
    inner = arguments.get("parameters", arguments) if "description" in arguments else arguments
    return isinstance(inner, dict) and inner.get("type") in ("object", "dict") and "properties" in inner
