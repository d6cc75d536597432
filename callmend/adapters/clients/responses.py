"""OpenAI's Responses API."""

import itertools
import json
import re
import secrets
import time
from collections.abc import Iterator

from callmend.adapters.clients.responses_request import input_items, to_chat
from callmend.adapters.clients.responses_store import NOTHING_STORED, OwnResponses
from callmend.adapters.clients.responses_tools import BUILTIN_TOOLS, FlatTools, Origin
from callmend.adapters.clients.translation import TextKind, Translation
from callmend.adapters.wire import Failure
from callmend.adapters.wire.calls import argument_object, argument_text, new_id
from callmend.adapters.wire.failure import OVERFLOW_CODE
from callmend.adapters.wire.jsontext import Json, dig
from callmend.adapters.wire.messages import arguments_of, name_of

_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "model": "",
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "reasoning": None,
    "temperature": None,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}
_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}
_TEXT_ITEMS: dict[TextKind, tuple[Json, Json]] = {
    "text": ({"type": "message", "role": "assistant"}, {"type": "output_text", "annotations": [], "logprobs": []}),
    "reasoning": ({"type": "reasoning", "summary": []}, {"type": "reasoning_text"}),
}
_ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
_INPUT_OPENS = re.compile(r'\s*\{\s*"input"\s*:\s*"')
_WHOLE_CHARACTERS = re.compile(
    r"""(?:
        [^"\\]+                                      # plain text
      | \\["\\/bfnrt]                                # \n
      | \\u(?![dD][89abAB])[0-9a-fA-F]{4}            # \u00e9
      | \\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}  # \ud83d\ude00, whose halves must not be parted
    )*+""",
    re.VERBOSE,
)


