"""Messages and calls, as any API, agent or harness writes them, in the shape of Chat Completions."""

import json

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json, dig, objects
from callmend.bench.traces.fields import Fields
from callmend.parsers import text_of
from callmend.turn.values import Output

_ROLES = {
    **dict.fromkeys(("model", "ai", "gpt"), "assistant"),
    **dict.fromkeys(("toolresult", "function", "observation"), "tool"),
    "human": "user",
}
_CALL_PARTS = ("tool_use", "toolCall", "tool-call", "tool", "function_call", "custom_tool_call")
_RESULT_PARTS = ("tool_result", "tool-result", "function_call_output", "custom_tool_call_output")
_CUT_OFF = ("length", "max_tokens", "MAX_TOKENS", "max_output_tokens", "model_length")
_ID = ("toolcallid", "tooluseid", "callid", "id")


def role_of(message: Json) -> str:
    role = str(dig(message, "role") or dig(message, "from") or "").lower()
    return _ROLES.get(role, role)


def chat_messages(message: dict[str, Json]) -> list[dict[str, Json]]:
    """Convert a message, or an item of the Responses API. Tool results that it holds as parts become messages."""
    role = role_of(message)
    content = Fields(message).get("content", "parts", "value", "text") if role else [message]
    texts, thoughts, calls, results = _sorted_parts(content)
    if role == "tool":
        return results or [_result(message, content)]
    if role and role != "assistant":
        return results if results and not texts else [*results, {"role": role, "content": "\n".join(texts)}]
    if not role and not (thoughts or calls):
        return results
    listed = message.get("tool_calls") or message.get("toolCalls") or message.get("function_call")
    calls += [chat_call(call) for call in objects(listed if isinstance(listed, list) else [listed])]
    thought = text_of(message.get("reasoning") or message.get("reasoning_content") or message.get("thinking"))
    reply = {"role": "assistant", "content": "".join(texts), "reasoning": thought or "\n".join(thoughts)}
    return [reply | {"tool_calls": calls}, *results]


def _sorted_parts(content: Json) -> tuple[list[str], list[str], list[Json], list[Json]]:
    """Sort the parts of a content into texts, thoughts, calls and results."""
    texts = []
    thoughts = []
    calls = []
    results = []
    for part in content if isinstance(content, list) else [content]:
        kind = dig(part, "type")
        if isinstance(part, str):
            texts.append(part)
        elif kind in ("thinking", "reasoning") or dig(part, "thought") is True:
            thoughts.append(text_of(Fields(part).get("thinking", "reasoning", "text", "content", "summary")))
        elif kind in _CALL_PARTS or isinstance(dig(part, "functionCall"), dict):
            call = part.get("functionCall") or part
            calls.append(chat_call(call))
            results += results_within(call)
        elif kind in _RESULT_PARTS or isinstance(dig(part, "functionResponse"), dict):
            result = part.get("functionResponse") or part
            results.append(_result(result, Fields(result).get("content", "output", "response", "result")))
        elif isinstance(dig(part, "text"), str):
            texts.append(part["text"])
    return texts, thoughts, calls, results


def chat_call(call: dict[str, Json]) -> Json:
    fields = Fields(call.get("function"), call.get("state"), call)
    name = fields.get("name", "tool", "toolname", "functionname", "function", "action")
    arguments = fields.get("arguments", "args", "input", "parameters", "params", "kwargs", "toolinput", "actioninput")
    if call.get("type") == "custom_tool_call":
        arguments = {"input": arguments}
    return tool_call(str(fields.get(*_ID) or ""), name if isinstance(name, str) else "", arguments or {})


def results_within(call: dict[str, Json]) -> list[Json]:
    """Return the result of a call that is stored with it, as OpenCode and most harnesses do."""
    outcome = Fields(call.get("state"), call).get("result", "output", "observation", "response", "error")
    return [] if outcome is None else [_result(call, outcome)]


def _result(source: Json, content: Json) -> Json:
    text = text_of(dig(content, "output") or content)
    if content and not text:
        text = json.dumps(content, ensure_ascii=False)
    return {"role": "tool", "tool_call_id": str(Fields(source).get(*_ID) or ""), "content": text}


def said_in(reply: dict[str, Json], fields: Fields) -> Output:
    """Make an output of a message from `chat_messages`, and of the fields that stood around it."""
    reason = fields.get("finishreason", "donereason", "stopreason", "finish")
    return Output(reply["content"], reply["reasoning"], reply["tool_calls"], "length" if reason in _CUT_OFF else "stop")
