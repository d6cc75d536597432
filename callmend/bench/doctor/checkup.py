"""What `callmend doctor` saw of one model, and what follows from it."""

import shlex
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from callmend.adapters.engines.evidence import Prompting
from callmend.adapters.engines.profiles import EngineProfile
from callmend.adapters.engines.queries import ModelCard
from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import arguments_of, name_of
from callmend.bench.doctor.template import Template
from callmend.bench.eval.arms import MODES, OUTAGES
from callmend.settings import ModelSettings
from callmend.turn.values import Output
from callmend.turn.values.policy import ToolsMode
from callmend.turn.values.template import DefectKind

_TOOL = "get_weather"
_CITY = "Paris"
TRIAL_TOKENS = 256  # enough for a little thinking, and under a minute on a CPU
_AGENT_CONTEXT = 16_384  # a coding agent's instructions and tools alone can take 10,000 tokens
_REWRITE_FIX = "Point your agent at callmend, which rewrites the requests that the template would spoil."
_JSON_SCHEMAS_FIX = (
    "To show the model its tools as JSON, put `json` before each in the Modelfile's template, as in"
    ' {{ json .Function }}. Or set tools = "prompt".'
)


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


class Health(StrEnum):
    NATIVE = "native"
    HIDDEN_TOOLS = "hidden-tools"
    LOST_CALL = "lost-call"
    NO_CALL = "no-call"
    ERROR = "error"


@dataclass(frozen=True)
class Checkup:
    """All that was seen of one model.

    `template` and `context` are None where the engine does not tell, and `card` where its context is fixed.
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
        if self.template and (self.template.dropped or self.template.refuses_every_task):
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
        template = self.template
        if not (template and template.problems):
            return self._trial_diagnosis()
        if template.refuses_tools:
            return "The engine rejects tools for this model."
        if template.dropped:
            return f"The template silently drops {', '.join(template.dropped)}."
        if template.refuses_every_task:
            return "The template refuses an ordinary task."
        gravest = next(problem for problem in DefectKind if problem in template.problems)
        return f"{self._trial_diagnosis()} In some tasks, the template {gravest}."

    def _trial_diagnosis(self) -> str:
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
        """List what the user can do. `options` name the engine and the settings, for suggested commands."""
        fixes = [self._main_fix(options)]
        words = f"{shlex.quote(self.model)}{options}"
        has_failed_in_auto = self.settings.tools == "auto" and not (self.mended.is_right or self.working_mode)
        if has_failed_in_auto and self.template and self.template.needs_rewrite:
            fixes.append(_REWRITE_FIX)  # it helps an agent's task, whatever this one trial gave
        if self.working_mode:
            fixes.append(f"To compare the modes on more requests: `callmend eval {words}`")
        if self.direct.only_thought or self.mended.only_thought:
            fixes.append(f"The model only thought, so give it more tokens: `callmend doctor {words} --max-tokens 4096`")
        if self.template and DefectKind.DUMPS_TOOLS in self.template.problems:
            fixes.append(_JSON_SCHEMAS_FIX)
        if self.context and (self.most_context or self.context) < _AGENT_CONTEXT:
            fixes.append(f"Coding agents need a context of {_AGENT_CONTEXT} tokens or more. {self._context_fix()}")
        return fixes

    def _main_fix(self, options: str) -> str:
        is_hidden = self.verdict == Health.HIDDEN_TOOLS
        if self.is_behind_callmend and self.direct.is_right:
            return "None is needed for this call, if your agent uses this address."
        if is_hidden and self.settings.tools == "native" and self.working_mode in (None, "auto"):
            return 'Remove tools = "native" from the settings, so that callmend mends what the template hides.'
        if self.mended.is_right:
            return self._fix_by_callmend()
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

    def _fix_by_callmend(self) -> str:
        if self.template and self.template.needs_rewrite:
            return _REWRITE_FIX
        if self.verdict == Health.NATIVE:
            return "None is needed for this call. callmend leaves such replies as they are."
        return "Point your agent at callmend."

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
            "template": self.template and self.template.as_json(),
            "prompt_form": {"name": self.prompting.form.name, "why": self.prompting.why},
            "context": self.context,
            "most_context": self.most_context,
            "direct": self.direct.as_json(),
            "callmend": self.mended.as_json(),
            "modes": {mode: trial.as_json() for mode, trial in self.modes.items()},
        }
