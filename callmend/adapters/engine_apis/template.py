"""Finding out what a chat template renders, by putting marker words through it."""

from dataclasses import dataclass

from callmend.adapters.calls import tool_call
from callmend.adapters.engine_apis import EngineApi
from callmend.adapters.jsontext import Json

_DEFINITION, _CALL, _RESULT = "kestrel7definition", "kestrel7call", "kestrel7result"
_CALL_ID = "probe0001"


@dataclass(frozen=True)
class Rendering:
    """The prompt that the template made of the probe."""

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
    def is_complete(self) -> bool:
        return self.definitions and self.calls and self.results


def probe_request(api: EngineApi, model: str, history: bool = True) -> Json:
    """It ends with the user, since some templates print the tools only beside the last user message."""
    schema = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
    tool = {"name": "look_up", "description": f"Looks up a word. {_DEFINITION}", "parameters": schema}
    call = tool_call(_CALL_ID, "look_up", api.past_arguments({"word": _CALL}))
    past = [
        {"role": "user", "content": "Look it up."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": _CALL_ID, "content": _RESULT},
        {"role": "assistant", "content": "Done."},
    ]
    messages = [*(past if history else ()), {"role": "user", "content": "Go on."}]
    return {"model": model, "messages": messages, "tools": [{"type": "function", "function": tool}], "stream": False}
