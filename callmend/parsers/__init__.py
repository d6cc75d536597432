"""Text in, calls out. No I/O.

`syntax` reads what is written, `schema` fits it to a tool, `scan` finds the candidates and `intent` judges them.
Each imports only those before it, and `scanner` drives them all.

To find why a call was dropped, take the `row` of its `Refusal` to `intent/grounds.py`.
"""

from .context import Context, fit_call, fit_calls
from .conversation import Conversation, PastCall, is_result, is_user_turn
from .habit import NO_EVIDENCE, habit_in, marked_id
from .intent import grounds
from .intent.grounds import explain
from .intent.runaways import RUNAWAY, runaway_at
from .intent.stalls import asks_or_offers, commits_to_step, ends_before_step
from .results import ENGINE, UNKNOWN_SYNTAX, Call, Habit, Reason, Refusal, Result
from .rules import Rules
from .scan.content import answer_in, is_only_markup, text_of, unframed
from .scan.unknown_syntax import unknown_call
from .scanner import Scanner
from .schema.fitting import fit_argument
from .syntax.rule_files import RuleError

__all__ = [
    "ENGINE",
    "NO_EVIDENCE",
    "RUNAWAY",
    "UNKNOWN_SYNTAX",
    "Call",
    "Context",
    "Conversation",
    "Habit",
    "PastCall",
    "Reason",
    "Refusal",
    "Result",
    "RuleError",
    "Rules",
    "Scanner",
    "answer_in",
    "asks_or_offers",
    "commits_to_step",
    "ends_before_step",
    "explain",
    "fit_argument",
    "fit_call",
    "fit_calls",
    "grounds",
    "habit_in",
    "is_only_markup",
    "is_result",
    "is_user_turn",
    "marked_id",
    "runaway_at",
    "text_of",
    "unframed",
    "unknown_call",
]
