"""Values that the model does not have: blanks to fill in, and guesses at what an earlier call will give."""

import re
from collections.abc import Callable
from itertools import islice

from ..results import Call, Ground
from ..scan.content import leaves
from ..schema.schemas import required
from ..syntax.tools import OfferedTools, fold, short
from . import grounds
from .history import TERM, History

BLANK = re.compile(r"(?i)<[a-z][\w' -]{3,60}>|\.\.\.|…|(?:your|insert)[_-][\w-]{1,60}|\b\w{1,60}[_ ]here")
_SLOT = re.compile(r"(?i)(?<![\w/$\]%])(?:<[a-z][\w .'-]{3,60}>|\$?\{+[a-z][\w .]{3,60}\}+|\[\w+ [a-z ]{3,60}\])(?!\()")
_RESULT = re.compile(
    r"(?:^\$|\d ?[-+*/] ?\$?)\w*(?:result|output|previous)\w*$|^(?:result|previous)(?: ?[-+*/] ?\d|_|$)"
)
_OPERAND = re.compile(
    r"(?i)^[\d.]+ ?\* ?\W*[a-z_]{3,}\W*$|^\W*[a-z_]{3,}\W* [*/] [\d.]+$|^<\w+[_ ][\w ]+>$|^(?:tbd|n/a|\?+|\$\d)$"
)
_PRODUCT = re.compile(r"(?=.*\*)[\d.() ]+(?:[-+*/][\d.() ]+)+")
# The key of a value that the model writes itself, and so may hold anything but a slot.
_COMPOSED = re.compile(
    r"(?i)body|text|message|content|title|subject|descr|summary|note|comment|reason|query|question|prompt|command|cmd"
    r"|code|pattern|keyword|topic|expression|function|equation|old|new|status"
)
_ID_KEY = re.compile(r"(?:^|_)(?:ids?|uuid|phone|number)$|[a-z]Ids?$")
_ADDRESS = re.compile(r"(?<![\w./+-])[\w.+-]+@[\w-]+\.[\w.-]*[a-z]|\+\d[\d ()-]{6,}")
_FILE = re.compile(r"[\w-]+\.[a-z]\w{0,4}\Z")


def unknown_value(call: Call, earlier: list[Call], history: History, tools: OfferedTools) -> tuple[Ground, str] | None:
    """The first value that stands nowhere in the conversation, and that the model cannot have chosen itself."""
    strings = [(key, value) for key, value in islice(leaves(call.arguments), 200) if isinstance(value, str)]
    values = [(key, value) for key, value in strings if len(value) < 200 and "\n" not in value]
    # Calls to one tool stand side by side. Only another tool's result could be awaited.
    awaited = earlier[-8:] if any(other.name != call.name for other in earlier[-8:]) else []
    for key, value in values:
        is_blank = (earlier and _RESULT.search(value)) or (not call.marked and BLANK.fullmatch(value))
        if (is_blank or (awaited and _is_slot(key, value, call.marked, awaited))) and not history.said(value):
            return grounds.PLACEHOLDER, value
    if not awaited or not history.request:
        return None
    given, schema = str([other.arguments for other in awaited]).lower(), tools.schemas[call.name]

    def is_known(text: str) -> bool:
        return history.said(text) or text.lower() in given or text.lower() in str(schema).lower()

    for _, value in values:  # `4 * 150.25`, where only the lookup before it could give the price
        figures = re.findall(r"\d+\.\d+|\d{2,}", value) if not call.marked and _PRODUCT.fullmatch(value) else []
        if not all(figure == "100" or is_known(figure.lstrip("0.")) for figure in figures):
            return grounds.MADE_UP, value
    # A call that brings a long text of its own may name what it creates.
    may_name = call.marked or any(len(value) > 100 or "\n" in value for _, value in strings)
    is_routine = history.has_used(call.name)
    values = [(key, value) for key, value in values if not _COMPOSED.search(key)]
    for key, value in values:
        explores = is_routine and "/" in value and history.said(value[: len(value) // 2])  # in a folder that it knows
        reference = _ADDRESS.search(value) or (not may_name and not explores and _FILE.search(value))
        is_new_id = not call.marked and _ID_KEY.search(key) and not all(map(is_known, TERM.findall(value.lower())))
        if is_new_id or (reference and not is_known(reference[0])):
            return grounds.MADE_UP, value
    names = [(key, value) for key, value in values if not may_name and not (value and value.lower() in given)]
    # A name beside a known one mostly follows from it, as a state does from its city.
    if any(_is_familiar(key, value, is_known) for key, value in names):
        return None
    return next(((grounds.MADE_UP, value) for key, value in names if key in required(schema)), None)


def _is_slot(key: str, value: str, is_marked: bool, awaited: list[Call]) -> bool:
    """Whether a value only says what it stands for, as `{order_id}` and `id_from_find_order` do for an `order_id`."""
    letters = "".join(filter(str.isalnum, value.lower())) if not value.isalpha() and " " not in value else ""
    sources = [fold(f"{word}{short(other.name)}") for other in awaited for word in ("from", "of")]
    sources += [] if _FILE.search(value) or "/" in value or _COMPOSED.search(key) else [fold(key)]
    return bool(letters.endswith(tuple(sources)) or _OPERAND.search(value) or (not is_marked and _SLOT.search(value)))


def _is_familiar(key: str, value: str, is_known: Callable[[str], bool]) -> bool:
    """The names "Paris, France" and "Paris Nord" count as the known "Paris", but "her city" only describes a `city`."""
    words = TERM.findall(value.partition(",")[0].lower())
    new = sum(not is_known(word) for word in words)
    describes = key.lower() in words and (value[0].islower() or new > 0 or len(words) == 1)
    is_phrase = ("'s " in value and value.split()[-1].islower()) or re.fullmatch("[a-z]+(?: [a-z]+)+", value)
    if describes or (is_phrase and not is_known(value)):
        return False
    is_code = value.isupper() or value[:1].isdigit() or (0 < len(value) < 4 and value.isascii())  # "USD", "km"
    return is_code or bool(_FILE.search(value)) or new <= min(len(words) - 1, 1 - value.islower())
