"""Finding out what a chat template renders, by putting marker words through it or by counting its tokens."""

from dataclasses import dataclass

from callmend.adapters.wire.calls import tool_call
from callmend.adapters.wire.jsontext import Json

_DEFINITION, _CALL, _RESULT, _NOTE = "kestrel7definition", "kestrel7call", "kestrel7result", "kestrel7note"
_SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
_FUNCTION = {"name": "look_up", "description": f"Looks up a word. {_DEFINITION}", "parameters": _SCHEMA}
_TOOLS = [{"type": "function", "function": _FUNCTION}]
_ASK = {"role": "user", "content": "Look it up."}
_PAST = [
    _ASK,
    {"role": "assistant", "content": "", "tool_calls": [tool_call("probe0001", "look_up", f'{{"word": "{_CALL}"}}')]},
    {"role": "tool", "tool_call_id": "probe0001", "content": _RESULT},
    {"role": "assistant", "content": "Done."},
]

# These end with the user, since some templates print the tools only beside the last user message.
WITH_TOOLS: Json = {"messages": [_ASK], "tools": _TOOLS}
WITH_HISTORY: Json = {"messages": [*_PAST, {"role": "user", "content": "Go on."}], "tools": _TOOLS}
WITH_LATE_SYSTEM: Json = {
    "messages": [{"role": "system", "content": "Be brief."}, _ASK, {"role": "system", "content": _NOTE}]
}

_PADDING = " Please take your time, and tell me all that you can find out about it."
# One token each. The second has a longer message in place of the tools.
TO_COUNT: list[Json] = [
    WITH_TOOLS | {"max_tokens": 1},
    {"messages": [_ASK | {"content": _ASK["content"] + _PADDING}], "max_tokens": 1},
]


def counts_only_messages(with_tools: Json, padded: Json) -> bool:
    """Whether the prompts of `TO_COUNT` differ by just the padding. Made-up counts would be equal."""
    is_counted = isinstance(with_tools, int) and isinstance(padded, int)
    return is_counted and len(_PADDING) / 10 < padded - with_tools < len(_PADDING) / 2


@dataclass(frozen=True)
class Rendering:
    """The prompt that the template made of a probe."""

    prompt: str

    @property
    def definitions(self) -> bool:
        return _DEFINITION in self.prompt

    @property
    def calls(self) -> bool:
        return _CALL in self.prompt

    @property
    def results(self) -> bool:
        return _RESULT in self.prompt

    @property
    def late_system(self) -> bool:
        return _NOTE in self.prompt

    @property
    def is_complete(self) -> bool:
        return self.definitions and self.calls and self.results
