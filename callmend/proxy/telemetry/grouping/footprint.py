"""What a turn shows of the conversation that it belongs to.

Only the start and the end of the messages are read, so a long conversation costs no more than a short one.
"""

import json
import re
from itertools import islice, takewhile
from typing import NamedTuple
from zlib import crc32

from callmend.adapters.wire.jsontext import Json, objects
from callmend.adapters.wire.messages import SYSTEM_ROLES, arguments_of, name_of
from callmend.parsers import Conversation, answer_in, is_result, is_user_turn, text_of
from callmend.proxy.telemetry.grouping.task import own_words

_LATEST_REPLIES = 3  # an agent may add a message in the model's name, or a turn may be missing from a trace
_OPENING_MESSAGES = 8
_RANDOM_ID_LENGTH = 8  # a shorter id, such as call_0, recurs in other conversations
_SHORTEST_QUOTE = 20
_LONGEST_QUOTE = 2000
_QUOTES = 4


class ReplyKey(NamedTuple):
    """One reply of the model's, in a form that stays the same when an agent sends it back as history."""

    content: int  # a hash of its calls, or of its text if it has none. 0 for an empty reply
    call_ids: frozenset[str]  # only those that are random enough to be unique
    position: int  # how many messages stand before it
    lead_in: int  # a hash of the results right before it


class Footprint(NamedTuple):
    """`opening` is the user's own words before the first reply, and `opening_text` is all the text there."""

    turn_id: str
    answer: ReplyKey
    past_replies: tuple[ReplyKey, ...]  # the latest first
    opening: frozenset[str]
    opening_text: str
    system: int
    tools: frozenset[str]  # the names of those that the model may call
    ends_in_result: bool
    result_quotes: tuple[str, ...]  # lines of the latest results, by which a transcript of this turn is recognised
    answer_quotes: tuple[str, ...]  # lines of an answer without calls, by which a copy of it is recognised


def footprint_of(turn_id: str, conversation: Conversation, tools: list[Json], answer: Json) -> Footprint:
    """Sum up a turn. `answer` is the message that the client got, with its `content` and `tool_calls`."""
    messages = conversation.messages
    backwards = reversed(range(len(messages)))
    replies = islice((at for at in backwards if messages[at].get("role") == "assistant"), _LATEST_REPLIES)
    opening = list(takewhile(lambda message: message.get("role") != "assistant", messages[:_OPENING_MESSAGES]))
    system = [text_of(message.get("content")) for message in opening if message.get("role") in SYSTEM_ROLES]
    said = "" if answer.get("tool_calls") else answer_in(text_of(answer.get("content")))
    return Footprint(
        turn_id=turn_id,
        answer=_key(answer, messages, len(messages)),
        past_replies=tuple(_key(messages[at], messages, at) for at in replies),
        opening=frozenset(own_words(message) for message in opening if is_user_turn(message)) - {""},
        opening_text="\n".join(text_of(message.get("content")) for message in opening),
        system=_digest(*system),
        tools=frozenset(map(name_of, tools)),
        ends_in_result=conversation.ends_in_result,
        result_quotes=_quotes("\n".join(_results_before(messages, len(messages)))[:_LONGEST_QUOTE]),
        answer_quotes=_quotes(said),
    )


def _key(reply: Json, messages: list[Json], position: int) -> ReplyKey:
    """Leave out what agents change: the spacing of arguments, thinking, text beside calls and the marks in ids."""
    calls = objects(reply.get("tool_calls"))
    if calls:
        content = json.dumps([(name_of(call), arguments_of(call)) for call in calls], sort_keys=True)
    else:
        content = answer_in(text_of(reply.get("content")))
    ids = (re.sub(r"[\W_]|^call", "", str(call.get("id") or "").replace(name_of(call), "")) for call in calls)
    random_ids = frozenset(each for each in ids if len(each.removeprefix("functions")) >= _RANDOM_ID_LENGTH)
    lead_in = _digest(*_results_before(messages, position))
    return ReplyKey(_digest(content), random_ids, position, lead_in)


def _digest(*texts: str) -> int:
    """Hash texts alike in every process, which `hash` does not. Empty text gives 0."""
    return crc32("\n".join(texts).encode(errors="replace"))


def _results_before(messages: list[Json], position: int) -> list[str]:
    backwards = (messages[at] for at in reversed(range(position)))
    since_reply = takewhile(lambda message: message.get("role") != "assistant", backwards)
    return [text_of(message.get("content")) for message in since_reply if is_result(message)]


def _quotes(text: str) -> tuple[str, ...]:
    """Pick long lines of the text's end, since an agent may cut the model's notes from the start of a summary."""
    lines = [line.strip() for line in text.splitlines()]
    long_lines = [line[:_LONGEST_QUOTE] for line in lines if len(line) >= _SHORTEST_QUOTE]
    return tuple(long_lines[-_QUOTES:])
