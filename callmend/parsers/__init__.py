"""Text in, calls out. No I/O."""

from .results import Call, Reason, Refusal, Result
from .rules import RuleError, Rules
from .scanner import Context, Scanner, fit_call

__all__ = ["Call", "Context", "Reason", "Refusal", "Result", "RuleError", "Rules", "Scanner", "fit_call"]
