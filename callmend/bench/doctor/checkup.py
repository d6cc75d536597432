"""What `callmend doctor` saw of one model, and what follows from it."""

import re
import shlex
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.adapters.engines.template import WITH_HISTORY, Rendering
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.bench.eval.arms import MODES, OUTAGES
from callmend.settings import ModelSettings
from callmend.turn.values import Output
from callmend.turn.values.policy import ToolsMode

_TOOL = "get_weather"
_CITY = "Paris"
TRIAL_TOKENS = 256  # enough for a little thinking, and under a minute on a CPU
_AGENT_CONTEXT = 16_384  # a coding agent's instructions and tools alone can take 10,000 tokens
_PIECE = re.compile(r"<[^<>\s]+>|\[[A-Z_/]+\]|\w+|.", re.DOTALL)
_THINKING_TAG = re.compile(r"</?think>")


def trial_request(model: str, max_tokens: int) -> Json:
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = {"name": _TOOL, "description": "Get the current weather in a city.", "parameters": schema}
    return {
        "model": model,
        "messages": [{"role": "user", "content": f"What is the weather in {_CITY}?"}],
        "tools": [{"type": "function", "function": tool}],
        "temperature": 0,
        "max_tokens": max_tokens,
    }


class Trial(NamedTuple):
    """What came back for the trial request."""

    raw: Output
    failure: Failure | None
    seconds: float

    @property
    def status(self) -> int:
        return self.failure.status if self.failure else 200

    @property
    def calls(self) -> list[Json]:
        return [{"name": name_of(call), "arguments": arguments_of(call)} for call in self.raw.tool_calls]

    @property
    def only_thought(self) -> bool:
        return bool(self.raw.reasoning.strip()) and not (self.raw.content.strip() or self.calls)

    @property
    def is_right(self) -> bool:
        cities = (call["arguments"].get("city") for call in self.calls if call["name"] == _TOOL)
        return any(isinstance(city, str) and _CITY.lower() in city.lower() for city in cities)

    def as_json(self) -> Json:
        said = {"content": self.raw.content, "reasoning": self.raw.reasoning, "calls": self.calls}
        error = self.failure and self.failure.message
        return {"status": self.status, "seconds": self.seconds, "error": error, **said, "right": self.is_right}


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
    """What the template prints before the probe's call, leaving out what it prints before any reply."""
    question, call_turn, *_, last_question = WITH_HISTORY["messages"]
    tool = name_of(call_turn["tool_calls"][0])
    with_call, without_call = (
        _PIECE.findall(_THINKING_TAG.sub("", prompt.partition(message["content"])[2]))
        for message in (question, last_question)
    )
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(with_call, without_call, strict=False)))
    opening = re.match(rf"(.*?)(?:\[?\s*\{{|{tool})", "".join(with_call[shared:]), re.DOTALL)
    return " ".join(opening[1].split()) if opening and without_call else None


class Health(StrEnum):
    NATIVE = "native"
    HIDDEN_TOOLS = "hidden-tools"
    LOST_CALL = "lost-call"
    NO_CALL = "no-call"
    ERROR = "error"


