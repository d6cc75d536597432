"""Mending a whole response that the caller already holds. The gate decides, as it does in the proxy."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from callmend.adapters.clients import ChatPassThrough, ClientApi, Messages, OllamaPassThrough, Responses
from callmend.adapters.wire import CHAT, EngineApi, Event
from callmend.adapters.wire.jsontext import Json, loads, objects, present
from callmend.adapters.wire.messages import reasoning_in
from callmend.library import InputError
from callmend.library.messages import is_clients_call, read_messages
from callmend.library.options import Names, RulesOption, read_habit, read_policy
from callmend.library.tools import read_tools
from callmend.library.values import described, plain, read_finish_reason, translated
from callmend.parsers import text_of
from callmend.turn.gate import decide
from callmend.turn.values import Decision, Output, Request

AnyResponse = TypeVar("AnyResponse")


@dataclass(frozen=True)
class _BlockLayout:
    """Where a response of Messages or of Responses keeps what. Any other block, such as a hosted tool's, is kept."""

    history_key: str
    blocks_key: str
    finish_keys: tuple[str, ...]
    text_type: str
    thought_type: str
    is_call: Callable[[Json], bool]
    call_id_key: str

    def is_text(self, block: Json) -> bool:
        return bool(block.get("type") == self.text_type)

    def is_read(self, block: Json) -> bool:
        return self.is_text(block) or self.is_call(block) or block.get("type") == self.thought_type


_LAYOUTS: dict[type[ClientApi], _BlockLayout] = {
    Messages: _BlockLayout(
        history_key="messages",
        blocks_key="content",
        finish_keys=("stop_reason",),
        text_type="text",
        thought_type="thinking",
        is_call=lambda block: block.get("type") == "tool_use",
        call_id_key="id",
    ),
    Responses: _BlockLayout(
        history_key="input",
        blocks_key="output",
        finish_keys=("status", "incomplete_details"),
        text_type="message",
        thought_type="reasoning",
        is_call=is_clients_call,
        call_id_key="call_id",
    ),
}


def mend(
    response: AnyResponse,
    request: Mapping[str, Any],
    *,
    rules: RulesOption = None,
    marked_only: Names = (),
    habit: Names = None,
) -> AnyResponse:
    """Return the response with its calls recovered and repaired, in the type that it came in.

    `request` holds the keywords with which it was asked for. A response that needs nothing is returned as it is, and
    any other as a copy. Without `habit`, the ids of the conversation's calls tell how the model makes its calls.
    """
    body: Json = response if isinstance(response, Iterator) else plain(response)  # a stream must not be used up
    client_api = _read_request(_api_of(body), request)
    policy = read_policy(rules, marked_only)
    known_habit = None if habit is None else read_habit(habit, policy.rules)
    asked = Request.of(client_api, policy, known_habit)
    mended = _mended_blocks(body, asked, client_api) if client_api.translates else _mended_choices(body, asked)
    changes = {key: value for key, value in mended.items() if value != body.get(key)}
    return cast(AnyResponse, _updated(response, changes))


def _api_of(response: Json) -> type[ClientApi]:
    if isinstance(response, dict):
        choices = objects(response.get("choices"))
        if choices and all(isinstance(choice.get("message"), dict) for choice in choices):
            return ChatPassThrough
        if isinstance(response.get("message"), dict) and response.get("done"):
            return OllamaPassThrough
        if isinstance(response.get("output"), list):
            return Responses
        if response.get("type") == "message" and "usage" in response and isinstance(response.get("content"), list):
            return Messages
    raise InputError(
        f"`response` is {described(response)}. Give a whole response of Chat Completions, Responses, Messages or "
        "Ollama's chat. For a stream, use callmend.Stream or callmend.Transport."
    )


def _read_request(api: type[ClientApi], request: Any) -> ClientApi:
    history_key = _LAYOUTS[api].history_key if api in _LAYOUTS else "messages"
    if not (isinstance(request, Mapping) and history_key in request):
        raise InputError(
            f"`request` is {described(request)}. Give the keywords that this response was asked for with, "
            f"such as {{'{history_key}': ..., 'tools': ...}}."
        )
    fields = plain(request)
    for key in ("previous_response_id", "conversation"):
        if fields.get(key):
            raise InputError(f"`request` has {key}, and callmend cannot see that history. Give all of it as `input`.")
    tools = read_tools(fields.get("tools"))
    messages = read_messages(fields[history_key])
    # The adapter reads the rest: the instructions, the limits on calls, and how the client knows its tools.
    offers = [item for item in objects(fields[history_key]) if "tools" in item]
    client_api = translated(api, fields | {history_key: offers}, "request")
    client_api.body["messages"] += messages
    if not client_api.translates:
        client_api.body["tools"] = tools
    return client_api


