"""What a reply is read against. Nothing is computed until a candidate needs it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from .conversation import Conversation
from .intent.echoes import Echoes
from .intent.history import History
from .results import Call, Habit, Json, Refusal
from .rules import Rules
from .schema.engine_calls import fit_engine_call
from .syntax.tools import OfferedTools, fold, short, words

_ENDING = re.compile(r"(?<=...)(?:ing|ion|[eo]r|e)?s?$")  # calculate, calculator, calculations


class Context:
    """One request's tools and conversation, and the settings for reading its reply.

    `marked_only` has patterns for the tools that run only from a marked call. `max_held` is the most characters that a
    stream holds back. `must_call` says that the client demands a call.
    """

    def __init__(
        self,
        tools: Json,
        conversation: Conversation | None = None,
        rules: Rules | None = None,
        marked_only: Sequence[str] = (),
        max_held: int = 8_000_000,
        *,
        habit: Habit = frozenset(),
        must_call: bool = False,
    ) -> None:
        self.habit = habit
        self._must_call = must_call
        self.tools = OfferedTools(tools)
        self.conversation = conversation or Conversation()
        self.rules = rules or Rules.builtin()
        self.marked_only = marked_only
        self.max_held = max_held

    @cached_property
    def history(self) -> History:
        return History(self.conversation, self.habit, self._must_call)

    @property
    def echo_check(self) -> Echoes:
        return Echoes(self.history, self.tools, self.rules)

    def echoes(self, call: Call) -> bool:
        """Say whether the call only repeats one that stands in a tool result."""
        return self.echo_check.of_result(call)

    def is_called_in_result(self, tool: str) -> bool:
        """Say whether a tool's result may hold a call to this tool, which a reply could then be echoing."""
        return self.echo_check.may_echo(tool)

    def needs_marker(self, tool: str) -> bool:
        return any(self._matches(pattern, tool) for pattern in self.marked_only)

    def unmatched_marked_only(self) -> list[str]:
        """Return the patterns of `marked_only` that protect none of the offered tools."""
        tools = self.tools.schemas
        return [pattern for pattern in self.marked_only if not any(self._matches(pattern, tool) for tool in tools)]

    def _matches(self, pattern: str, tool: str) -> bool:
        """Say whether a pattern could mean this tool. To be safe, it matches more freely than a call's name does."""
        if fnmatchcase(tool.lower(), pattern.lower()) or self.tools.find(pattern) == tool:
            return True
        stems = _stems(tool)
        if stems and "*" not in pattern and _stems(pattern) == stems:
            return True
        return any(fnmatchcase(fold(name), fold(pattern)) for name in (tool, short(tool)))


def _stems(name: str) -> list[str]:
    """Return the sorted stems of a name's words, so that `shell_run` is like `run_shell`."""
    return sorted(_ENDING.sub("", word, count=1) for word in words(short(name)))


def fit_call(name: str, arguments: Json, context: Context, cut: bool = False) -> Call | Refusal:
    """Fit a call that the engine parsed, with raw or decoded `arguments`. A valid one comes back with no repairs."""
    return fit_calls(name, arguments, context, cut)[0]


def fit_calls(name: str, arguments: Json, context: Context, cut: bool = False) -> list[Call | Refusal]:
    """Fit a call as `fit_call` does, and also any further calls that the engine ran together with it."""
    return fit_engine_call(name, arguments, context.tools, context.conversation.messages, cut)
