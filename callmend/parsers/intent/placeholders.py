"""Values that stand for one which the model does not have: blanks, and guesses at what an earlier call will give."""

import re
from collections.abc import Callable, Iterator, Sequence

from ..results import Call, Json
from ..syntax.tools import fold, short
from . import phrases
from .history import WORD, History, name_words

_RECENT = 8  # the earlier calls that count, so that a long list stays linear
_SLOT = re.compile(r"(?<![\w/$\]])[<{\[][^\W\d][\w .'-]{3,60}[>}\]](?!\()")
_OPERAND = re.compile(
    r"(?<=[\d)] [-+*/] )\$?[a-z_]+|(?<=\d\*)\$?[a-z_]+|[a-z_]+(?= [-+*/] \d|\*\d|\()|\$\{?[a-z_]+", re.I
)
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+|\+\d[\d ()-]{6,}")
_REFERS = re.compile(r"(?:^|_)(?:ids?|uuid|to|recipients?|receiver|email|phone|number|address|token)$|[a-z]Ids?$")
_CODE = re.compile(r"[A-Za-z]{1,12}[-_#]?\d{2,}[\w-]*|https?://\S+")
_SUM = re.compile(r"(?=.*\*)[\d.() ]+(?:[-+*/][\d.() ]+)+")
_FIGURE = re.compile(r"\d+\.\d+|\d{2,}")


def placeholder_in(call: Call, earlier: Sequence[Call], history: History) -> str:
    """The first value that is a blank to fill in, or that awaits the result of an `earlier` call."""
    lookups = _lookups(call, earlier)
    for key, value in _short_values(call.arguments) if earlier or not call.marked else ():
        blank = not call.marked and phrases.PLACEHOLDER.fullmatch(value)
        if (blank or (earlier and _awaits(key, value, lookups, call.marked))) and not history.mentions(value):
            return repr(value)
        if lookups and _describes(key, value):
            return repr(value)
    return ""


def made_up_in(call: Call, earlier: Sequence[Call], history: History) -> str:
    """The first address, id, figure or name that stands nowhere, so that only another tool could have given it."""
    if not _lookups(call, earlier) or not history.request:
        return ""
    given = " ".join(value for other in earlier[-_RECENT:] for _, value in _short_values(other.arguments))
    values = [(key, value) for key, value in _short_values(call.arguments) if len(value.split()) <= 8]
    # A model that was left to choose every value is not guessing at a result.
    words = WORD.findall(" ".join([given, *(value for _, value in values)]))[:200]
    if given and not any(history.has_term(word.lower()) for word in words):
        return ""

    def is_known(text: str) -> bool:
        return text.lower() in given.lower() or history.mentions(text)

    for key, value in values:
        points = _ADDRESS.fullmatch(value) or (not call.marked and _has_new_figure(key, value, is_known))
        if points and not is_known(value):
            return repr(value)
    if call.marked or any(other.name == call.name for other in earlier[-_RECENT:]):
        return ""
    needed = history.required(call.name)
    if needed and call.arguments.get(needed[0]) == "":
        return "an empty value"
    # A name beside a known one mostly follows from it, as a state does from its city.
    names = [(key, value) for key, value in values if _is_name(key, value, len(values) == 1) and value not in given]
    if any(_is_familiar(value, key, is_known) for key, value in names):
        return ""
    return next((repr(value) for key, value in names if key in needed), "")


def _lookups(call: Call, earlier: Sequence[Call]) -> list[str]:
    """The tools whose results the call could await. Calls to one tool stand side by side."""
    return [other.name for other in earlier[-_RECENT:] if other.name != call.name]


def _has_new_figure(key: str, value: str, is_known: Callable[[str], bool]) -> bool:
    """Whether it is an id or a product that holds something which nobody gave."""
    if _SUM.fullmatch(value):
        return not all(figure == "100" or is_known(figure.lstrip("0.")) for figure in _FIGURE.findall(value))
    is_id = _CODE.fullmatch(value) or (_REFERS.search(key) and not (value.isupper() and value.isalpha()))
    figures = re.findall(r"\d+", value)
    is_known_id = all(map(is_known, figures)) if figures else "_" not in value
    return bool(is_id) and not (is_known_id and _is_familiar(value, key, is_known))


def _is_name(key: str, value: str, alone: bool) -> bool:
    """Capitals are a code, which the model may know. Lower case among other values is mostly a choice."""
    if not value[0].isalpha() or value.isupper() or phrases.COMPOSED.search(key):
        return False
    return not value[0].islower() or (alone and value.isalpha())


def _is_familiar(name: str, key: str, is_known: Callable[[str], bool]) -> bool:
    """Whether a name comes from the conversation. A region may be added after a comma, and one word to one word."""
    words = [word for word in WORD.findall(name.partition(",")[0]) if word.lower() != key.lower()]
    known = sum(map(is_known, words))
    return known == len(words) or (known == 1 and len(words) == 2)


def _short_values(arguments: dict[str, Json]) -> Iterator[tuple[str, str]]:
    """Each short string, and each number that is an id, with the key above it."""
    stack = list(reversed(arguments.items()))
    while stack:
        key, value = stack.pop()
        if isinstance(value, dict):
            stack += reversed(value.items())
        elif isinstance(value, list):
            stack += ((key, item) for item in reversed(value[:100]))
        elif isinstance(value, str) and 0 < len(value) < 500:
            yield key, value
        elif type(value) is int and value > 9 and key.lower().endswith("_id"):
            yield key, str(value)


def _describes(key: str, value: str) -> bool:
    """Whether it says what the value is, as "their city" does for `city`."""
    words = value.split()
    points = 1 < len(words) < 7 and (words[0].islower() or "'s " in value)
    return (value == key.upper() or (points and key.lower() in words)) and not phrases.COMPOSED.search(key)


def _awaits(key: str, value: str, lookups: list[str], marked: bool) -> bool:
    is_line = len(value) < 100 and "\n" not in value
    if is_line and (phrases.EARLIER_RESULT.search(value) or _names_its_source(key, value, lookups)):
        return True
    slots = [] if "</" in value else _SLOT.findall(value)
    if is_line and slots and lookups and not marked:
        return True
    # A slot or a variable that is named for what an earlier tool gives: `4 * price` after `get_price`.
    gives = {word.lower() for tool in lookups for word in WORD.findall(short(tool))[1:]}
    operands = _OPERAND.findall(value) if is_line else []
    return any(gives & name_words(slot) for slot in slots + operands)


def _names_its_source(key: str, value: str, lookups: list[str]) -> bool:
    """Whether a value ends in its own key, or says which earlier call is to give it: `id_from_find_order`."""
    if not (found := phrases.NAMED_SOURCE.fullmatch(value)):
        return False
    if found["tool"]:
        return any(fold(short(tool)) in fold(found["tool"]) for tool in lookups)
    return not value.isalpha() and fold(value).endswith(fold(key))
