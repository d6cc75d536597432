"""Calls that the engine parsed itself: valid ones pass, and damaged ones get the same fitting as ours."""

import json
import re
from contextlib import suppress

from ..results import ENGINE, Call, Json, Reason, Refusal
from ..syntax.last_resort import read_object
from ..syntax.reading import Source, Unreadable, Written
from ..syntax.tools import OfferedTools, undecorated
from ..syntax.values import Bare, literal
from . import schemas
from .fitting import Misfit, fit

_BEFORE_OBJECT = re.compile(r"\s*+(?:<[^<>]{1,40}>|```)?\s*+(?:json)?\s*+(?=\{)")
_AFTER_OBJECT = re.compile(r"(?:[\s}\]`]|<[^<>]{1,40}>)*+")


def fit_engine_call(name: str, arguments: Json, tools: OfferedTools, cut: bool) -> Call | Refusal:
    if (valid := _as_it_is(arguments, tools.schemas.get(name))) is not None:
        return Call(name, valid, ENGINE, marked=True, row=ENGINE)
    try:
        tool, fitted, repairs = fit(_written(name, arguments, cut), tools, loosely=True)
    except Unreadable as error:
        if error.cut or cut:
            return Refusal(name, ENGINE, Reason.CUT_OFF, f"The call to {name} was cut off.", row=Reason.CUT_OFF.value)
        detail = f"The call to {name} is malformed: {error.detail}."
        return Refusal(name, ENGINE, Reason.MALFORMED, detail, attempt=True, row=Reason.MALFORMED.value)
    except Misfit as misfit:
        return Refusal(name, ENGINE, misfit.reason, misfit.detail, attempt=True, row=misfit.reason.value)
    return Call(tool, fitted, ENGINE, tuple(repairs), marked=True, row=ENGINE)


def _as_it_is(arguments: Json, schema: dict[str, Json] | None) -> dict[str, Json] | None:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments, parse_constant=int)  # `int` rejects NaN and Infinity
    if schema is None or not isinstance(arguments, dict) or any(key != undecorated(key) for key in arguments):
        return None
    return None if schemas.fault(arguments, schema) else arguments


def _written(name: str, arguments: Json, cut: bool) -> Written:
    if isinstance(arguments, dict):
        return Written(name, arguments, 0)
    if arguments in (None, []) or (isinstance(arguments, str) and arguments.strip() in ("", "null", "[]")):
        if cut:
            raise Unreadable("there are no arguments", 0, cut=True)
        return Written(name, {}, 0, repairs=["empty-arguments"])
    if not isinstance(arguments, str):
        return Written(name, {}, 0, [arguments])
    if not (before := _BEFORE_OBJECT.match(arguments)):
        if isinstance(value := literal(arguments), Bare):
            raise Unreadable("the arguments are not a JSON object", 0)
        return Written(name, {}, 0, [value])
    found, end, repairs = read_object(Source(arguments, cut=cut), before.end())
    rest = arguments[end:].strip()
    if not _AFTER_OBJECT.fullmatch(rest) and rest != arguments[:end].strip():
        raise Unreadable("text follows the arguments", end)
    return Written(name, found, 0, repairs=[*repairs, *["stray-text"] * bool(rest or before[0].strip())])
