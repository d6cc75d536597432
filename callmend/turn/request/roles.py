"""A conversation in the roles and the order that every template takes. No message is lost."""

from itertools import groupby

from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import SYSTEM_ROLES, first_turn, merged

_NOTED = {"role": "assistant", "content": "Noted."}
_GO_ON = {"role": "user", "content": "Go on."}


def has_late_system(messages: list[Json]) -> bool:
    return any(message.get("role") in SYSTEM_ROLES for message in messages[1:])


def in_plain_roles(messages: list[Json]) -> list[Json]:
    """One system message, then the user, then turns that alternate.

    A later system message is said by the user where it stands: moved to the top, it would void the prompt cache.
    """
    leading = first_turn(messages)
    renamed = [
        message | {"role": "system" if at < leading else "user"} if message.get("role") in SYSTEM_ROLES else message
        for at, message in enumerate(messages)
    ]
    plain: list[Json] = []
    for role, run in groupby(renamed, lambda message: message.get("role")):
        same = list(run)
        before = plain[-1].get("role") if plain else "system"
        if before == "system" and role not in ("system", "user"):
            plain.append(_GO_ON)
        if before == "tool" and role == "user":
            plain.append(_NOTED)
        plain += map(merged, same) if role == "tool" else [merged(*same)]
    return [*plain, _GO_ON] if leading and len(plain) == 1 else plain


def without_system_role(messages: list[Json]) -> list[Json]:
    if not any(message.get("role") in SYSTEM_ROLES for message in messages):
        return messages
    return in_plain_roles([m | {"role": "user"} if m.get("role") in SYSTEM_ROLES else m for m in objects(messages)])
