"""Rules that are described in a TOML file. docs/rules.md describes the format."""

import re
import tomllib
from functools import partial

from ..results import Json
from .grammars import NAME, braces, delimited, envelope, header, pairs, python
from .reading import Rule

_KEYS = ("name", "grammar", "open", "close", "argument", "separator", "sample")
_ALWAYS_NEEDED = ("name", "grammar", "open", "sample")
_GRAMMARS = ("envelope", "header", "tagged", "python", "braces", "pairs")
_ALSO_NEEDED = {"tagged": ("argument", "close"), "pairs": ("argument",)}
_NAME_FOLLOWS_OPEN = ("envelope", "python")


class RuleError(ValueError):
    """A rule file, a plugin or a selection is wrong. The message says where, and why."""


def rules_in(text: str, source: str) -> list[Rule]:
    """Read the rules of a file. `source` names the file in errors."""
    try:
        tables = tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise RuleError(f"{source} is not valid TOML: {error}.") from error
    if extra := tables.keys() - {"rule"}:
        raise RuleError(f"{source}: unknown key {min(extra)!r}. Each rule is a [[rule]] table.")
    if not isinstance(tables.get("rule"), list):
        raise RuleError(f"{source} has no [[rule]] table.")
    rules = []
    for number, table in enumerate(tables["rule"], 1):
        try:
            _check(table)
            rules.append(_rule(table))
        except RuleError as error:
            raise RuleError(f"{source}: rule {number}: {error}") from None
    return rules


def _check(table: Json) -> None:
    """Raise a `RuleError` unless the table has the keys that its grammar needs."""
    if not isinstance(table, dict):
        raise RuleError("it is not a table. Write [[rule]] above each rule.")
    for key, value in table.items():
        if key not in _KEYS:
            raise RuleError(f"unknown key {key!r}. The keys are: {', '.join(_KEYS)}.")
        if not isinstance(value, str) or not (value if key == "separator" else value.strip()):
            raise RuleError(f"`{key}` must be text, and not empty.")
    grammar = table.get("grammar", "")
    for key in (*_ALWAYS_NEEDED, *_ALSO_NEEDED.get(grammar, ())):
        if key not in table:
            raise RuleError(f"`{key}` is missing.")
    if grammar not in _GRAMMARS:
        raise RuleError(f"`grammar` must be one of: {', '.join(_GRAMMARS)}.")
    if "separator" in table and grammar != "pairs":
        raise RuleError("`separator` is only for the pairs grammar.")
    names = table["open"].count("{name}")
    if grammar in _NAME_FOLLOWS_OPEN and names:
        raise RuleError(f"`open` must not hold {{name}}: in the {grammar} grammar, the tool's name comes after `open`.")
    if grammar not in _NAME_FOLLOWS_OPEN and names != 1:
        raise RuleError(f"`open` must hold {{name}} once: in the {grammar} grammar, that is where the tool is named.")


def _rule(table: dict[str, str]) -> Rule:
    """Build the rule that a checked table describes. Its markers are literal text."""
    opener = _pattern(table["open"].strip(), "{name}", f"(?P<name>{NAME})")
    closer = _pattern(table.get("close", "").strip(), "{name}", NAME)
    rule = partial(Rule, table["name"], sample=table["sample"], closer=closer)
    match table["grammar"]:
        case "envelope":
            return rule(envelope.HEAD, envelope.read_marked, wrappers=(opener,))
        case "python":
            return rule(python.HEAD, python.read, wrappers=(opener,))
        case "pairs":
            return rule(opener, partial(pairs.read, style=_pair_style(table, closer)))
        case "tagged":
            return rule(opener, partial(delimited.read, markers=_markers(table)))
        case "header":
            return rule(opener + r"\s*\{", header.read)
        case _:
            return rule(opener + r"\s*\{", braces.read)


def _markers(table: dict[str, str]) -> delimited.Markers:
    before, after = _around_value(table["argument"], example="[{key}]{value}[/{key}]")
    if before.count("{key}") != 1:
        raise RuleError("`argument` must hold {key} once before {value}, as [{key}]{value}[/{key}] does.")
    if not after:
        raise RuleError("`argument` has no marker after {value}, so nothing would end a value. Use the pairs grammar.")
    return delimited.Markers(before, after, table["close"].strip())


def _pair_style(table: dict[str, str], closer: str) -> pairs.PairStyle:
    before, after = _around_value(table["argument"], example="{key}: {value}")
    if after.strip():
        raise RuleError(f"`argument` must end with {{value}}. For values that {after!r} ends, use the tagged grammar.")
    if before.count("{key}") > 1:
        raise RuleError("`argument` must not hold {key} more than once.")
    if before.endswith("{key}"):
        raise RuleError("`argument` needs a marker between {key} and {value}, or nothing would end the key.")
    opener = r"[ \t]*".join(_pattern(part, "{key}", pairs.KEY) for part in before.split())
    separator = table.get("separator", "\n")
    if "\n" in separator and separator.isspace():
        return pairs.PairStyle(opener, pairs.LINE, closer)
    return pairs.PairStyle(opener, re.escape(separator.strip() or separator), closer)


def _around_value(argument: str, example: str) -> tuple[str, str]:
    if argument.count("{value}") != 1:
        raise RuleError(f"`argument` must hold {{value}} once, as {example} does.")
    before, _, after = argument.partition("{value}")
    return before, after


def _pattern(template: str, slot: str, group: str) -> str:
    """A pattern for literal text, with `group` in the place of each `slot`."""
    return group.join(re.escape(part) for part in template.split(slot))
