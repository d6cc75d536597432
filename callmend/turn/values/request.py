"""What the client asked."""

from dataclasses import dataclass
from functools import cached_property

from callmend.adapters.clients import ClientApi
from callmend.adapters.engines import window
from callmend.adapters.wire import CHAT, OLLAMA, EngineApi
from callmend.adapters.wire.jsontext import Json, dig, dumps, loads, objects, without
from callmend.adapters.wire.messages import name_of
from callmend.parsers import Context, Conversation, Habit, answer_in, habit_in
from callmend.parsers.schema.schemas import fault
from callmend.turn.values.policy import Policy
from callmend.turn.values.shapes import Shape, shape_of, without_tools


@dataclass(eq=False)
class Request:
    """What the client asked, in the engine's `api`. `raw` is the client's own bytes, unless it was translated.

    `known_habit` is how the model makes its calls. Without it, the ids of the conversation's calls tell.
    `continues` says that in the client's API, the model goes on with a last message of the assistant's.
    `known_conversation` holds the body's messages, where the caller has already read them.
    `takes_broken_arguments` and `takes_call_deltas` say what the client's API can carry of a call.
    """

    body: Json
    policy: Policy
    known_habit: Habit | None = None
    api: EngineApi = CHAT
    raw: bytes | None = None
    continues: bool = False
    known_conversation: Conversation | None = None
    takes_broken_arguments: bool = True
    takes_call_deltas: bool = False

    @classmethod
    def of(cls, client: ClientApi, policy: Policy, habit: Habit | None = None, raw: bytes | None = None) -> "Request":
        """Make the request that a client sent as the bytes `raw`."""
        return cls(
            client.body,
            policy,
            habit,
            client.engine_api,
            raw=None if client.translates else raw,
            continues=client.continues,
            takes_broken_arguments=client.carries_broken_arguments,
            takes_call_deltas=client.takes_call_deltas,
        )

    def __post_init__(self) -> None:
        body = self.body
        choice = body.get("tool_choice")
        self.model = str(body.get("model") or "")
        self.known_conversation = self.known_conversation or Conversation(body.get("messages"))
        self.conversation = self.known_conversation
        self.messages = self.conversation.messages
        self.tools = objects(body.get("tools"))
        self.one_call = body.get("parallel_tool_calls") is False
        self.format = (OLLAMA if "format" in body else CHAT).format(body)
        self._chosen = {name_of(tool) for tool in (choice, *objects(dig(choice, "allowed_tools", "tools")))} - {""}
        self.wants_calls = bool(self.tools) and choice != "none"
        self.must_call = self.wants_calls and (
            "required" in (choice, dig(choice, "allowed_tools", "mode")) or bool(name_of(choice))
        )

    @cached_property
    def habit(self) -> Habit:
        return habit_in(self.conversation, self.policy.rules.names) if self.known_habit is None else self.known_habit

    @cached_property
    def context(self) -> Context:
        policy = self.policy
        settings = policy.rules, policy.marked_only, policy.max_held
        return Context(self.tools, self.conversation, *settings, habit=self.habit, must_call=self.must_call)

    @cached_property
    def tokens_needed(self) -> int:
        return window.tokens_needed(self.body)

    @cached_property
    def shape(self) -> Shape:
        return self.shape_with(self.messages)

    def shape_with(self, messages: list[Json]) -> Shape:
        """Find the shape to test the template with. Where a setting says how tools are sent, only the roles count."""
        shape = shape_of(messages, bool(self.tools))
        return shape if self.policy.tools == "auto" else without_tools(shape)

    def encoded(self, body: Json) -> bytes:
        """Encode a body for the engine. Where it only adds fields, the client's own bytes come first."""
        if not (self.raw and self.body) or any(body.get(key, ...) is not value for key, value in self.body.items()):
            return dumps(body)
        added = without(body, *self.body)
        return b",".join((self.raw.rstrip()[:-1], dumps(added)[1:])) if added else self.raw

    def prefill_in(self, body: Json) -> str:
        """Return the text that the reply to this body continues: the client's prefill, or the model's own reply."""
        messages = body.get("messages")
        if not (isinstance(messages, list) and messages and self.messages):
            return ""
        is_ours = len(messages) > len(self.messages)
        return Conversation(messages[-1:]).prefill if self.continues or is_ours else ""

    def allows(self, name: str) -> bool:
        """Say whether `tool_choice` admits this tool."""
        return not self._chosen or name in self._chosen

    def allowed_tools(self) -> list[Json]:
        return [tool for tool in self.tools if name_of(tool) and self.allows(name_of(tool))]

    def unused_name(self, name: str) -> str:
        """Return a name for a function of our own, which the parser takes for none of the client's tools."""
        while self.context.tools.find(name):
            name = f"my_{name}"
        return name

    def is_typed_answer(self, text: str) -> bool:
        """Say whether the client asked for a format, and the text fits it."""
        if self.format is None:
            return False
        try:
            value = loads(answer_in(text).encode(errors="replace"))
        except ValueError:
            return False
        is_of_objects = self.format.get("type", "object") == "object"
        return isinstance(value, dict) == is_of_objects and not fault(value, self.format)
