"""What probes have shown of a model's chat template."""

from dataclasses import dataclass
from enum import StrEnum

from callmend.turn.values.plan import Fix
from callmend.turn.values.shapes import Shape


class DefectKind(StrEnum):
    """What a template can do wrong, the gravest first. The value follows the words "The template"."""

    REFUSES = "refuses the conversation"
    HIDES_MESSAGE = "hides a message"
    HIDES_TOOLS = "hides the tools"
    HIDES_RESULT = "hides a tool's result"
    HIDES_CALL = "hides a past call"
    HIDES_SYSTEM = "hides a system message"
    OPENS_NO_TURN = "opens no turn for the model"
    HIDES_THOUGHT = "hides the model's earlier thinking"
    MOVES_TEXT = "changes earlier text, so the engine reads it again"
    HIDES_TEXT_BESIDE_CALL = "hides the text beside a call"
    DUMPS_TOOLS = "prints the tools as a Go struct, not as JSON"


@dataclass(frozen=True)
class Defect:
    """A problem at one step of a sample task. Step 1 is the first request, and step 2 follows the first result.

    `prompt` is what the template rendered, and is empty if the engine refused or could only count tokens.
    `detail` is the engine's error, or the sample's word that is missing from the prompt or was read again.
    """

    problem: DefectKind
    step: int
    prompt: str = ""
    detail: str = ""

    def __str__(self) -> str:
        return f"At step {self.step}, the template {self.problem}."


@dataclass(frozen=True)
class TemplateReport:
    """What a template does to conversations of one `shape`, and the least rewrite that helps.

    `defects` are those of the conversation as it came, and `remaining` those that are left after the `fixes`.
    `call_syntax` is how the template writes a call, as a format with `{name}` and `{arguments}`, if that was needed
    and could be read. `continues_prefill` is None unless a rendered prompt has shown it.
    `own_tokens` estimates the text that the template adds to any conversation, such as a preamble.
    `prints_schema` says that a schema for the reply changes the prompt, so that adding one costs the prompt cache.
    """

    shape: Shape = frozenset()
    defects: tuple[Defect, ...] = ()
    fixes: frozenset[Fix] = frozenset()
    remaining: tuple[Defect, ...] = ()
    call_syntax: str | None = None
    continues_prefill: bool | None = None
    own_tokens: int = 0
    prints_schema: bool = False
