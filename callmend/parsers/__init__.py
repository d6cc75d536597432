"""Text in, calls out. No I/O.

`scanner` streams a reply past the `openings` walk, which finds heads with the `lexicon` of all `syntaxes`. At the end,
`verdict` has one of the `grammars` read each candidate, `fitting` match it to its tool, and `evidence` weigh it.
"""

from .content import answer_in, is_only_markup, leaks_thinking, text_of
from .context import Context
from .engine_calls import fit_call
from .results import ENGINE, Call, Reason, Refusal, Result
from .rules import RuleError, Rules
from .scanner import Scanner

__all__ = [
    "ENGINE",
    "Call",
    "Context",
    "Reason",
    "Refusal",
    "Result",
    "RuleError",
    "Rules",
    "Scanner",
    "answer_in",
    "fit_call",
    "is_only_markup",
    "leaks_thinking",
    "text_of",
]
