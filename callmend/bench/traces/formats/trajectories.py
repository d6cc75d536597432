"""The trajectories of agents that are run on benchmarks: Harbor's ATIF, and mini-swe-agent's own."""

import re
from collections.abc import Iterator

from callmend.adapters.jsontext import Json, dig, objects
from callmend.bench.traces.conversation import Entry, replies_in
from callmend.bench.traces.formats.bodies import choices_in, chunks_in
from callmend.bench.traces.reply import COPY, Item, Note, Record
from callmend.parsers import text_of

_COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
_BASH = {"name": "bash", "parameters": _COMMAND}
_ACTION = re.compile(r"```bash[ \t]*\n")


def is_atif(value: Json) -> bool:
    return str(value.get("schema_version")).startswith("ATIF") and isinstance(value.get("steps"), list)


def read_atif(record: Record) -> Iterator[Item]:
    trajectory, steps = record.value, objects(record.value.get("steps"))
    agent = {"model": dig(trajectory, "agent", "model_name"), "tools": dig(trajectory, "agent", "tool_definitions")}

    def messages() -> Iterator[Entry]:
        for position, step in enumerate(steps):
            where, role = f"{record.where} steps[{position}]", step.get("source")
            message = step | {"role": "assistant" if role == "agent" else role, "content": step.get("message")}
            around = agent | {"model": step.get("model_name") or agent["model"]}
            identity = f"{trajectory.get('session_id')} {position} {step['timestamp']}" if step.get("timestamp") else ""
            is_reply = not step.get("is_copied_context") and step.get("llm_call_count") != 0
            yield Entry(message, where, around, {"identity": identity}, is_reply)
            for result in objects(dig(step, "observation", "results")):
                yield Entry(
                    {"role": "tool", "id": result.get("source_call_id"), "content": result.get("content")}, where
                )

    yield from (COPY for step in steps if step.get("source") == "agent" and step.get("is_copied_context"))
    yield from replies_in(messages())
    for position, inner in enumerate(objects(trajectory.get("subagent_trajectories"))):
        yield from read_atif(Record(inner, f"{record.where} subagent_trajectories[{position}]"))


def is_mini(value: Json) -> bool:
    is_named = str(value.get("trajectory_format")).startswith("mini-swe-agent") or dig(value, "info", "model_stats")
    return bool(is_named) and isinstance(value.get("messages"), list)


def read_mini(record: Record) -> Iterator[Item]:
    """Version 1, and the text models of version 2, offer no tools: the agent reads a command from the text."""
    messages, config = objects(record.value["messages"]), dig(record.value, "info", "config", "model")
    is_first_version = record.value.get("trajectory_format") in (None, "mini-swe-agent-1")
    reads_text = is_first_version or dig(config, "action_regex") is not None
    around = {"model": dig(config, "model_name"), "tools": [] if reads_text else [_BASH]}

    def entries() -> Iterator[Entry]:
        for position, message in enumerate(messages):
            where, extra = f"{record.where} messages[{position}]", message.get("extra")
            facts = around | {
                "time": dig(extra, "timestamp") or message.get("timestamp") or dig(extra, "response", "created")
            }
            choice = _stored_reply(message)
            if choice:
                said = choice["message"] | {"role": "assistant"}
                has_action = len(_ACTION.findall(text_of(said.get("content")))) == 1 and is_first_version
                decoded = reads_text and bool(dig(extra, "actions") or has_action)
                yield Entry(said, where, facts | {"finish_reason": choice.get("finish_reason")}, {"decoded": decoded})
            if message.get("role") in ("system", "user", "tool") or message.get("type") == "function_call_output":
                yield Entry(message, where)

    for reply in replies_in(entries()):
        reply.request.setdefault("tools", [])
        yield reply
    for message in messages:
        if dig(message, "extra", "interrupt_type") == "FormatError" and not _stored_reply(message):
            yield Note("replies that the agent refused and did not store")


def _stored_reply(message: Json) -> Json:
    """As a choice. A reply that the agent refused stands only in the complaint that follows it."""
    extra = message.get("extra")
    choice = next(choices_in(chunks_in(dig(extra, "response") or [message | {"error": None}])), {})
    if message.get("role") == "assistant":
        return choice | {"message": {"reasoning": dig(choice, "message", "reasoning")} | message}
    text = dig(extra, "model_response")
    return choice or (isinstance(text, str) and {"message": {"content": text}})