@dataclass(frozen=True)
class Checkup:
    """`template` and `context` are None where the engine does not tell, and `card` where its context is fixed.

    `modes` holds the trials with other values of `tools`, best first. They are made only if `mended` went wrong.
    """

    model: str
    engine: EngineProfile
    is_behind_callmend: bool
    settings: ModelSettings
    template: Template | None
    context: int | None
    card: ModelCard | None
    direct: Trial
    mended: Trial
    prompting: Prompting = field(default_factory=Prompting)
    modes: dict[ToolsMode, Trial] = field(default_factory=dict)

    @property
    def verdict(self) -> Health:
        if self.template and self.template.dropped:
            return Health.HIDDEN_TOOLS
        if self.direct.is_right:
            return Health.NATIVE
        if self.mended.is_right:
            return Health.LOST_CALL
        return Health.ERROR if self.direct.failure and self.mended.failure else Health.NO_CALL

    @property
    def untried_modes(self) -> list[ToolsMode]:
        if self.mended.is_right or self.mended.status in OUTAGES:
            return []
        # A template that drops results may pass this one trial, and fail at the next turn.
        useless = {self.settings.tools, "native" if self.verdict == Health.HIDDEN_TOOLS else None}
        return [mode for mode in MODES if mode not in useless]

    @property
    def working_mode(self) -> ToolsMode | None:
        return next((mode for mode, trial in self.modes.items() if trial.is_right), None)

    @property
    def most_context(self) -> int | None:
        """The length to which callmend raises the context when a request needs it, if it can."""
        if not (self.card and self.context):
            return None
        most = min(self.settings.max_context, self.card.trained_context or self.settings.max_context)
        return most if most > self.context else None

    @property
    def diagnosis(self) -> str:
        if self.template and self.template.refuses_tools:
            return "The engine rejects tools for this model."
        if self.template and self.template.dropped:
            return f"The template silently drops {', '.join(self.template.dropped)}."
        if self.verdict == Health.LOST_CALL and self.direct.failure:
            return "The engine rejects the request, and callmend finds a form that it takes."
        if self.verdict == Health.NO_CALL and self.working_mode:
            return "The model makes the right call only in another mode."
        server = "callmend in front of the engine" if self.is_behind_callmend else "engine"
        return {
            Health.NATIVE: f"The {server} returns this model's calls.",
            Health.LOST_CALL: f"The {server} returns no usable call, and callmend does.",
            Health.NO_CALL: "The model did not make the right call.",
            Health.ERROR: "The trial request failed.",
        }[self.verdict]

    def fixes(self, options: str = "") -> list[str]:
        """`options` name the engine and the settings, for the commands that a fix suggests."""
        fixes = [self._main_fix(options)]
        words = f"{shlex.quote(self.model)}{options}"
        if self.working_mode:
            fixes.append(f"To compare the modes on more requests: `callmend eval {words}`")
        if self.direct.only_thought or self.mended.only_thought:
            fixes.append(f"The model only thought, so give it more tokens: `callmend doctor {words} --max-tokens 4096`")
        if self.template and self.template.garbles_schemas:
            fixes.append('The template garbles schemas: print them with {{ json .Function }}, or set tools = "prompt".')
        if self.context and (self.most_context or self.context) < _AGENT_CONTEXT:
            fixes.append(f"Coding agents need a context of {_AGENT_CONTEXT} tokens or more. {self._context_fix()}")
        return fixes

    def _main_fix(self, options: str) -> str:
        is_hidden = self.verdict == Health.HIDDEN_TOOLS
        if self.is_behind_callmend and self.direct.is_right:
            return "None is needed for this call, if your agent uses this address."
        if is_hidden and self.settings.tools == "native" and self.working_mode in (None, "auto"):
            return 'Remove tools = "native" from the settings, so that callmend puts the tools in the prompt.'
        if self.mended.is_right:
            if self.verdict == Health.NATIVE:
                return "None is needed for this call. callmend leaves such replies as they are."
            return "Point your agent at callmend" + (", which puts the tools in the prompt." if is_hidden else ".")
        if mode := self.working_mode:
            return f'Set tools = "{mode}" for this model.'
        if self.mended.status == 404:
            return f"Check the model's name. To examine every model on the engine: `callmend doctor{options}`"
        if self.mended.failure:
            return "See the error above, and the engine's log."
        if self.verdict == Health.NATIVE:
            return "The trial failed through callmend alone. Check the settings for this model."
        if self.mended.only_thought:
            return "No mode got the call."
        return "No mode got the call. Choose a model that was trained to call tools, or a larger one."

    def _context_fix(self) -> str:
        if not self.card:
            return f"Raise it with {self.engine.context_setting}."
        if (trained := self.card.trained_context) and trained < _AGENT_CONTEXT:
            return f"This model was trained for {trained}, so give them another."
        return f"Raise callmend's max_context, which is {self.settings.max_context}."

    def as_json(self, options: str) -> Json:
        return {
            "model": self.model,
            "verdict": self.verdict,
            "diagnosis": self.diagnosis,
            "fixes": self.fixes(options),
            "template": self.template and asdict(self.template),
            "prompt_form": {"name": self.prompting.form.name, "why": self.prompting.why},
            "context": self.context,
            "most_context": self.most_context,
            "direct": self.direct.as_json(),
            "callmend": self.mended.as_json(),
            "modes": {mode: trial.as_json() for mode, trial in self.modes.items()},
        }
