"""The options of `parse`, `Stream` and `mend`. Each takes the forms that its setting takes."""

from collections.abc import Collection, Iterable, Set
from dataclasses import replace
from functools import lru_cache

from pydantic import ValidationError

from callmend.library import InputError
from callmend.parsers import ENGINE, Habit, Rules
from callmend.settings import ModelSettings, Settings, as_list
from callmend.turn.values.policy import Policy

RulesOption = Rules | str | Collection[str] | None
Names = str | Iterable[str] | None


def read_policy(rules: RulesOption, marked_only: Names) -> Policy:
    is_by_name = not isinstance(rules, Rules | None)
    keywords: dict[str, object] = {"marked_only": () if marked_only is None else marked_only}
    if is_by_name:
        keywords["rules"] = list(rules) if isinstance(rules, tuple | Set) else rules
    try:
        settings = ModelSettings.model_validate(keywords)
    except ValidationError as error:
        option = error.errors()[0]["loc"][0]
        raise InputError(f"Cannot read `{option}`. Give a list of names, or one string with commas.") from None
    policy = Policy(marked_only=settings.marked_only)
    if isinstance(rules, Rules):
        return replace(policy, rules=rules)
    return replace(policy, rules=_rules_named(settings.rules)) if is_by_name else policy


@lru_cache(maxsize=32)
def _rules_named(choice: str) -> Rules:
    """Choose among the built-in rules and those of installed packages. A set of rules is costly to compile."""
    return Settings().known_rules.select(choice)


def read_habit(habit: Names, rules: Rules) -> Habit:
    names = as_list(habit or ())
    if not isinstance(names, Iterable):
        raise InputError("Cannot read `habit`. Give a list of names, or one string with commas.")
    given = frozenset(names)
    unknown = given - {ENGINE, *(rule.name for rule in rules.known)}
    if unknown:
        name = min(map(repr, unknown))
        raise InputError(f"`habit` names {name}, which is no rule. Give names from `callmend rules`, or {ENGINE!r}.")
    return given
