"""Recover the tool calls that a language model wrote as text. docs/parsing.md describes these names."""

from collections.abc import Sequence
from typing import Any

from .parsers import Call, Context, Conversation, Habit, Reason, Refusal, Result, RuleError, Rules, Scanner
from .parsers.syntax.reading import Rule, Source, Unreadable, Written

__all__ = [
    "Call",
    "Habit",
    "Reason",
    "Refusal",
    "Result",
    "Rule",
    "RuleError",
    "Rules",
    "Source",
    "Stream",
    "Unreadable",
    "Written",
    "parse",
]


class Stream(Scanner):
    """One streamed reply. Forward what `feed` returns, then the `tail` and the `calls` of what `finish` returns."""

    def __init__(
        self,
        tools: Sequence[Any],
        messages: Sequence[Any] = (),
        *,
        rules: Rules | None = None,
        marked_only: Sequence[str] = (),
        habit: Habit = frozenset(),
    ) -> None:
        super().__init__(Context(tools, Conversation(messages), rules, marked_only, habit=habit))


def parse(
    text: str,
    tools: Sequence[Any],
    messages: Sequence[Any] = (),
    *,
    finish_reason: str = "stop",
    reasoning: str = "",
    rules: Rules | None = None,
    marked_only: Sequence[str] = (),
    habit: Habit = frozenset(),
) -> Result:
    """Read a whole reply. `tools` and `messages` are the request's, in Chat Completions or Ollama form."""
    stream = Stream(tools, messages, rules=rules, marked_only=marked_only, habit=habit)
    stream.feed(text)
    return stream.finish(finish_reason, reasoning)
