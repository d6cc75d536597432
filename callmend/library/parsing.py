"""Reading the calls in a reply's text, whole or as it streams."""

from typing import Any

from callmend.library.messages import read_messages
from callmend.library.options import Names, RulesOption, read_habit, read_policy
from callmend.library.tools import read_tools
from callmend.library.values import read_finish_reason, read_text
from callmend.parsers import Result, Scanner
from callmend.turn.values import Request


class Stream:
    """One streamed reply. Forward what `feed` returns, then the `tail` and the `calls` of what `finish` returns."""

    def __init__(
        self, tools: Any, messages: Any = (), *, rules: RulesOption = None, marked_only: Names = (), habit: Names = ()
    ) -> None:
        policy = read_policy(rules, marked_only)
        body = {"tools": read_tools(tools), "messages": read_messages(messages)}
        self._scanner = Scanner(Request(body, policy, read_habit(habit, policy.rules)).context)

    def feed(self, text: str | None) -> str:
        """Take the next chunk, and return the text that can be forwarded now."""
        return self._scanner.feed(read_text(text, "text"))

    def finish(self, finish_reason: str | None = "stop", reasoning: str | None = "") -> Result:
        """Decide, with the whole reply in view. `reasoning` is the thinking that the engine gave apart from it."""
        return self._scanner.finish(read_finish_reason(finish_reason), read_text(reasoning, "reasoning"))


def parse(
    text: str | None,
    tools: Any,
    messages: Any = (),
    *,
    finish_reason: str | None = "stop",
    reasoning: str | None = "",
    rules: RulesOption = None,
    marked_only: Names = (),
    habit: Names = (),
) -> Result:
    """Read a whole reply. `tools` and `messages` are the request's, as openai, anthropic, ollama or MCP has them."""
    stream = Stream(tools, messages, rules=rules, marked_only=marked_only, habit=habit)
    stream.feed(text)
    return stream.finish(finish_reason, reasoning)
