"""Claude Code's saved sessions, and its `stream-json` output. Both give each block of a reply a line of its own."""

from collections.abc import Iterable, Iterator

from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.conversation import Entry, replies_in
from callmend.bench.traces.reply import Record, TraceReply
from callmend.parsers import text_of


def is_line(value: Json) -> bool:
    if value.get("type") in ("user", "assistant"):
        return dig(value, "message", "role") == value["type"] and dig(value, "message", "content") is not None
    return value.get("type") == "api-request-shape" or (value.get("subtype") == "init" and "session_id" in value)


def read_session(records: Iterable[Record]) -> Iterator[TraceReply]:
    return replies_in(_joined(records))


def _joined(records: Iterable[Record]) -> Iterator[Entry]:
    """Join the blocks of each reply. A call runs as soon as it is written, so its result may stand between them."""
    held: list[Entry] = []  # a reply, and what has followed it
    reply_id = None
    tools = None
    seen = set()
    for line, where, *_ in records:
        message = line.get("message")
        if line.get("type") not in ("user", "assistant"):
            tools = dig(line, "shape", "tools") or line.get("tools") or tools
        elif "uuid" in line and str(line["uuid"]) in seen:
            continue
        elif line["type"] == "user":
            held.append(Entry(message, where))
            if not any(block.get("type") == "tool_result" for block in _blocks(message)):
                reply_id = None
        elif message.get("id") and reply_id == (message["id"], line.get("requestId"), line.get("requestRef")):
            held[0].message["content"] += _blocks(message)
            held[0].message["stop_reason"] = message.get("stop_reason")
        else:
            yield from held
            held = [_reply(line, where, tools)]
            reply_id = message.get("id"), line.get("requestId"), line.get("requestRef")
        seen.add(str(line.get("uuid")))
    yield from held


def _reply(line: Json, where: str, tools: Json) -> Entry:
    """Start a reply. Of the messages that Claude Code writes itself, only those that report a failure count."""
    message = line["message"]
    has_failed = bool(line.get("isApiErrorMessage") or line.get("error"))
    is_own = message.get("model") == "<synthetic>"
    said: Json = {"content": [], "error": text_of(message["content"]), "model": None} if has_failed and is_own else {}
    names = [name for name in tools if isinstance(name, str)] if isinstance(tools, list) else []
    facts = {"identity": str(line.get("uuid") or ""), "offered": names}
    around = {"tools": tools, "time": line.get("timestamp")}
    return Entry(message | {"content": _blocks(message)} | said, where, around, facts, has_failed or not is_own)


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
