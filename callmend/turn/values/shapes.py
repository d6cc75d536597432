"""The shape of a conversation: those of its features that a template may handle badly."""

from enum import StrEnum

from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import SYSTEM_ROLES


class Feature(StrEnum):
    """Something in a conversation that a template may handle badly. The value describes it to a user."""

    TOOLS = "tools"
    TEXT_BESIDE_CALL = "text beside a call"
    PARALLEL_CALLS = "two calls in one turn"
    DEVELOPER_ROLE = "instructions in the developer's role"
    SECOND_SYSTEM = "two system messages"
    LATE_SYSTEM = "a system message after the user's"
    SYSTEM_AFTER_RESULT = "a system message after a result"
    REPEATED_ROLE = "two messages of one role in a row"
    USER_AFTER_RESULT = "a user message after a result"
    GREETING = "the assistant speaking first"


Shape = frozenset[Feature]


_START = "start"
# The feature that a role gives a conversation when it follows another role.
_BY_ROLES = {
    (_START, "assistant"): Feature.GREETING,
    ("system", "system"): Feature.SECOND_SYSTEM,
    ("user", "system"): Feature.LATE_SYSTEM,
    ("assistant", "system"): Feature.LATE_SYSTEM,
    ("assistant", "tool"): Feature.TOOLS,
    ("user", "tool"): Feature.TOOLS,
    ("tool", "system"): Feature.SYSTEM_AFTER_RESULT,
    ("user", "user"): Feature.REPEATED_ROLE,
    ("assistant", "assistant"): Feature.REPEATED_ROLE,
    ("tool", "user"): Feature.USER_AFTER_RESULT,
}
_OF_PLAIN_CHATS = {
    Feature.GREETING,
    Feature.DEVELOPER_ROLE,
    Feature.SECOND_SYSTEM,
    Feature.LATE_SYSTEM,
    Feature.REPEATED_ROLE,
}

# The shapes in which agents write their tasks, with some of the agents that do so.
AGENT_SHAPES: dict[Shape, str] = {
    frozenset({Feature.TOOLS}): "every agent",
    frozenset({Feature.TOOLS, Feature.TEXT_BESIDE_CALL}): "any agent, when the model says something beside a call",
    frozenset({Feature.TOOLS, Feature.PARALLEL_CALLS}): "any agent, when the model makes two calls at once",
    frozenset({Feature.TOOLS, Feature.REPEATED_ROLE}): "Codex, Crush and Cline",
    frozenset({Feature.TOOLS, Feature.LATE_SYSTEM, Feature.SYSTEM_AFTER_RESULT}): "Claude Code",
    frozenset({Feature.TOOLS, Feature.REPEATED_ROLE, Feature.USER_AFTER_RESULT}): "OpenClaw",
}


def shape_of(messages: list[Json], has_tools: bool) -> Shape:
    """Find the features of a conversation, in one pass. A plain chat in which the turns alternate has none."""
    features = {Feature.TOOLS} if has_tools else set()
    neighbours = set()
    speaker = _START  # the last role but for system messages, which a template may move or drop
    follows_system = False
    for message in messages:
        role = str(message.get("role"))
        if role in SYSTEM_ROLES:
            if role == "developer":
                features.add(Feature.DEVELOPER_ROLE)
            is_second = follows_system and speaker == _START
            neighbours.add(("system" if is_second else speaker, "system"))
            follows_system = True
            continue
        neighbours.add((speaker, role))
        speaker = role
        if calls := message.get("tool_calls"):
            features.add(Feature.TOOLS)
            if message.get("content"):
                features.add(Feature.TEXT_BESIDE_CALL)
            if isinstance(calls, list) and len(calls) > 1:
                features.add(Feature.PARALLEL_CALLS)
    features.update(_BY_ROLES[pair] for pair in neighbours if pair in _BY_ROLES)
    return frozenset(features) if Feature.TOOLS in features else without_tools(frozenset(features))


def without_tools(shape: Shape) -> Shape:
    """Keep the features that a chat without tools can have."""
    return shape & _OF_PLAIN_CHATS
