"""Rules that are described in a TOML file."""

import re
import tomllib
from functools import partial

from ..results import Json
from .grammars import NAME, braces, envelope, header, pairs, python, tagged, tags
from .reading import Rule

_KEYS = ("name", "grammar", "open", "close", "argument", "separator", "sample")
_GRAMMARS = ("envelope", "header", "tagged", "python", "braces", "pairs")
_NEEDED = {"tagged": ("argument", "close"), "pairs": ("argument",)}


class RuleError(ValueError):
    """A rule file, a plugin or a selection is wrong. The message says where."""


def rules_in(text: str, source: str) -> list[Rule]:
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RuleError(f"{source} is not valid TOML: {error}.") from error
    if extra := tables.keys() - {"rule"}:
        raise RuleError(f"{source}: unknown key {min(extra)!r}. Each rule is a [[rule]] table.")
    if not isinstance(tables.get("rule"), list):
        raise RuleError(f"{source} has no [[rule]] table.")
    return [_described(table, f"{source}: rule {number}") for number, table in enumerate(tables["rule"], 1)]


def _described(table: Json, where: str) -> Rule:
    """A rule from a [[rule]] table, whose markers are literal text."""
    if not isinstance(table, dict):
        raise RuleError(f"{where} is not a table.")
    for key, value in table.items():
        if key not in _KEYS:
            raise RuleError(f"{where}: unknown key {key!r}. The keys are: {', '.join(_KEYS)}.")
        if not isinstance(value, str) or not (value if key == "separator" else value.strip()):
            raise RuleError(f"{where}: `{key}` must be text, and not empty.")
    grammar = table.get("grammar", "")
    for key in ("name", "grammar", "open", "sample", *_NEEDED.get(grammar, ())):
        if key not in table:
            raise RuleError(f"{where}: `{key}` is missing.")
    if grammar not in _GRAMMARS:
        raise RuleError(f"{where}: `grammar` must be one of: {', '.join(_GRAMMARS)}.")
    if "separator" in table and grammar != "pairs":
        raise RuleError(f"{where}: `separator` is only for the pairs grammar.")
    names_tool = grammar not in ("envelope", "python")
    if table["open"].count("{name}") != names_tool:
        raise RuleError(f"{where}: `open` must {'' if names_tool else 'not '}hold {{name}} in the {grammar} grammar.")
    opener = _pattern(table["open"].strip(), "{name}", f"(?P<name>{NAME})")
    closer = re.escape(table.get("close", "").strip())
    rule = partial(Rule, table["name"], sample=table["sample"], closer=closer)
    if grammar == "envelope":
        return rule(envelope.HEAD, envelope.read_marked, wrappers=(opener,))
    if grammar == "python":
        return rule(python.HEAD, python.read, wrappers=(opener,))
    if grammar == "pairs":
        return rule(opener, partial(pairs.read, layout=_layout(table, closer, where)))
    if grammar == "tagged":
        before, _, after = table["argument"].partition("{value}")
        if before.count("{key}") != 1 or not after:
            raise RuleError(f"{where}: `argument` must hold {{key}}, then {{value}}, then a closing tag.")
        style = tags.Style(_pattern(before, "{key}", r"(?P<key>[\w.-]{1,100})"), re.escape(after), end=closer)
        return rule(opener, partial(tagged.read, styles=(style,)))
    return rule(opener + r"\s*\{", header.read if grammar == "header" else braces.read)


def _layout(table: dict[str, str], closer: str, where: str) -> pairs.Layout:
    before, value, after = table["argument"].partition("{value}")
    if not value or after.strip() or before.count("{key}") > 1 or before.endswith("{key}"):
        raise RuleError(f'{where}: `argument` must end with {{value}}, as "{{key}}: {{value}}" and "{{value}}" do.')
    opener = r"[ \t]*".join(_pattern(part, "{key}", pairs.KEY) for part in before.split())
    separator = table.get("separator", "\n")
    by_line = "\n" in separator and separator.isspace()
    return pairs.Layout(opener, pairs.LINE if by_line else re.escape(separator.strip() or separator), closer)


def _pattern(template: str, slot: str, group: str) -> str:
    return group.join(re.escape(part) for part in template.split(slot))
