"""What `callmend doctor` saw of one model, and what follows from it."""

import re
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import takewhile

from callmend.adapters.engine_apis import CHAT, Failure
from callmend.adapters.engine_apis.profiles import EngineProfile
from callmend.adapters.engine_apis.template import WITH_HISTORY, Rendering
from callmend.adapters.history import arguments_of, name_of, reasoning_in
from callmend.adapters.jsontext import Json, objects
from callmend.adapters.policy import ToolsMode
from callmend.parsers import text_of

_TOOL, _CITY = "get_weather", "Paris"
_TRIAL_TOKENS = 512  # room for some thinking, and an end to a model that rambles
_AGENT_CONTEXT = 16_384  # a coding agent's instructions and tools alone can take 10,000 tokens
_PIECE = re.compile(r"<[^<>\s]+>|\[[A-Z_/]+\]|\w+|.", re.DOTALL)
_THINKING_TAG = re.compile(r"</?think>")


def trial_request(model: str) -> Json:
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = {"name": _TOOL, "description": "Get the current weather in a city.", "parameters": schema}
    return {
        "model": model,
        "messages": [{"role": "user", "content": f"What is the weather in {_CITY}?"}],
        "tools": [{"type": "function", "function": tool}],
        "temperature": 0,
        "max_tokens": _TRIAL_TOKENS,
        "stream": False,
    }


@dataclass(frozen=True)
class Trial:
    """What came back for the trial request."""

    status: int
    seconds: float
    error: str | None = None
    content: str = ""
    reasoning: str = ""
    calls: list[Json] = field(default_factory=list)

    @classmethod
    def of_failure(cls, failure: Failure, seconds: float) -> "Trial":
        return cls(failure.status, round(seconds, 2), failure.message)

    @classmethod
    def of_reply(cls, body: Json, seconds: float) -> "Trial":
        message: Json = next((part.message for part in CHAT.parts(body)), {})
        calls = [{"name": name_of(c), "arguments": arguments_of(c)} for c in objects(message.get("tool_calls"))]
        return cls(200, round(seconds, 2), None, text_of(message.get("content")), reasoning_in(message), calls)

    @property
    def is_right(self) -> bool:
        cities = (call["arguments"].get("city") for call in self.calls if call["name"] == _TOOL)
        return any(isinstance(city, str) and _CITY.lower() in city.lower() for city in cities)


@dataclass(frozen=True)
class Template:
    """`wrapper` is what the template prints before a call, and so what the engine looks for in a reply."""

    refuses_tools: bool = False
    definitions: bool = False
    calls: bool = False
    results: bool = False
    wrapper: str | None = None
    garbles_schemas: bool = False

    @classmethod
    def of(cls, rendering: Rendering) -> "Template":
        return cls(
            definitions=rendering.definitions,
            calls=rendering.calls,
            results=rendering.results,
            wrapper=_wrapper(rendering.prompt) if rendering.calls else None,
            garbles_schemas=rendering.definitions and "<nil>" in rendering.prompt,  # a Go struct, not JSON
        )

    @property
    def dropped(self) -> list[str]:
        parts = {"tool definitions": self.definitions, "past calls": self.calls, "tool results": self.results}
        return [name for name, is_rendered in parts.items() if not is_rendered]


def _wrapper(prompt: str) -> str | None:
    """The start of the probe's call turn, less the start that it shares with the turn which the model is to write."""
    question, call_turn, *_, last_question = WITH_HISTORY["messages"]
    tool = name_of(call_turn["tool_calls"][0])
    with_call, without_call = (
        _PIECE.findall(_THINKING_TAG.sub("", prompt.partition(message["content"])[2]))
        for message in (question, last_question)
    )
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(with_call, without_call, strict=False)))
    opening = re.match(rf"(.*?)(?:\[?\s*\{{|{tool})", "".join(with_call[shared:]), re.DOTALL)
    return " ".join(opening[1].split()) if opening and without_call else None


class Verdict(StrEnum):
    NATIVE = "native"
    HIDDEN_TOOLS = "hidden-tools"
    LOST_CALL = "lost-call"
    NO_CALL = "no-call"
    ERROR = "error"


@dataclass(frozen=True)
class Checkup:
    """`template` and `context` are None where the engine does not tell."""

    model: str
    engine: EngineProfile
    tools_setting: ToolsMode
    template: Template | None
    context: int | None
    direct: Trial
    mended: Trial

    @property
    def verdict(self) -> Verdict:
        if self.template and self.template.dropped:
            return Verdict.HIDDEN_TOOLS
        if self.direct.is_right:
            return Verdict.NATIVE
        if self.mended.is_right:
            return Verdict.LOST_CALL
        return Verdict.ERROR if self.direct.error and self.mended.error else Verdict.NO_CALL

    @property
    def diagnosis(self) -> str:
        if self.template and self.template.refuses_tools:
            return "The engine refuses tools for this model."
        if self.template and self.template.dropped:
            return f"The template silently drops {', '.join(self.template.dropped)}."
        return {
            Verdict.NATIVE: "The engine returns this model's calls.",
            Verdict.LOST_CALL: "The engine returns no usable call, and callmend does.",
            Verdict.NO_CALL: "The model did not make the right call.",
            Verdict.ERROR: "The trial request failed.",
        }[self.verdict]

    @property
    def fixes(self) -> list[str]:
        fixes = [self._main_fix()]
        if self.template and self.template.garbles_schemas:
            fixes.append('The template garbles schemas: print them with {{ json .Function }}, or set tools = "prompt".')
        if self.context and self.context < _AGENT_CONTEXT:
            how = self.engine.context_setting
            fixes.append(f"Coding agents need a context of {_AGENT_CONTEXT} tokens or more. Raise it with {how}.")
        return fixes

    def _main_fix(self) -> str:
        is_hidden = self.verdict == Verdict.HIDDEN_TOOLS
        if is_hidden and self.tools_setting == "native":
            return 'Remove tools = "native" from the settings, so that callmend puts the tools in the prompt.'
        if self.mended.is_right:
            if self.verdict == Verdict.NATIVE:
                return "None is needed for this call. callmend leaves such replies as they are."
            return "Point your agent at callmend" + (", which puts the tools in the prompt." if is_hidden else ".")
        if self.mended.status == 404:
            return "Check the model's name. `callmend doctor` with no name examines every model on the engine."
        if self.mended.error:
            return "See the error above, and the engine's log."
        if is_hidden:
            return "callmend put the tools in the prompt, but the model still did not call. Choose a stronger model."
        if self.verdict == Verdict.NATIVE:
            return "The trial failed through callmend alone. Check the tools and rules settings for this model."
        other = "auto" if self.tools_setting == "prompt" else "prompt"
        return f'Try tools = "{other}" for this model, or choose one that was trained to call tools.'

    def as_json(self) -> Json:
        return {
            "model": self.model,
            "verdict": self.verdict,
            "diagnosis": self.diagnosis,
            "fixes": self.fixes,
            "template": self.template and asdict(self.template),
            "context": self.context,
            "direct": asdict(self.direct) | {"right": self.direct.is_right},
            "callmend": asdict(self.mended) | {"right": self.mended.is_right},
        }
