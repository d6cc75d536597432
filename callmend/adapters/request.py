"""What a chat request asks for, in the shape of Chat Completions or of Ollama."""

from callmend.adapters.history import name_of
from callmend.adapters.jsontext import Json, dig, objects
from callmend.adapters.policy import Policy
from callmend.parsers import Context


class ChatRequest:
    def __init__(self, body: Json, policy: Policy) -> None:
        self.body = body
        self.policy = policy
        self.model = str(body.get("model") or "")
        self.messages = objects(body.get("messages"))
        self.tools = objects(body.get("tools"))
        self.context = Context(self.tools, self.messages, policy.rules, policy.marked_only, policy.max_held)
        self.one_call = body.get("parallel_tool_calls") is False

        choice = body.get("tool_choice")
        listed = objects(dig(choice, "allowed_tools", "tools"))
        self._chosen = {name_of(tool) for tool in (choice, *listed)} - {""}
        wants_json = body.get("format") or dig(body, "response_format", "type") not in (None, "text")
        self.wants_calls = bool(self.tools) and choice != "none" and not wants_json
        self.must_call = self.wants_calls and (
            "required" in (choice, dig(choice, "allowed_tools", "mode")) or bool(name_of(choice))
        )

    @property
    def holds_reply(self) -> bool:
        """Whether prose waits for the end of the reply, since a second chance might withdraw it."""
        return self.policy.second_chances > 0 and (self.must_call or self.policy.retry_claims)

    def allows(self, name: str) -> bool:
        """Whether `tool_choice` admits this tool."""
        return not self._chosen or name in self._chosen

    def allowed_tools(self) -> list[Json]:
        return [tool for tool in self.tools if name_of(tool) and self.allows(name_of(tool))]
