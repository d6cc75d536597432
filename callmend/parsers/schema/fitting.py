"""Fit a written call to its tool: match the name, and let types follow the schema where nothing is lost."""

import json
import math
import re
import string
from collections.abc import Callable

from ..results import Json, Reason
from ..syntax.grammars import envelope
from ..syntax.numbers import Decimal, arithmetic
from ..syntax.reading import Written
from ..syntax.tools import OfferedTools
from ..syntax.values import MAX_DEPTH, Bare, Code, Raw, decoded, is_debris
from . import conversions, keys, schemas
from .outlines import outline_at, what_fits
from .schemas import Choices

_TYPE_NAMES = ("str", "string", "int", "integer", "float", "number", "bool", "boolean", "list", "dict", "any", "value")
_KEY_IN_TEXT = re.compile(r""",\s{0,40}["']?(\w+)["']?\s?[:=]\s?["'\d\[tf]""")
_PLACEHOLDER = re.compile(r"[<$*]|\.\.\.\Z")  # <city>, $city, *args or ...
_QUOTE_REPAIRS = frozenset(("inner-quotes", "closing-quote"))
_MOST_WRAPPERS = 4


class Misfit(Exception):
    """A call does not fit. `detail` goes to the model as the call's result, so it says what would fit.

    `arguments` are what the agent gets if the model does no better, or None if a value is unreadable or has no key.
    """

    def __init__(self, reason: Reason, detail: str, arguments: dict[str, Json] | None = None) -> None:
        self.reason = reason
        self.detail = detail
        self.arguments = arguments


def fit(
    written: Written, tools: OfferedTools, is_certain: bool, trusts: Callable[[str], bool] | None = None
) -> tuple[str, dict[str, Json], list[str]]:
    """Return the tool, the arguments and the repairs, or raise `Misfit`.

    `is_certain` says that the syntax can only be a call. Other text may be code, so it must fit more closely.
    `trusts` limits which unquoted words are strings.
    """
    tool = tools.find(written.name)
    if tool is None and is_certain and (inner := envelope.inside(written, tools)):
        written = inner
        tool = tools.find(inner.name)
    if tool is None:
        detail = f"There is no tool named {written.name!r}. {what_fits(written.name, tools)}"
        raise Misfit(Reason.UNKNOWN_TOOL, detail, None if written.positional else written.arguments)

    schema = tools.schemas[tool]
    repairs = list(written.repairs)
    if tool != written.name:
        repairs.append("name")
    is_as_written = not written.positional and _QUOTE_REPAIRS.isdisjoint(repairs)
    if is_as_written and schemas.is_plainly_valid(written.arguments, schema):
        return tool, written.arguments, list(dict.fromkeys(repairs))

    is_certain = is_certain and not written.unquoted
    fitter = _Fitter(schema, is_certain, trusts)
    try:
        arguments = fitter.arguments(written, lambda name: len(name) < 200 and tools.find(name) == tool)
    except Misfit as misfit:
        raise Misfit(misfit.reason, f"{misfit.detail} {what_fits(tool, tools)}") from None
    as_written = None if written.positional or not _QUOTE_REPAIRS.isdisjoint(repairs) else arguments
    if violation := schemas.violation(arguments, schema):
        outline = outline_at(violation.path, schema) if violation.path else ""
        advice = f"That argument takes {outline}." if outline else what_fits(tool, tools)
        raise Misfit(Reason.SCHEMA, f"{_does_not_fit(tool, violation.problem)} {advice}", as_written)
    if problem := _misread(written, arguments, schema, is_certain):
        raise Misfit(Reason.SCHEMA, f"{_does_not_fit(tool, problem)} {what_fits(tool, tools)}", as_written)
    return tool, arguments, list(dict.fromkeys(filter(None, repairs + fitter.repairs)))


def fit_argument(schema: dict[str, Json], key: str, value: Json) -> dict[str, Json]:
    """Fit one argument of an engine's call as `fit` would, for a call that is streamed before it is whole.

    `schema` is the tool's. The result is `{key: value}` with both fitted, or `{}` for a null that is dropped.
    An argument that cannot be fitted comes back as it is.
    """
    given = {key: value}
    alone: dict[str, Json] = schema | {"required": []}
    misspells_a_required_key = keys.respelled(given, schema).get(key) in schemas.required(schema)
    if not misspells_a_required_key and not schemas.violation(given, alone):
        return given
    try:
        fitted = _Fitter(schema, is_certain=True, trusts=None).object(given, schema, 0)
    except Misfit:
        return given
    return given if schemas.violation(fitted, alone) else fitted


