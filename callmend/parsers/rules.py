"""Sets of rules: built in, from a TOML file or from plugins, and selected by name."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property, partial

from .grammars import NAME, envelope, header, python, tagged, tags
from .lexicon import Lexicon, lexicon_of, rewritten
from .reading import Rule
from .results import ENGINE, Json
from .syntaxes import BUILTIN

ENTRY_POINTS = "callmend.rules"
_KEYS = ("name", "grammar", "open", "close", "argument", "sample")
_GRAMMARS = ("envelope", "header", "tagged", "python", "braces")


class RuleError(ValueError):
    """A rule file, a plugin or a selection is wrong. The message says where."""


@dataclass(frozen=True)
class Rules:
    """An immutable set of rules. One that is known but not selected still claims its syntax, which then stays text."""

    known: tuple[Rule, ...]
    names: tuple[str, ...]

    @staticmethod
    @cache
    def builtin() -> "Rules":
        return Rules(BUILTIN, tuple(rule.name for rule in BUILTIN))

    @cached_property
    def lexicon(self) -> Lexicon:
        return lexicon_of(self.known)

    def select(self, choice: str) -> "Rules":
        """Choose by a list such as `all,-python-call` or `marked`. One that starts by removing starts from all."""
        groups = {rule.name: {rule.name} for rule in self.known}
        groups |= {"all": set(groups), "marked": {rule.name for rule in self.known if rule.marked}, "none": set()}
        words = [word.strip() for word in choice.split(",") if word.strip()]
        if not words:
            raise RuleError("The list of rules is empty. Write `all`, `marked`, `none` or names from `callmend rules`.")
        chosen = groups["all"] if words[0].startswith("-") else set()
        for word in words:
            if (meant := groups.get(word.removeprefix("-"))) is None:
                raise RuleError(f"There is no rule named {word.removeprefix('-')!r}. Choose from: {', '.join(groups)}.")
            chosen = chosen - meant if word.startswith("-") else chosen | meant
        return Rules(self.known, tuple(rule.name for rule in self.known if rule.name in chosen))

    def with_rule(self, rule: Rule, source: str = "rule") -> "Rules":
        """Add a rule, ahead of the others. It must read its own sample."""
        where = f"{source}: rule {rule.name!r}"
        if not re.fullmatch(r"[a-z][a-z\d-]*", rule.name):
            raise RuleError(f"{where}: `name` must be lower-case letters, digits and hyphens.")
        if rule.name in ("all", "marked", "none", ENGINE, *(known.name for known in self.known)):
            raise RuleError(f"{where}: that `name` is taken.")
        rules = Rules((rule, *self.known), (rule.name, *self.names))
        try:
            for pattern in (rule.head, *rule.wrappers):
                re.compile(rewritten(pattern, partial=True))
            reads_sample = _reads_sample(rule, rules)
        except re.error as error:
            raise RuleError(f"{where}: bad pattern: {error}.") from error
        if not reads_sample:
            raise RuleError(f"{where}: it does not read its own `sample` as a call to get_weather.")
        return rules

    def with_file(self, text: str, source: str) -> "Rules":
        try:
            tables = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise RuleError(f"{source} is not valid TOML: {error}.") from error
        if extra := tables.keys() - {"rule"}:
            raise RuleError(f"{source}: unknown key {min(extra)!r}. Each rule is a [[rule]] table.")
        if not isinstance(tables.get("rule"), list):
            raise RuleError(f"{source} has no [[rule]] table.")
        rules = self
        for number, table in enumerate(tables["rule"], 1):
            rules = rules.with_rule(_described(table, f"{source}: rule {number}"), source)
        return rules

    def with_plugins(self) -> "Rules":
        from importlib.metadata import entry_points

        rules = self
        for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
            source = f"plugin {entry.name} ({entry.value})"
            try:
                rule = entry.load()
            except Exception as error:
                raise RuleError(f"{source} failed to load: {error!r}. Fix or uninstall it.") from error
            if not isinstance(rule, Rule):
                raise RuleError(f"{source} is not a callmend.Rule.")
            rules = rules.with_rule(rule, source)
        return rules


def _reads_sample(rule: Rule, rules: Rules) -> bool:
    from .context import Context  # these two are built on this module
    from .scanner import Scanner

    scanner = Scanner(Context([{"name": "get_weather"}], rules=rules))
    scanner.feed(rule.sample)
    return any(call.rule == rule.name for call in scanner.finish().calls)


def _described(table: Json, where: str) -> Rule:
    """A rule from a [[rule]] table, whose markers are literal text."""
    if not isinstance(table, dict):
        raise RuleError(f"{where} is not a table.")
    for key, value in table.items():
        if key not in _KEYS:
            raise RuleError(f"{where}: unknown key {key!r}. The keys are: {', '.join(_KEYS)}.")
        if not isinstance(value, str) or not value.strip():
            raise RuleError(f"{where}: `{key}` must be text, and not empty.")
    grammar = table.get("grammar")
    for key in ("name", "grammar", "open", "sample", *(("argument", "close") if grammar == "tagged" else ())):
        if key not in table:
            raise RuleError(f"{where}: `{key}` is missing.")
    if grammar not in _GRAMMARS:
        raise RuleError(f"{where}: `grammar` must be one of: {', '.join(_GRAMMARS)}.")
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
    if grammar == "tagged":
        before, _, after = table["argument"].partition("{value}")
        if before.count("{key}") != 1 or not after:
            raise RuleError(f"{where}: `argument` must hold {{key}}, then {{value}}, then a closing tag.")
        style = tags.Style(_pattern(before, "{key}", r"(?P<key>[\w.-]{1,100})"), re.escape(after), end=closer)
        return rule(opener, partial(tagged.read, styles=(style,)))
    return rule(opener + r"\s*\{", header.read if grammar == "header" else header.read_braces)


def _pattern(template: str, slot: str, group: str) -> str:
    return group.join(re.escape(part) for part in template.split(slot))
