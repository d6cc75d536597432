"""Leaving out pictures that the engine refuses, each with a note in its place."""

from callmend.adapters.wire.jsontext import Json, objects
from callmend.parsers import text_of

_NOTE = "[An image stood here. It was left out, because the engine would not take it.]"


def count_pictures(messages: list[Json]) -> int:
    return sum(map(_count_in, messages))


def is_question_about_a_picture(messages: list[Json]) -> bool:
    """Say whether the user has just sent a picture. An answer without it would be to another question.

    Translations, and many agents, show a result's pictures in a user's message right after it. Those do not count.
    """
    roles = [message.get("role") for message in messages[-2:]]
    return roles[-1:] == ["user"] and roles[0] != "tool" and _count_in(messages[-1]) > 0


def with_newest_pictures(messages: list[Json], kept: int) -> list[Json]:
    """Leave out all pictures but the `kept` newest."""
    surplus = count_pictures(messages) - kept
    changed = []
    for message in messages:
        count = min(surplus, _count_in(message))
        changed.append(_without_first(message, count) if count > 0 else message)
        surplus -= count
    return changed


def _count_in(message: Json) -> int:
    if isinstance(images := message.get("images"), list):
        return len(images)
    return sum("image_url" in part for part in objects(message.get("content")))


def _without_first(message: Json, count: int) -> Json:
    if isinstance(images := message.get("images"), list):
        text = "\n".join(filter(None, [text_of(message.get("content")), *[_NOTE] * count]))
        return message | {"content": text, "images": images[count:]}
    parts = objects(message["content"])
    places = [place for place, part in enumerate(parts) if "image_url" in part]
    for place in places[:count]:
        parts[place] = {"type": "text", "text": _NOTE}
    is_text = all(part.get("type") == "text" for part in parts)
    return message | {"content": text_of(parts) if is_text else parts}
