"""Calls that the engine parsed itself: valid ones pass, and damaged ones get the same fitting as ours."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from ..results import ENGINE, Call, Json, Reason, Refusal
from ..syntax.grammars import python, tagged
from ..syntax.last_resort import read_object
from ..syntax.reading import Source, Unreadable, Written
from ..syntax.tools import OfferedTools
from ..syntax.values import Bare, literal
from . import schemas
from .fitting import Misfit, fit
from .outlines import what_fits
from .stray_markup import without_stray_markup

_MOST_OBJECTS = 32
_EMPTY: tuple[Json, ...] = (None, [], {}, "", "null", "[]", "{}", '""')
_BEFORE_OBJECT = re.compile(r"[\s,]*+(?:<[^<>]{1,40}>|```|\[ARGS\])?\s*+(?:json)?\s*+(?=\{)")
_AFTER_OBJECT = re.compile(r"(?:[\s}\]`\",;)]|<[^<>]{1,40}>)*+")
_LOST_BRACE = re.compile(r"""\s*+"?[\w-]++"\s*:""")
_PAIR = re.compile(r"\s*+\w+=")
_NAME_THEN_ARGUMENTS = re.compile(r"([\w.:-]++)>?\s*+((?:[({]|\[ARGS\]|<(?![|/])|\w+=).*)", re.DOTALL)


def fit_engine_call(name: str, arguments: Json, tools: OfferedTools, messages: Json, cut: bool) -> list[Call | Refusal]:
    """Fit a call that the engine parsed.

    The result is one call or refusal, unless the engine ran several calls together and each of them fits.
    """
    valid = _as_it_is(arguments, tools.schemas.get(name))
    try:
        if valid is not None and (cut or without_stray_markup(valid, tools, messages) == valid):
            return [Call(name, valid, ENGINE, marked=True, row=ENGINE)]
        fitted = []
        for written in _written(name, arguments, tools, cut):
            if (cleaned := without_stray_markup(written.arguments, tools, messages)) != written.arguments:
                written = replace(written, arguments=cleaned, repairs=[*written.repairs, "stray-markup"])
            fitted.append(fit(written, tools, is_certain=True))
    except Unreadable as error:
        if cut:
            return [_refusal(name, Reason.CUT_OFF, f"The call to {name} was cut off.")]
        detail = f"The call to {name} is malformed: {error.detail}. {what_fits(name, tools)}"
        return [_refusal(name, Reason.MALFORMED, detail)]
    except Misfit as misfit:
        return [_refusal(name, misfit.reason, misfit.detail, misfit.arguments)]
    return [Call(tool, given, ENGINE, tuple(repairs), marked=True, row=ENGINE) for tool, given, repairs in fitted]


def _refusal(name: str, reason: Reason, detail: str, arguments: dict[str, Json] | None = None) -> Refusal:
    attempt = reason is not Reason.CUT_OFF  # asking again would only hit the same limit
    return Refusal(name, ENGINE, reason, detail, attempt=attempt, row=reason.value, arguments=arguments, marked=True)


def _as_it_is(arguments: Json, schema: dict[str, Json] | None) -> dict[str, Json] | None:
    """Return the decoded arguments if they are valid, or else None."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments, parse_constant=int)  # `int` rejects NaN and Infinity
    if schema is None or not isinstance(arguments, dict) or schemas.violation(arguments, schema):
        return None
    return arguments


def _written(name: str, arguments: Json, tools: OfferedTools, cut: bool) -> list[Written]:
    """Read what the engine gave. It may have left the arguments in the name."""
    if name not in tools.schemas and (both := _NAME_THEN_ARGUMENTS.fullmatch(name.strip())) and _is_empty(arguments):
        return [replace(call, repairs=[*call.repairs, "name"]) for call in _read(both[1], both[2], tools, cut)]
    if name.lstrip().startswith("{") and _is_empty(arguments):
        return _read("", name, tools, cut)
    if isinstance(arguments, dict):
        return [Written(name, arguments, 0)]
    if _is_empty(arguments) and arguments != "{}":
        if cut:
            raise Unreadable("there are no arguments", 0, cut=True)
        return [Written(name, {}, 0, repairs=["empty-arguments"])]
    if not isinstance(arguments, str):
        return [Written(name, {}, 0, [arguments], enveloped=True)]
    return _read(name, arguments, tools, cut)


def _is_empty(arguments: Json) -> bool:
    return (arguments.strip() if isinstance(arguments, str) else arguments) in _EMPTY


def _read(name: str, text: str, tools: OfferedTools, cut: bool) -> list[Written]:
    """Read the arguments in whichever syntax the model wrote them."""
    repairs = []
    if _LOST_BRACE.match(text):
        text = '{"' + text.lstrip().removeprefix('"')
        repairs.append("opening-brace")
    if _BEFORE_OBJECT.match(text):
        return _objects(name, Source(text, tools, cut), repairs)
    text = f"({text})" if _PAIR.match(text) and not cut else text.strip()
    if text.startswith(("(", "<")):
        source = Source(text, tools, cut)
        call = python.read_brackets(source, name, 0) if text[0] == "(" else tagged.read_body(source, name, 0)
        if not _AFTER_OBJECT.fullmatch(text, call.end):
            raise Unreadable("text follows the arguments", call.end)
        return [replace(call, repairs=[*call.repairs, "not-json"])]
    if isinstance(value := literal(text), Bare):
        raise Unreadable("the arguments are not a JSON object", 0)
    return [Written(name, {}, 0, [value], enveloped=True)]


def _objects(name: str, source: Source, repairs: list[str]) -> list[Written]:
    """Read one call for each object, as some engines join the arguments, or the names too, of several calls."""
    text = source.text
    at = 0
    objects: list[dict[str, Json]] = []
    while len(objects) < _MOST_OBJECTS and (before := _BEFORE_OBJECT.match(text, at)):
        found, at, mended = read_object(source, before.end())
        objects.append(found)
        repairs += mended
        if before[0].strip():
            repairs.append("stray-text")
    if not _AFTER_OBJECT.fullmatch(text, at):
        raise Unreadable("text follows the arguments", at)
    if text[at:].strip():
        repairs.append("stray-text")
    if len(objects) > 1:
        repairs.append("run-together")
    names = _names_in(name, source.tools)
    if len(names) != len(objects) or len(set(names)) == 1:
        # Some streams open with an empty object, and some send the whole arguments again at their end.
        objects = [found for index, found in enumerate(objects) if found and found not in objects[:index]] or [{}]
        names = [name] * len(objects)
    return [Written(name, found, 0, repairs=repairs) for name, found in zip(names, objects, strict=True)]


def _names_in(joined: str, tools: OfferedTools) -> list[str]:
    """Split `readwrite` into the names of offered tools, or return [] if it is not made of them."""
    names = []
    while name := max((tool for tool in tools.schemas if joined.startswith(tool)), key=len, default=""):
        names.append(name)
        joined = joined.removeprefix(name)
    return [] if joined else names
