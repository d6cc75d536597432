"""Recover the tool calls that a language model wrote as text. docs/parsing.md describes these names."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .parsers import Call, Context, Conversation, Habit, Reason, Refusal, Result, RuleError, Rules, Scanner
from .parsers.syntax.reading import Rule, Source, Unreadable, Written

if TYPE_CHECKING:
    from .middleware import Middleware
    from .transport import Transport

__all__ = [
    "Call",
    "Habit",
    "Middleware",
    "Reason",
    "Refusal",
    "Result",
    "Rule",
    "RuleError",
    "Rules",
    "Source",
    "Stream",
    "Transport",
    "Unreadable",
    "Written",
    "parse",
]

# These bring in the whole proxy, so each is imported when it is first used.
_LAZY_MODULES = {"Middleware": ".middleware", "Transport": ".transport"}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY_MODULES[name], __name__), name)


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
