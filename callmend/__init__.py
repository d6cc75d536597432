"""Recover the tool calls that a language model wrote as text. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from .library import InputError
from .parsers import Call, Habit, Reason, Refusal, Result, RuleError, Rules
from .parsers.syntax.reading import Rule, Source, Unreadable, Written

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
    from .library.mending import mend
    from .library.parsing import Stream, parse
    from .middleware import Middleware
    from .transport import Transport
else:
    # Every command imports this package, so what brings in the rest of callmend is imported when it is first used.
    _LAZY_MODULES = {
        "mend": ".library.mending",
        "parse": ".library.parsing",
        "Stream": ".library.parsing",
        "Middleware": ".middleware",
        "Transport": ".transport",
    }

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
