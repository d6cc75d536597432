"""Sets of rules: built in, from a TOML file or from plugins, and selected by name."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property

from .results import ENGINE, UNKNOWN_SYNTAX
from .scan.finder import Finder
from .scan.groups import read_groups
from .syntax.builtin import BUILTIN
from .syntax.lexicon import Lexicon, lexicon_of, rewritten
from .syntax.reading import Rule, Source
from .syntax.rule_files import RuleError, rules_in
from .syntax.tools import OfferedTools

ENTRY_POINTS = "callmend.rules"
_LOOK_BEHIND = re.compile(r"^\(\?<!(?:\\.|\[(?:\\.|[^\]])*\]|[^)])*\)")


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

    @cached_property
    def unanchored(self) -> Lexicon:
        """Finds a head whatever precedes it, as a model may lift a call out of the middle of a line that it reads."""
        return lexicon_of(tuple(replace(rule, head=_LOOK_BEHIND.sub("", rule.head)) for rule in self.known))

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
        if rule.name in ("all", "marked", "none", ENGINE, UNKNOWN_SYNTAX, *(known.name for known in self.known)):
            raise RuleError(f"{where}: that `name` is taken.")
        rules = Rules((rule, *self.known), (rule.name, *self.names))
        try:
            for pattern in (rule.head, *rule.wrappers):
                re.compile(rewritten(pattern, partial=True))
            problem = _problem_with_sample(rule, rules)
        except re.error as error:
            raise RuleError(f"{where}: bad pattern: {error}.") from error
        if problem:
            raise RuleError(f"{where}: it does not read its own `sample` as a call to get_weather. {problem}")
        return rules

    def with_file(self, text: str, source: str) -> "Rules":
        rules = self
        for rule in rules_in(text, source):
            rules = rules.with_rule(rule, source)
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


def _problem_with_sample(rule: Rule, rules: Rules) -> str:
    """Say why the rule does not read its sample, or return "" if it does."""
    tools = OfferedTools(
        [{"name": "get_weather", "parameters": {"properties": {"city": {}}, "additionalProperties": True}}]
    )
    groups = read_groups(Source(rule.sample, tools), Finder(tools, rules.lexicon, rules.names))
    found = [each for group in groups for each in group.found]
    own = [each for each in found if each.call.rule == rule.name]
    if any(not each.refusal for each in own):
        return ""
    if own and own[0].refusal:
        return own[0].refusal.detail
    if found:
        return f"The rule {found[0].call.rule!r} reads it instead, so the marker that opens this one does not match."
    return "No call starts in it. Compare the marker that opens a call with the sample, spaces included."