def _output_of(message: Json, finish_reason: str | None) -> Output:
    output = Output(text_of(message.get("content")), reasoning_in(message), objects(message.get("tool_calls")))
    is_cut = read_finish_reason(finish_reason) == "length"
    as_given = replace(output, finish_reason=finish_reason)
    return as_given if as_given.is_cut == is_cut else replace(output, finish_reason="length")


def _mended_choices(response: Json, request: Request) -> Json:
    """Mend a response of Chat Completions or of Ollama, which needs no translation."""
    mended = plain(response)
    for index, message, finish_reason in request.api.parts(mended):
        output = _output_of(message, finish_reason)
        decision = decide(request, output)
        if decision.content != output.content:
            message["content"] = decision.content
        if decision.tool_calls != output.tool_calls:
            message["tool_calls"] = _calls_in(request.api, decision) or None
        if decision.finish_reason and decision.finish_reason != output.finish_reason:
            request.api.set_finish(mended, index, decision.finish_reason)
    return mended


def _calls_in(api: EngineApi, decision: Decision) -> list[Json]:
    return [api.call(call, position, stream=False) for position, call in enumerate(decision.tool_calls)]


def _mended_blocks(response: Json, request: Request, client_api: ClientApi) -> Json:
    """Mend a response of Messages or of Responses. Its text and calls are written anew if the gate changes them."""
    layout = _LAYOUTS[type(client_api)]
    blocks = objects(response[layout.blocks_key])
    finish_reason = read_finish_reason(response.get(layout.finish_keys[0]))
    output = _output_of(_as_one_message(list(filter(layout.is_read, blocks)), client_api), finish_reason)
    decision = decide(request, output)
    written = _written(client_api, decision)

    has_new_text = decision.content != output.content
    if has_new_text:
        blocks = list(filterfalse(layout.is_text, blocks))
        blocks += filter(layout.is_text, written[layout.blocks_key])
    if has_new_text or decision.tool_calls != output.tool_calls:  # calls stay behind the text
        old_calls = {call.get(layout.call_id_key): call for call in filter(layout.is_call, blocks)}
        blocks = list(filterfalse(layout.is_call, blocks))
        for call in filter(layout.is_call, written[layout.blocks_key]):
            old_call = old_calls.get(call[layout.call_id_key], {})
            blocks.append(old_call | call | present({"id": old_call.get("id")}))

    mended = response | {layout.blocks_key: blocks}
    if decision.finish_reason != finish_reason:
        mended |= {key: written[key] for key in layout.finish_keys}
    return mended


def _as_one_message(blocks: list[Json], client_api: ClientApi) -> Json:
    """Read a response's blocks as its adapter reads them in a history."""
    history = blocks if isinstance(client_api, Responses) else [{"role": "assistant", "content": blocks}]
    request = {_LAYOUTS[type(client_api)].history_key: history}
    messages = translated(type(client_api), request, "response").body["messages"]
    return messages[0] if messages else {}


def _written(client_api: ClientApi, decision: Decision) -> Json:
    """Write a decision as a whole response of the client's API."""
    message = {"role": "assistant", "content": decision.content, "tool_calls": _calls_in(CHAT, decision)}
    choice = {"index": 0, "message": message, "finish_reason": decision.finish_reason}
    return loads(client_api.whole(Event({"choices": [choice]})))


def _updated(response: Any, changes: Json) -> Any:
    """Copy a dictionary or a pydantic model, with some of its fields changed."""
    if not changes:
        return response
    if isinstance(response, Mapping):
        return {**response, **changes}
    fields = plain(response) | changes
    try:
        rebuilt = type(response).model_validate(fields)
    except ValidationError:  # the SDKs accept responses that do not fit their types, and local engines send such
        rebuilt = type(response).model_construct(**fields)
    return response.model_copy(update={key: getattr(rebuilt, key) for key in changes})
