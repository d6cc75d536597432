"""Recover the tool calls that a language model wrote as text. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Call",
    "Habit",
    "InputError",
    "Middleware",
    "Reason",
    "Refusal",
    "Result",
    "Rule",
    "RuleError",
    "Rules",
    "Source",
    "Stream",
    "Transport",
    "Unreadable",
    "Written",
    "mend",
    "parse",
]

if TYPE_CHECKING:
    from .library import InputError
    from .library.mending import mend
    from .library.parsing import Stream, parse
    from .middleware import Middleware
    from .parsers import Call, Habit, Reason, Refusal, Result, RuleError, Rules
    from .parsers.syntax.reading import Rule, Source, Unreadable, Written
    from .transport import Transport
else:
    # Every command imports this package, so each name is imported only when it is first used.
    _NAMES_BY_MODULE = {
        ".library": ("InputError",),
        ".library.mending": ("mend",),
        ".library.parsing": ("Stream", "parse"),
        ".middleware": ("Middleware",),
        ".parsers": ("Call", "Habit", "Reason", "Refusal", "Result", "RuleError", "Rules"),
        ".parsers.syntax.reading": ("Rule", "Source", "Unreadable", "Written"),
        ".transport": ("Transport",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(import_module(module, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