def _letters(word: str) -> str:
    return word.strip(string.punctuation + " ").lower()


def _does_not_fit(tool: str, problem: str) -> str:
    return f"The call to {tool} does not fit its schema: {problem}."


def _misread(written: Written, arguments: dict[str, Json], schema: dict[str, Json], is_certain: bool) -> str:
    """Say what shows that valid arguments were misread, or return "".

    That is an unknown key where the reading is in doubt, or a string that swallowed the next argument.
    """
    declared = schemas.properties(schema)
    has_mended_quotes = not _QUOTE_REPAIRS.isdisjoint(written.repairs)
    none_known = declared and declared.keys().isdisjoint(arguments)  # it would run as if it had no arguments
    if (has_mended_quotes or none_known or not is_certain) and "properties" in schema:
        extra = [key for key in arguments if key not in declared]
        if extra and not schema.get("additionalProperties"):
            return f"there is no argument {extra[0]!r}"
    if not has_mended_quotes:
        return ""
    for text in (value for value in arguments.values() if isinstance(value, str)):
        for key in _KEY_IN_TEXT.findall(text):
            if key in declared and key not in arguments:
                return f"the quotes before {key!r} do not pair up"
    return ""


class _Fitter:
    """Fits the arguments of one call, and collects the names of the repairs."""

    def __init__(self, root: dict[str, Json], is_certain: bool, trusts: Callable[[str], bool] | None) -> None:
        self.root = root
        self.is_certain = is_certain
        self.trusts = trusts
        self.repairs: list[str] = []
        self._may_change_lists = is_certain

    def arguments(self, written: Written, is_own_name: Callable[[str], bool]) -> dict[str, Json]:
        """Name each value, take off any wrappers, and give each value its type."""
        given = self.placed(written)
        has_raw_text = Raw in map(type, given.values())
        if has_raw_text and (bare := conversions.without_cdata(given, self.root)):
            given = bare
            self.repairs.append("wrapper")
        has_unknown_key = not given.keys() <= schemas.properties(self.root).keys()
        if has_unknown_key or dict in map(type, given.values()):
            given = self.unwrapped(given, is_own_name)
        # The bare values of `f("a")` may be code about another `f`, so they are not made into lists.
        self._may_change_lists = self.is_certain or not written.positional
        return self.object(given, self.root, 0)

    def placed(self, written: Written) -> dict[str, Json]:
        """Return the arguments, with a name for each positional value."""
        values = written.positional
        if not values:
            return written.arguments
        is_lone_value = len(values) == 1 and not written.arguments
        needed = schemas.required(self.root)
        names = needed if is_lone_value and len(needed) == 1 else list(schemas.properties(self.root))
        if is_lone_value and (whole := self._as_all_arguments(written, names)) is not None:
            return whole
        if len(values) > len(names) or any(key in written.arguments for key in names[: len(values)]):
            problem = "it has values that match no argument, so name each one"
            raise Misfit(Reason.SCHEMA, _does_not_fit(written.name, problem))
        self.repairs.append("positional")
        return dict(zip(names, values, strict=False)) | written.arguments

    def _as_all_arguments(self, written: Written, names: list[str]) -> dict[str, Json] | None:
        """Return a lone value that is the object of all arguments, or None if it is the value of `names[0]`."""
        declared = schemas.properties(self.root)
        whole = decoded(written.positional[0])
        match whole:
            case [dict() as only] if written.enveloped and only.keys() <= declared.keys():
                whole = only
        takes_object = bool(names) and "object" in schemas.choices(declared.get(names[0]), self.root)
        if isinstance(whole, dict) and (whole.keys() <= declared.keys() or not takes_object):
            self.repairs.append("one-object" if whole is written.positional[0] else "stringified")
            return whole
        brackets = ("{", "[") if written.enveloped else ('{"',)
        starts_of_arguments = (*brackets, *(f"{key}=" for key in declared))
        if isinstance(whole, str) and whole.lstrip(' \n"').startswith(starts_of_arguments):
            raise Misfit(Reason.MALFORMED, f"The arguments of {written.name} are not valid JSON.")
        return None

    def unwrapped(self, given: dict[str, Json], is_own_name: Callable[[str], bool]) -> dict[str, Json]:
        """Take off wrappers such as `{"arguments": {...}}`."""
        takes_any_key = "properties" not in self.root or self.root.get("additionalProperties")
        for _ in range(_MOST_WRAPPERS):
            if takes_any_key and not schemas.violation(given, self.root):
                break
            if (inner := keys.unwrapped(given, self.root, is_own_name)) is None:
                break
            given = inner
            self.repairs.append("wrapper")
        return given

    def object(self, given: dict[str, Json], schema: dict[str, Json], depth: int) -> dict[str, Json]:
        """Fit the keys and the values of an object."""
        declared = schemas.properties(schema)
        meant = keys.respelled(given, schema) if declared and given.keys() - declared.keys() else {}
        if meant:
            self.repairs.append("key")
        fitted: dict[str, Json] = {}
        for written, value in given.items():
            key = meant.get(written, written)
            if schemas.is_plainly_valid(value, declared.get(key)):
                fitted[key] = value
                continue
            choices = schemas.choices(declared.get(key, schema.get("additionalProperties")), self.root)
            is_word = isinstance(value, Bare) and value not in schemas.members(choices)
            if is_word and _letters(value) in (_letters(key), *_TYPE_NAMES):
                raise Misfit(Reason.PLACEHOLDER, f"{value!r} stands for a value; it is not one.")
            if isinstance(value, dict | list) and conversions.is_json_text(key, choices, given):
                self.repairs.append("json-as-string")
                value = json.dumps(self._value(value, {}, depth + 1), ensure_ascii=False, indent=2)
            value = self._value(value, choices, depth + 1, key)
            is_unwanted_null = value is None and choices and "null" not in choices
            if is_unwanted_null and key not in schemas.required(schema):
                self.repairs.append("null-dropped")
            else:
                fitted[key] = value
        return fitted

    def _value(self, value: Json, choices: Choices, depth: int, key: str = "") -> Json:
        if depth > MAX_DEPTH:
            raise Misfit(Reason.MALFORMED, "The arguments are nested too deeply.")
        if isinstance(value, Code) or (isinstance(value, float) and not math.isfinite(value)):
            raise Misfit(Reason.PLACEHOLDER, f"{value!s:.60} is code, not a value.")
        if isinstance(value, Raw):
            value = conversions.from_raw(value, choices, self.root)
        elif isinstance(value, Bare):
            value = self._from_word(value, choices)
        kind = schemas.type_of(value)
        is_allowed = kind in choices or (kind == "integer" and "number" in choices)
        if choices and not is_allowed:
            step = conversions.converted(value, choices, self.root, key)
            if step and (self._may_change_lists or step[1] != "one-item"):
                self.repairs.append(step[1])
                return self._value(step[0], choices, depth + 1, key)
        if (member := conversions.enum_member(value, choices)) is not None:
            if member != value:
                self.repairs.append("enum")
            return member
        if kind not in ("object", "array"):
            return float(value) if isinstance(value, Decimal) else value
        if kind == "object":
            branches = choices.get(kind, ())
            return self.object(value, branches[0] if len(branches) == 1 else {}, depth)
        items = schemas.items(choices, self.root)
        if items and "array" not in items and len(value) == 1 and isinstance(value[0], list):
            self.repairs.append("wrapper")
            value = value[0]
        return [self._value(item, items, depth + 1) for item in value]

    def _from_word(self, word: Bare, choices: Choices) -> Json:
        """Read an unquoted word as a number, a truth or a string. Raise `Misfit` if it only stands for one."""
        takes_text = not choices or "string" in choices
        if not takes_text:
            total = int(word) if conversions.PADDED.fullmatch(word) else arithmetic(word)
            if total is not None:
                self.repairs.append("arithmetic")
                return total
            if "boolean" in choices and word in ("TRUE", "FALSE"):
                return word == "TRUE"
        is_broken = is_debris(word) or word.endswith(("=", ";", ">", "|", "&"))
        if is_broken and not _PLACEHOLDER.match(word) and word not in schemas.members(choices):
            reason = Reason.MALFORMED if self.is_certain else Reason.PLACEHOLDER
            raise Misfit(reason, f"{word[:60]!r} is not a value. A string needs its quotes.")
        is_text = takes_text and not _PLACEHOLDER.match(word) and (not self.trusts or self.trusts(word))
        if not is_text and conversions.enum_member(word, choices) is None:
            raise Misfit(Reason.PLACEHOLDER, f"{word[:60]!r} is a variable or a placeholder, not a value.")
        self.repairs.append("bare-word")
        return str(word)
