"""A conversation, read as one reply for each turn of the assistant."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, objects
from callmend.bench.traces.fields import TOOLS, Fields
from callmend.bench.traces.messages import chat_messages, role_of, said_in
from callmend.bench.traces.reply import Session, TraceReply
from callmend.bench.traces.results import is_tool_output
from callmend.files import tools_in

MESSAGES = ("messages", "conversations", "conversation", "chathistory", "transcript")


class Entry(NamedTuple):
    """A message in any shape, and the fields that stood around it."""

    message: dict[str, Json]
    where: str
    around: Json = None
    facts: Json = None  # of its `TraceReply`, where the format states them
    is_reply: bool = True  # or only history: a prompt's example, or a copy


def entries(holder: dict[str, Json], where: str, session: Json = None) -> Iterator[Entry]:
    """Yield the messages of an object that holds a conversation. `session` is its id, if that is unique."""
    fields = Fields(holder)
    shared = fields.shared()
    for position, message in enumerate(objects(fields.get(*MESSAGES))):
        facts = {"identity": f"{session} {position}"} if session else None
        yield Entry(message, f"{where} messages[{position}]", shared, facts)


def history_in(messages: Json) -> list[Json]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else objects(messages)
    return [message for _, message in _turns(Entry(message, "") for message in listed)]


def offered_tools(fields: Fields) -> dict[str, Json]:
    """Return the `tools` of a request body, or nothing if the trace lacks their schemas."""
    tools = list(tools_in(objects(fields.get(*TOOLS))))
    return {"tools": tools} if tools else {}


def replies_in(conversation: Iterable[Entry]) -> Iterator[TraceReply]:
    """Yield a reply for each turn of the assistant, once the message after it is known."""
    session = Session()
    waiting: TraceReply | None = None
    for entry, message in _turns(conversation):
        if waiting:
            waiting.got_result = is_tool_output(message)
            yield waiting
            waiting = None
        if message["role"] == "assistant" and entry.is_reply:
            fields = Fields(entry.message, entry.around)
            facts = fields.facts() | (entry.facts or {})
            output = said_in(message, fields)
            waiting = TraceReply(entry.where, offered_tools(fields), output, session, len(session.messages), **facts)
        session.messages.append(message)
    if waiting:
        yield waiting


def _turns(conversation: Iterable[Entry]) -> Iterator[tuple[Entry, Json]]:
    """Convert messages to Chat Completions. The Responses API cuts a turn into items, which are joined."""
    held: tuple[Entry, Json] | None = None
    for entry in conversation:
        for message in chat_messages(entry.message):
            if held and held[1]["role"] == message["role"] == "assistant" and (_is_item(held[0]) or _is_item(entry)):
                for key in ("content", "reasoning", "tool_calls"):
                    held[1][key] += message[key]
                continue
            if held:
                yield held
            held = entry, message
    if held:
        yield held


def _is_item(entry: Entry) -> bool:
    return not role_of(entry.message)
