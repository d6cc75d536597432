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