class Responses(Translation):
    name = "responses"
    carries_broken_arguments = True

    def __init__(self, body: Json, stored: OwnResponses = NOTHING_STORED) -> None:
        self._stored = stored
        self._is_stored = body.get("store") is not False
        super().__init__(body)
        self._head = {"id": _new_id("resp"), "object": "response", "created_at": int(time.time())}
        self._numbers = itertools.count()
        self._output: list[Json] = []
        self._free_form = _FreeFormInput()

    def to_chat(self, body: Json) -> Json:
        self._input = self._stored.written_out(body.get("previous_response_id"), input_items(body))
        self._tools = FlatTools(body.get("tools"), self._input)
        self.left_out = self._tools.hosted
        return to_chat(body, self._input, self._tools)

    def fails_in_stream(self, failure: Failure) -> bool:
        """Send an overflow as an event, since Codex compacts only after `response.failed`."""
        return failure.is_overflow

    def opening(self) -> Iterator[Json]:
        yield self._event("created", response=self._response("in_progress"))
        yield from self.idle()

    def idle(self) -> Iterator[Json]:
        yield self._event("in_progress", response=self._response("in_progress"))

    def text_begins(self, kind: TextKind) -> Iterator[Json]:
        item, part = _TEXT_ITEMS[kind]
        yield self._add_item(item | {"content": []})
        yield self._item_event("content_part.added", content_index=0, part=part | {"text": ""})

    def text_grows(self, kind: TextKind, piece: str) -> Iterator[Json]:
        yield self._item_event(f"{_TEXT_ITEMS[kind][1]['type']}.delta", content_index=0, delta=piece, logprobs=[])

    def text_ends(self, kind: TextKind, text: str) -> Iterator[Json]:
        part = _TEXT_ITEMS[kind][1] | {"text": text}
        yield self._item_event(f"{part['type']}.done", content_index=0, text=text, logprobs=[])
        yield self._item_event("content_part.done", content_index=0, part=part)
        yield self._finish_item({"content": [part]}, is_whole=self.finish_reason not in _CUT_SHORT)

    def call_begins(self, call: Json) -> Iterator[Json]:
        kind = self._origin(call).kind
        if kind == "function":
            yield self._add_call(call, "function_call", arguments="")
        elif kind == "custom":
            self._free_form = _FreeFormInput()
            yield self._add_call(call, "custom_tool_call", input="")
        # A built-in tool's item holds its arguments as an object, so it waits until they are whole.

    def call_grows(self, call: Json, piece: str) -> Iterator[Json]:
        kind = self._origin(call).kind
        if kind == "function":
            yield self._item_event("function_call_arguments.delta", delta=piece)
        elif kind == "custom" and (text := self._free_form.read(piece)):
            yield self._item_event("custom_tool_call_input.delta", delta=text)

    def call_ends(self, call: Json) -> Iterator[Json]:
        kind = self._origin(call).kind
        if kind == "function":
            yield from self._end_function_call(call)
        elif kind == "custom":
            yield from self._end_free_form_call(call)
        else:
            yield from self._builtin_call(call, kind)

    def closing(self) -> Iterator[Json]:
        self._store(self.result())
        response = self.result()
        yield self._event(response["status"], response=response)

    def failing(self, failure: Failure) -> Iterator[Json]:
        error = {"code": OVERFLOW_CODE if failure.is_overflow else "server_error", "message": failure.message}
        # The client may yet refer to the items that it got before the failure.
        self._store(self._response("failed") | {"error": error})
        yield self._event("failed", response=self._response("failed") | {"error": error})

    def result(self) -> Json:
        if reason := _CUT_SHORT.get(self.finish_reason):
            return self._response("incomplete") | {"usage": self._usage(), "incomplete_details": {"reason": reason}}
        return self._response("completed") | {"usage": self._usage()}

    def _usage(self) -> Json:
        tokens_in = dig(self.usage, "prompt_tokens") or 0
        tokens_out = dig(self.usage, "completion_tokens") or 0
        cached = dig(self.usage, "prompt_tokens_details", "cached_tokens") or 0
        cache_writes = dig(self.usage, "prompt_tokens_details", "cache_write_tokens") or 0
        reasoning = dig(self.usage, "completion_tokens_details", "reasoning_tokens") or 0
        return {
            "input_tokens": tokens_in,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": cache_writes},
            "output_tokens": tokens_out,
            "output_tokens_details": {"reasoning_tokens": reasoning},
            "total_tokens": tokens_in + tokens_out,
        }

    def _store(self, response: Json) -> None:
        if self._is_stored:
            self._is_stored = self._stored.keep(response, self._input)

    def _origin(self, call: Json) -> Origin:
        return self._tools.origin(name_of(call))

    def _is_cut_off(self, call: Json) -> bool:
        return self.finish_reason in _CUT_SHORT and argument_object(call) is None

    def _end_function_call(self, call: Json) -> Iterator[Json]:
        text = argument_text(call)
        yield self._item_event("function_call_arguments.done", name=self._origin(call).name, arguments=text)
        yield self._finish_item({"arguments": text}, is_whole=not self._is_cut_off(call))

    def _end_free_form_call(self, call: Json) -> Iterator[Json]:
        if self._is_cut_off(call):
            # Half of a free-form input looks as whole as any other, and clients run an item once it is done.
            self._output[-1] = self._output[-1] | {"status": "incomplete"}
            return
        given = arguments_of(call).get("input")
        text = given if isinstance(given, str) else argument_text(call)
        sent = self._free_form.text()
        if text != sent and text.startswith(sent):
            rest = text.removeprefix(sent)
            yield self._item_event("custom_tool_call_input.delta", delta=rest)
        yield self._item_event("custom_tool_call_input.done", name=self._origin(call).name, input=text)
        yield self._finish_item({"input": text})

    def _builtin_call(self, call: Json, kind: str) -> Iterator[Json]:
        arguments = argument_object(call)
        fields = None if arguments is None else BUILTIN_TOOLS[kind].item_fields(arguments)
        if fields is None:
            # A malformed item makes clients reject the whole response. To a function call, they answer with an error.
            yield self._add_call(call, "function_call", arguments="")
            yield self._item_event("function_call_arguments.delta", delta=argument_text(call))
            yield from self._end_function_call(call)
        else:
            yield self._add_item({"type": f"{kind}_call", "call_id": call.get("id") or new_id()} | fields)
            yield self._finish_item({})

    def _add_call(self, call: Json, item_type: str, **fields: Json) -> Json:
        origin = self._origin(call)
        item = {"type": item_type, "call_id": call.get("id") or new_id(), "name": origin.name} | fields
        if origin.namespace:
            item["namespace"] = origin.namespace
        return self._add_item(item)

    def _add_item(self, item: Json) -> Json:
        item_id = _new_id(_ID_PREFIXES.get(item["type"], "item"))
        self._output.append(item | {"id": item_id, "status": "in_progress"})
        return self._event("output_item.added", output_index=len(self._output) - 1, item=self._output[-1])

    def _finish_item(self, fields: Json, is_whole: bool = True) -> Json:
        status = "completed" if is_whole else "incomplete"
        self._output[-1] = self._output[-1] | fields | {"status": status}
        return self._event("output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def _item_event(self, kind: str, /, **fields: Json) -> Json:
        return self._event(kind, item_id=self._output[-1]["id"], output_index=len(self._output) - 1, **fields)

    def _event(self, kind: str, /, **fields: Json) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers)} | fields

    def _response(self, status: str) -> Json:
        echoed = {key: self.asked.get(key, default) for key, default in _ECHOED.items()}
        blank = {"error": None, "incomplete_details": None, "usage": None, "store": self._is_stored}
        return self._head | echoed | blank | {"status": status, "output": list(self._output)}


class _FreeFormInput:
    """Reads a free-form tool's text out of the arguments `{"input": "..."}` while they arrive."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._unread = ""
        self._is_open = False

    def read(self, piece: str) -> str:
        """Return the text that this piece of the arguments adds."""
        self._unread += piece
        if not self._is_open and (opening := _INPUT_OPENS.match(self._unread)):
            self._is_open = True
            self._unread = self._unread[opening.end() :]
        whole = _WHOLE_CHARACTERS.match(self._unread) if self._is_open else None
        if not whole:
            return ""
        self._unread = self._unread[whole.end() :]
        text: str = json.loads(f'"{whole[0]}"', strict=False)
        self._pieces.append(text)
        return text

    def text(self) -> str:
        return "".join(self._pieces)


def _new_id(prefix: str) -> str:
    """Make an id that cannot be guessed, since it opens a stored conversation to any client with the same key."""
    return f"{prefix}_{secrets.token_hex(16)}"
