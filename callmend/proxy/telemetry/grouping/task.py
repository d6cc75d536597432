"""The user's own words, without the blocks of context and the reminders that agents put around them."""

import re
from enum import IntEnum
from itertools import takewhile

from callmend.adapters.wire.jsontext import Json, objects
from callmend.parsers import Conversation, is_result, is_user_turn, text_of

_OPENING_TAG = re.compile(r"^[ \t]*<([A-Za-z][\w -]{0,40}?)(?: \w+=[^>\n]{0,200})?>", re.MULTILINE)
# A block with such a name holds the user's words, as in <task> or <user_query>. Any other holds the agent's.
_USERS_BLOCK = re.compile(r"task|feedback|command-(?:name|args)|user[_-](?:query|message|input|request|prompt)")


class _Source(IntEnum):
    """Where words were found. The lower, the surer it is that they are the user's."""

    USERS_BLOCK = 0
    PLAIN_TEXT = 1
    BESIDE_BLOCKS = 2


def task_of(conversation: Conversation) -> str:
    """Find what the user last asked for, or "" if no message has words of the user's."""
    messages = conversation.messages
    for start in reversed(range(len(messages))):
        if not _opens_a_request(messages, start):
            continue
        in_a_row = takewhile(lambda message: message.get("role") != "assistant", messages[start:])
        words = _surest_words([message for message in in_a_row if is_user_turn(message)])
        if words:
            return words
    return ""


def own_words(message: Json) -> str:
    """Give the user's own words in one message, or "" if it holds only an agent's blocks."""
    return _surest_words([message])


def _opens_a_request(messages: list[Json], position: int) -> bool:
    """Say whether the user begins to speak here. A message right after a result is usually the agent's reminder."""
    if not is_user_turn(messages[position]):
        return False
    if position == 0:
        return True
    before = messages[position - 1]
    return before.get("role") != "user" and not is_result(before)


def _surest_words(messages: list[Json]) -> str:
    found = [_words_in(text) for message in messages for text in _texts_of(message)]
    spoken = [(source, words) for source, words in found if words]
    return min(spoken, key=lambda pair: pair[0])[1] if spoken else ""


def _texts_of(message: Json) -> list[str]:
    content = message.get("content")
    return [text_of([part]) for part in objects(content)] or [text_of(content)]


def _words_in(text: str) -> tuple[_Source, str]:
    """Take out each block that opens a line, as in <environment_details>...</environment_details>."""
    outside = []
    users_blocks = []
    unclosed = set()  # so that no closing tag is sought in vain twice
    position = 0
    for tag in _OPENING_TAG.finditer(text):
        name = tag[1]
        if tag.start() < position or name in unclosed:
            continue
        closing = f"</{name}>"
        end = text.find(closing, tag.end())
        if end < 0:
            unclosed.add(name)
            continue
        if _USERS_BLOCK.fullmatch(name):
            users_blocks.append(text[tag.end() : end].strip())
        outside.append(text[position : tag.start()])
        position = end + len(closing)

    if users_blocks:
        return _Source.USERS_BLOCK, " ".join(users_blocks).strip()
    if not outside:
        return _Source.PLAIN_TEXT, text.strip()
    return _Source.BESIDE_BLOCKS, "".join([*outside, text[position:]]).strip()
