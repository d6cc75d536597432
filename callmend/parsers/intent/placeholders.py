"""Values that stand for one which the model does not have."""

from collections.abc import Sequence

from ..results import Call
from ..syntax.tools import fold, short
from . import phrases
from .history import History, leaves


def placeholder_in(call: Call, earlier: Sequence[Call], history: History) -> str:
    """The first value that is a blank to fill in, or that awaits the result of an `earlier` call."""
    for value in leaves(call.arguments) if earlier or not call.marked else ():
        if isinstance(value, str) and len(value) < 100 and "\n" not in value:
            awaited = earlier and (phrases.EARLIER_RESULT.search(value) or _names_its_source(value, call, earlier))
            if (awaited or (not call.marked and phrases.PLACEHOLDER.fullmatch(value))) and not history.said(value):
                return repr(value)
    return ""


def _names_its_source(value: str, call: Call, earlier: Sequence[Call]) -> bool:
    """Whether a value is its own key, or says which earlier call is to give it: `id_from_find_order`."""
    if not (found := phrases.NAMED_SOURCE.fullmatch(value)):
        return False
    if found["tool"]:
        return any(fold(short(other.name)) in fold(found["tool"]) for other in earlier[-8:])
    return not value.isalpha() and any(fold(key) == fold(value) for key in call.arguments)
