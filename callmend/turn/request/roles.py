"""Changes to the roles of a conversation, for templates that take only some orders. No message is lost.

A message is only ever joined to the one before it, so the start of a conversation keeps its bytes as it grows.
"""

from itertools import groupby

from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import SYSTEM_ROLES, first_turn, merged

_EMPTY_TURN = {"role": "user", "content": "(The conversation starts here.)"}
_FROM_SYSTEM = "[System message]"
_FROM_USER = "[User message]"


def in_plain_roles(messages: list[Json]) -> list[Json]:
    """Give at most one system message, and then turns that alternate."""
    messages = with_one_system_message(messages)
    messages = with_runs_merged(messages)
    return with_user_inside_results(messages)


def with_one_system_message(messages: list[Json]) -> list[Json]:
    """Merge the leading system messages, and join each later one to the message before it.

    Moved to the top, a later one would void the prompt cache. As a turn of the user's after a result, it would make
    many templates drop the model's earlier thoughts.
    """
    start = first_turn(messages)
    changed = [merged(*messages[:start]) | {"role": "system"}] if start else []
    is_open = False  # the last message is a system message that stands as a turn of the user's
    for message in messages[start:]:
        role = message.get("role")
        if role in SYSTEM_ROLES and changed[-1].get("role") in ("user", "tool"):
            changed[-1] = merged(changed[-1], _labelled(_FROM_SYSTEM, message))
        elif role in SYSTEM_ROLES:
            changed.append(_labelled(_FROM_SYSTEM, message))
            is_open = True
        elif role == "user" and is_open:
            changed[-1] = merged(changed[-1], _labelled(_FROM_USER, message))
            is_open = False
        else:
            changed.append(message)
            is_open = False
    return changed


def without_system_role(messages: list[Json]) -> list[Json]:
    """Put the system message at the start of the user's first turn."""
    messages = with_one_system_message(messages)
    if not first_turn(messages):
        return messages
    instructions = messages[0] | {"role": "user"}
    if len(messages) > 1 and messages[1].get("role") == "user":
        return [merged(instructions, messages[1]), *messages[2:]]
    return [instructions, *messages[1:]]


def with_runs_merged(messages: list[Json]) -> list[Json]:
    """Merge the user's messages that stand in a row, and likewise the assistant's."""
    changed: list[Json] = []
    for role, group in groupby(messages, lambda message: message.get("role")):
        run = list(group)
        if role in ("user", "assistant") and len(run) > 1:
            changed.append(merged(*run))
        else:
            changed += run
    return changed


def with_user_inside_results(messages: list[Json]) -> list[Json]:
    """Join a message of the user's to the result before it."""
    changed: list[Json] = []
    for message in messages:
        if message.get("role") == "user" and changed and changed[-1].get("role") == "tool":
            changed[-1] = merged(changed[-1], _labelled(_FROM_USER, message))
        else:
            changed.append(message)
    return changed


def with_user_first(messages: list[Json]) -> list[Json]:
    """Add a turn of the user's where another role opens the conversation. No other rewrite invents words."""
    start = first_turn(messages)
    if start < len(messages) and messages[start].get("role") == "user":
        return messages
    return [*messages[:start], _EMPTY_TURN, *messages[start:]]


def _labelled(label: str, message: Json) -> Json:
    return merged({"role": "user", "content": label}, message)
