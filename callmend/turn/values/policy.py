"""What the proxy may do for one model."""

from dataclasses import dataclass, field
from typing import Literal

from callmend.parsers import Rules

ToolsMode = Literal["auto", "native", "prompt", "guided"]


@dataclass(frozen=True)
class Policy:
    rules: Rules = field(default_factory=Rules.builtin)
    marked_only: tuple[str, ...] = ()
    tools: ToolsMode = "auto"
    prompt_form: str = "auto"
    second_chances: int = 2
    mend_edits: bool = False
    raw_text: bool = False
    retry_claims: bool = False
    retry_repeats: bool = True
    hold_calls: bool = True
    max_context: int = 32768
    max_held: int = 8_000_000
