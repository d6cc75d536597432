"""Fit a written call to its tool: match the name, and let types follow the schema where nothing is lost."""

import math
import re
from collections.abc import Callable

from ..results import Json, Reason
from ..syntax.numbers import Decimal, arithmetic
from ..syntax.reading import Unreadable, Written
from ..syntax.tools import OfferedTools, fold, undecorated
from ..syntax.values import MAX_DEPTH, Bare, Code, Raw, Spelled, literal
from . import schemas
from .schemas import Choices

_ELEMENT = re.compile(r"\s*<([\w.-]+)>(.*?)</\1>\s*", re.DOTALL)
_TYPE_NAMES = ("str", "string", "int", "integer", "float", "number", "bool", "boolean", "list", "dict", "any", "value")
_NOTHING = object()


class Misfit(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail


def fit(
    written: Written, tools: OfferedTools, loosely: bool, trusts: Callable[[str], bool] | None = None
) -> tuple[str, dict[str, Json], list[str]]:
    """The tool, the arguments and the repairs. Raises `Misfit`. `trusts` limits which unquoted words are strings."""
    tool = tools.find(written.name, loosely)
    if tool is None:
        offered = ", ".join(list(tools.schemas)[:60])
        raise Misfit(Reason.UNKNOWN_TOOL, f"There is no tool named {written.name!r}. The tools are: {offered}.")
    schema = tools.schemas[tool]
    fitter = _Fitter(schema, trusts or (lambda _: True))
    fitter.repairs += [*written.repairs, *["name"] * (tool != written.name)]
    arguments = fitter.object(fitter.placed(written), schema, 0)
    declared = schemas.properties(schema)
    fault = schemas.fault(arguments, schema)
    # A key that the tool lacks betrays other code, or a string that was split at the wrong quote.
    strict = not loosely or written.unquoted or "inner-quotes" in written.repairs
    extra = [key for key in arguments if key not in declared]
    if not fault and strict and extra and "properties" in schema and not schema.get("additionalProperties"):
        fault = f"there is no argument {extra[0]!r}"
    if fault:
        raise Misfit(Reason.SCHEMA, f"The call to {tool} does not fit its schema: {fault}.")
    return tool, arguments, list(dict.fromkeys(fitter.repairs))


class _Fitter:
    def __init__(self, root: dict[str, Json], trusts: Callable[[str], bool]) -> None:
        self.root, self.trusts = root, trusts
        self.repairs: list[str] = []

    def placed(self, written: Written) -> dict[str, Json]:
        """The arguments, with a name for each positional value."""
        values, declared = list(written.positional), schemas.properties(self.root)
        if not values:
            return written.arguments
        needed = schemas.required(self.root)
        keys = needed if len(values) == len(needed) == 1 and not written.arguments else list(declared)
        if len(values) == 1 and not written.arguments:
            whole = _parsed(values[0]) if isinstance(values[0], str) and "{" in values[0][:9] else values[0]
            takes_object = bool(keys) and "object" in schemas.choices(declared.get(keys[0]), self.root)
            if isinstance(whole, dict) and (whole.keys() <= declared.keys() or not takes_object):
                self.repairs.append("one-object" if whole is values[0] else "stringified")
                return whole
            if isinstance(values[0], str) and values[0].lstrip().startswith(('{"', *(f"{key}=" for key in declared))):
                raise Misfit(Reason.MALFORMED, f"The arguments of {written.name} are not valid JSON.")
        if len(values) > len(keys) or any(key in written.arguments for key in keys[: len(values)]):
            raise Misfit(Reason.SCHEMA, f"The call to {written.name} has values that match no argument. Name each one.")
        self.repairs.append("positional")
        return dict(zip(keys, values, strict=False)) | written.arguments

    def object(self, given: dict[str, Json], schema: dict[str, Json], depth: int) -> dict[str, Json]:
        declared = schemas.properties(schema)
        fitted: dict[str, Json] = {}
        for written, value in given.items():
            if schemas.is_declared_scalar(value, declared.get(written)):
                fitted[written] = value
                continue
            key = written if written in declared or not declared else self._key(written, declared, given, fitted)
            choices = schemas.choices(declared.get(key, schema.get("additionalProperties")), self.root)
            if isinstance(value, Bare) and value.lower() in (key.lower(), *_TYPE_NAMES) and not _listed(value, choices):
                raise Misfit(Reason.PLACEHOLDER, f"{value!r} stands for a value; it is not one.")
            value = self._value(value, choices, depth + 1)
            if value is None and choices and "null" not in choices and key not in schemas.required(schema):
                self.repairs.append("null-dropped")
            else:
                fitted[key] = value
        return fitted

    def _key(self, written: str, declared: dict[str, Json], given: dict[str, Json], fitted: dict[str, Json]) -> str:
        meant = fold(undecorated(written))
        alike = [key for key in declared if fold(key) == meant]
        if len(alike) != 1 or alike[0] in given or alike[0] in fitted:
            return written
        self.repairs.append("key")
        return alike[0]

    def _value(self, value: Json, choices: Choices, depth: int) -> Json:
        if depth > MAX_DEPTH:
            raise Misfit(Reason.MALFORMED, "The arguments are nested too deeply.")
        if isinstance(value, Code) or (isinstance(value, float) and not math.isfinite(value)):
            raise Misfit(Reason.PLACEHOLDER, f"{value!s:.60} is code, not a value.")
        if isinstance(value, Raw):
            value = _from_raw(value, choices)
        elif isinstance(value, Bare):
            value = self._from_word(value, choices)
        kind = schemas.type_of(value)
        if choices and kind not in choices and not (kind == "integer" and "number" in choices):
            if kind == "object" and value.keys() - {"description"} == {"type", "value"}:  # a schema, filled in
                self.repairs.append("typed-value")
                return self._value(value["value"], choices, depth + 1)
            value = self._converted(value, choices)
            kind = schemas.type_of(value)
        if kind not in ("object", "array"):
            return float(value) if isinstance(value, Decimal) else value
        branches = choices.get(kind, ())
        schema = branches[0] if len(branches) == 1 else {}
        if kind == "object":
            return self.object(value, schema, depth)
        items = schemas.choices(schema.get("items"), self.root)
        return [self._value(item, items, depth + 1) for item in value]

    def _from_word(self, word: Bare, choices: Choices) -> Json:
        if "string" not in choices and (total := arithmetic(word)) is not None and choices:
            self.repairs.append("arithmetic")
            return total
        is_text = not choices or "string" in choices
        if not _listed(word, choices) and not (
            is_text and word[0] not in "<$*" and word != "..." and self.trusts(word)
        ):
            raise Misfit(Reason.PLACEHOLDER, f"{word[:60]!r} is a variable or a placeholder, not a value.")
        self.repairs.append("bare-word")
        return str(word)

    def _converted(self, value: Json, choices: Choices) -> Json:
        """The value in a type that the schema accepts, or else unchanged."""
        kind = schemas.type_of(value)
        if kind == "number" and "integer" in choices and value.is_integer():
            return int(value) if abs(value) < 2**53 else value
        if kind == "string":
            parsed = _parsed(value.lower() if value.lower() in ("true", "false") else value)
            if _accepts(choices, parsed):
                self.repairs.append("stringified")
                return self._converted(parsed, choices) if isinstance(parsed, float) else parsed
        elif kind in ("integer", "number") and "string" in choices:
            self.repairs.append("number-as-string")
            return getattr(value, "text", None) or str(value)
        return value


def _listed(word: str, choices: Choices) -> bool:
    return any(isinstance(branch.get("enum"), list) and word in branch["enum"] for branch in choices.get("string", ()))


def _accepts(choices: Choices, value: Json) -> bool:
    kind = schemas.type_of(value)
    if kind in ("integer", "number"):
        return "number" in choices or ("integer" in choices and value % 1 == 0)
    return kind != "string" and kind in choices


def _parsed(text: str) -> Json:
    try:
        return literal(text)
    except Unreadable:
        return _NOTHING


def _from_raw(text: Raw, choices: Choices) -> Json:
    """Untyped text is a string wherever the schema allows one, except for a null where that is allowed too."""
    if "string" in choices and not isinstance(text, Spelled) and len(choices) == 1:
        return str(text)
    parsed = _parsed(text.lower() if text.strip().lower() in ("true", "false") else text)
    if isinstance(parsed, Bare) or parsed is _NOTHING:
        elements = None if "string" in choices else _elements(text, choices)
        return str(text) if elements is None else elements
    if isinstance(text, Spelled) or parsed is None:
        return parsed
    if "string" in choices:
        return parsed if isinstance(parsed, list | dict) and _accepts(choices, parsed) else str(text)
    return str(text) if isinstance(parsed, str) else parsed


def _elements(text: str, choices: Choices) -> Json:
    """A list or an object written as nested elements, or None."""
    at, children = 0, []
    while found := _ELEMENT.match(text, at):
        children.append((found[1], Raw(found[2])))
        at = found.end()
    if text[at:].strip():
        return None
    return [value for _, value in children] if "array" in choices else dict(children) if "object" in choices else None
