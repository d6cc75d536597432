"""The saved sessions of agents. Each reader takes the records of one file, in order."""

from collections.abc import Iterable, Iterator

from callmend.adapters.jsontext import Json, dig, objects
from callmend.bench.traces.conversation import Entry, entries, replies_in
from callmend.bench.traces.reply import Record, TraceReply


def is_hermes(value: Json) -> bool:
    return "started_at" in value and "source" in value and isinstance(value.get("messages"), list)


def is_cline(value: Json) -> bool:
    return "sessionId" in value and isinstance(value.get("messages"), list)


def read_whole(record: Record) -> Iterator[TraceReply]:
    return replies_in(entries(record.value, record.where))


def is_opencode(value: Json) -> bool:
    return isinstance(value.get("info"), dict) and isinstance(value.get("messages"), list)


def read_opencode(record: Record) -> Iterator[TraceReply]:
    messages = [
        message["info"] | {"parts": message.get("parts")}
        for message in objects(record.value["messages"])
        if isinstance(message.get("info"), dict)
    ]
    return replies_in(entries({"messages": messages}, record.where))


def is_codex(value: Json) -> bool:
    kind = value.get("type")
    return isinstance(value.get("payload"), dict) and kind not in (None, "request", "response")


def read_codex(records: Iterable[Record]) -> Iterator[TraceReply]:
    def items() -> Iterator[Entry]:
        model = None
        for line, where, _ in records:
            if line["type"] == "turn_context":
                model = line["payload"].get("model")
            elif line["type"] == "response_item":  # events repeat the same text
                yield Entry(line["payload"], where, {"model": model})

    return replies_in(items())


def is_qwen(value: Json) -> bool:
    return "type" in value and ({"sessionId", "uuid"} <= value.keys() or dig(value, "message", "parts") is not None)


def read_qwen(records: Iterable[Record]) -> Iterator[TraceReply]:
    lines = (record for record in records if isinstance(record.value.get("message"), dict))
    return replies_in(Entry(line["message"], where, {"model": line.get("model")}) for line, where, _ in lines)


def is_pi(value: Json) -> bool:
    kind = value.get("type")
    return kind == "session" or (kind == "message" and "message" in value) or (kind is not None and "parentId" in value)


def read_pi(records: Iterable[Record]) -> Iterator[TraceReply]:
    def messages() -> Iterator[Entry]:
        tools: dict[str, Json] = {}
        for line, where, _ in records:
            if isinstance(message := line.get("message"), dict):
                gone = [dig(tool, "name") for tool in objects(message.get("toolsRemoved"))]
                tools = {name: tool for name, tool in tools.items() if name not in gone}
                tools |= {str(tool.get("name")): tool for tool in objects(message.get("toolsAdded"))}
                yield Entry(message, where, {"tools": list(tools.values())})

    return replies_in(messages())
