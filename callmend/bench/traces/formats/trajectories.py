"""What agents save on benchmarks: Harbor's ATIF, and the files of SWE-agent, mini-swe-agent and OpenHands."""

import re
from collections.abc import Iterator

from callmend.adapters.wire.jsontext import Json, dig, object_in, objects
from callmend.bench.traces.conversation import Entry, replies_in
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.formats.bodies import choices_in, chunks_in
from callmend.bench.traces.formats.logs import replies_to
from callmend.bench.traces.reply import COPY, Item, Note, Record
from callmend.parsers import text_of

_COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
_BASH = {"name": "bash", "parameters": _COMMAND}
_RESPOND_ACTION = re.compile(r'Action:\s*\{\s*"name":\s*"respond"')
_ACTION = re.compile(r"```bash[ \t]*\n")


def is_atif(value: Json) -> bool:
    return str(value.get("schema_version")).startswith("ATIF") and isinstance(value.get("steps"), list)


def read_atif(record: Record) -> Iterator[Item]:
    trajectory = record.value
    steps = objects(record.value.get("steps"))
    agent = {"model": dig(trajectory, "agent", "model_name"), "tools": dig(trajectory, "agent", "tool_definitions")}

    def messages() -> Iterator[Entry]:
        for position, step in enumerate(steps):
            where = f"{record.where} steps[{position}]"
            role = step.get("source")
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


def is_openhands(value: Json) -> bool:
    """Recognise a log of OpenHands' text mode, which has each reply as it was written and as it was read."""
    return isinstance(dig(value.get("raw_response") or value.get("fncall_response"), "choices"), list)


def read_openhands(record: Record) -> Iterator[Item]:
    """Read a log, whose `response` is the written reply in version 0 and the converted one since."""
    log = record.value
    tools = objects(record.value.get("tools"))
    written, read = (log.get(key) or log.get("response") for key in ("raw_response", "fncall_response"))
    has_call = any(dig(choice, "message", "tool_calls") for choice in objects(dig(read, "choices")))
    body = {"messages": log.get("raw_messages") or log.get("fncall_messages") or log.get("messages")}
    around = log | {"tools": [tool for tool in tools if tool.keys() & {"function", "parameters"}]}
    for reply in replies_to(body, chunks_in(written), record.where, around):
        reply.decoded = has_call and not reply.raw.tool_calls
        reply.offered = [str(tool.get("name", "")) for tool in tools]
        yield reply


def is_swe_agent(value: Json) -> bool:
    return isinstance(value.get("trajectory"), list) and isinstance(value.get("history"), list)


def read_swe_agent(record: Record) -> Iterator[Item]:
    """Read the `history`, which `trajectory` repeats. Without native calls, the agent reads an `action` itself."""
    around = {"model": dig(object_in(record.value.get("replay_config")), "agent", "model", "name")}

    def entry(position: int, message: Json) -> Entry:
        facts = {"decoded": bool(message.get("action") and not message.get("tool_calls"))}
        return Entry(message, f"{record.where} history[{position}]", around, facts, not message.get("is_demo"))

    return replies_in(entry(*pair) for pair in enumerate(objects(record.value["history"])))


def is_tau_bench(value: Json) -> bool:
    return "task_id" in value and isinstance(value.get("traj"), list)


def read_tau_bench(record: Record) -> Iterator[Item]:
    """Read an episode of tau-bench, whose ReAct agents also speak to the user through an action, `respond`."""
    around = Fields(record.value).shared()
    messages = objects(record.value["traj"])
    entries = (Entry(message, f"{record.where} traj[{at}]", around) for at, message in enumerate(messages))
    for reply in replies_in(entries):
        reply.decoded = bool(_RESPOND_ACTION.search(reply.raw.content))
        yield reply


def is_mini(value: Json) -> bool:
    is_named = str(value.get("trajectory_format")).startswith("mini-swe-agent") or dig(value, "info", "model_stats")
    return bool(is_named) and isinstance(value.get("messages"), list)


def read_mini(record: Record) -> Iterator[Item]:
    """Read a trajectory. Version 1 and the text models of version 2 offer no tools, and read commands as text."""
    messages = objects(record.value["messages"])
    config = dig(record.value, "info", "config", "model")
    is_first_version = record.value.get("trajectory_format") in (None, "mini-swe-agent-1")
    reads_text = is_first_version or dig(config, "action_regex") is not None
    around = {"model": dig(config, "model_name"), "tools": [] if reads_text else [_BASH]}

    def entries() -> Iterator[Entry]:
        for position, message in enumerate(messages):
            where = f"{record.where} messages[{position}]"
            extra = message.get("extra")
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
        reply.body.setdefault("tools", [])
        yield reply
    for message in messages:
        if dig(message, "extra", "interrupt_type") == "FormatError" and not _stored_reply(message):
            yield Note("replies that the agent rejected and did not store")


def _stored_reply(message: Json) -> Json:
    """Return the reply as a choice. If the agent rejected it, only the error message that follows holds it."""
    extra = message.get("extra")
    choice = next(choices_in(chunks_in(dig(extra, "response") or [message | {"error": None}])), {})
    if message.get("role") == "assistant":
        return choice | {"message": {"reasoning": dig(choice, "message", "reasoning")} | message}
    text = dig(extra, "model_response")
    return choice or (isinstance(text, str) and {"message": {"content": text}})
