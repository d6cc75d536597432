"""The saved sessions of agents. Each reader takes the records of one file, in order."""

from collections.abc import Iterable, Iterator

from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.conversation import Entry, entries, replies_in
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.reply import Record, TraceReply
from callmend.parsers import text_of


def is_hermes(value: Json) -> bool:
    return "started_at" in value and "source" in value and isinstance(value.get("messages"), list)


def is_cline(value: Json) -> bool:
    return "sessionId" in value and isinstance(value.get("messages"), list)


def read_whole(record: Record) -> Iterator[TraceReply]:
    return replies_in(entries(record.value, record.where, Fields(record.value).get("sessionid", "id")))


def is_opencode(value: Json) -> bool:
    messages = value.get("messages")
    is_shaped = isinstance(value.get("info"), dict) and isinstance(messages, list)
    return is_shaped and not any("role" in message for message in objects(messages))


def read_opencode(record: Record) -> Iterator[TraceReply]:
    messages = [
        message["info"] | {"parts": message.get("parts")}
        for message in objects(record.value["messages"])
        if isinstance(message.get("info"), dict)
    ]
    return replies_in(entries({"messages": messages}, record.where, record.value["info"].get("id")))


def is_continue(value: Json) -> bool:
    history = value.get("history")
    return "sessionId" in value and isinstance(history, list) and all("message" in item for item in objects(history))


def read_continue(record: Record) -> Iterator[TraceReply]:
    """Read a session of Continue, which keeps thinking, and an empty message before the reply, as items."""
    items = [item for item in objects(record.value["history"]) if isinstance(item["message"], dict)]

    def messages() -> Iterator[Entry]:
        thought = ""
        for position, item in enumerate(items):
            message = item["message"]
            where = f"{record.where} history[{position}]"
            following = dig(items[position + 1], "message", "role") if position + 1 < len(items) else None
            if message.get("role") == "thinking":
                thought += text_of(message.get("content"))
                continue
            states = objects(item.get("toolCallStates") or [item.get("toolCallState")])
            calls = message.get("toolCalls") or [state.get("toolCall") for state in states]
            if not (message.get("content") or calls) and following in ("thinking", "assistant"):
                continue
            log = (objects(item.get("promptLogs")) or [{}])[-1]
            title = {"model": log.get("modelTitle") or record.value.get("chatModelTitle")}
            message = message | {"toolCalls": calls, "reasoning": thought or dig(item, "reasoning", "text")}
            identity = {"identity": f"{record.value['sessionId']} {position}"}
            yield Entry(message, where, title | Fields(log.get("completionOptions")).shared(), identity)
            thought = ""
            for state in states if following != "tool" else ():
                result = "\n".join(text_of(output.get("content")) for output in objects(state.get("output")))
                yield Entry({"role": "tool", "toolCallId": state.get("toolCallId"), "content": result}, where)

    return replies_in(messages())


def is_codex(value: Json) -> bool:
    kind = value.get("type")
    return isinstance(value.get("payload"), dict) and kind not in (None, "request", "response")


def read_codex(records: Iterable[Record]) -> Iterator[TraceReply]:
    def items() -> Iterator[Entry]:
        model = None
        for line, where, *_ in records:
            if line["type"] == "turn_context":
                model = line["payload"].get("model")
            elif line["type"] == "response_item":  # events repeat the same text
                yield Entry(line["payload"], where, {"model": model, "time": line.get("timestamp")})

    return replies_in(items())


def is_qwen(value: Json) -> bool:
    return "type" in value and dig(value, "message", "parts") is not None


def read_qwen(records: Iterable[Record]) -> Iterator[TraceReply]:
    def entry(line: Json, where: str) -> Entry:
        around = {"model": line.get("model"), "time": line.get("timestamp")}
        return Entry(line["message"], where, around, {"identity": str(line.get("uuid") or "")})

    return replies_in(entry(record.value, record.where) for record in records)


def is_pi(value: Json) -> bool:
    kind = value.get("type")
    return kind == "session" or (kind == "message" and "message" in value) or (kind is not None and "parentId" in value)


def read_pi(records: Iterable[Record]) -> Iterator[TraceReply]:
    def messages() -> Iterator[Entry]:
        tools: dict[str, Json] = {}
        for line, where, *_ in records:
            if isinstance(message := line.get("message"), dict):
                gone = [dig(tool, "name") for tool in objects(message.get("toolsRemoved"))]
                tools = {name: tool for name, tool in tools.items() if name not in gone}
                tools |= {str(tool.get("name")): tool for tool in objects(message.get("toolsAdded"))}
                identity = f"{line.get('id')} {line['timestamp']}" if "timestamp" in line else ""  # a fork copies both
                yield Entry(message, where, {"tools": list(tools.values())}, {"identity": identity})

    return replies_in(messages())


def is_bookkeeping(value: Json) -> bool:
    """Recognise what Claude Code and Qwen Code write between the messages of a session."""
    is_of_session = any(key in value for key in ("sessionId", "leafUuid", "messageId"))
    return "type" in value and (is_of_session or {"session_id", "uuid"} <= value.keys())
