"""Strict readers for well-formed calls, which are most. Where they give None, the tolerant reader takes over."""

import json
import re

from ..results import Json
from .numbers import decimal

_FIRST_TRY = 2000  # characters. The decoder gets a slice at first, as an error costs time for all the text before it
_KEYWORD = re.compile(
    r"""
    (?P<key>\w++)=
    (?: '(?P<single_quoted>[^'\\]*+)'
      | "(?P<double_quoted>[^"\\]*+)"
      | (?=[-\d\[{"tfn])                    # JSON, which is left to its own decoder
      | (?P<constant>True|False|None)
    )
    """,
    re.VERBOSE,
)
_AFTER_VALUE = re.compile(r", ?|\)")
_CONSTANTS = {"True": True, "False": False, "None": None}
_decode = json.JSONDecoder(parse_float=decimal, parse_constant=int).raw_decode  # `int` rejects NaN and Infinity


def json_at(text: str, at: int) -> tuple[Json, int] | None:
    """Read the JSON value that starts at `at`, and the position after it."""
    size = _FIRST_TRY
    while True:
        try:
            value, length = _decode(text[at : at + size])
        except (ValueError, RecursionError) as error:
            ran_out = "Unterminated" in str(error) or getattr(error, "pos", 0) > size - 20
            if not ran_out or at + size >= len(text):
                return None
            size *= 32
        else:
            return value, at + length


def keywords_at(text: str, at: int) -> tuple[dict[str, Json], int] | None:
    """Read the arguments of `(city="Paris", days=3)`, whose bracket is at `at`, and the position after them."""
    arguments: dict[str, Json] = {}
    at += 1
    while (found := _KEYWORD.match(text, at)) and found["key"] not in arguments:
        value: Json
        at = found.end()
        if found["constant"]:
            value = _CONSTANTS[found["constant"]]
        elif found.lastgroup in ("single_quoted", "double_quoted"):
            value = found[found.lastgroup]
        elif read := json_at(text, at):
            value, at = read
        else:
            return None
        arguments[found["key"]] = value
        if not (after := _AFTER_VALUE.match(text, at)):
            return None
        at = after.end()
        if after[0] == ")":
            return arguments, at
    return None
