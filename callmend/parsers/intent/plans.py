"""Values that the model does not have: blanks to fill in, and guesses at what an earlier call will give.

Only unmarked calls are checked for these. A working engine would have run a marked call whatever its values.
"""

import re
from collections.abc import Callable
from itertools import islice

from ..results import Call, Ground, Json
from ..scan.content import leaves
from ..schema.schemas import required
from ..syntax.tools import OfferedTools, fold, short
from . import grounds
from .history import TERM, History

# <city name>, ..., your_key, path_here
BLANK = re.compile(r"(?i)<[a-z][\w' -]{3,60}>|\.\.\.|…|(?:your|insert)[_-][\w-]{1,60}|\b\w{1,60}[_ ]here")
_SLOT = re.compile(
    r"""
    (?<![\w/$\]%])
    (?: <[a-z][\w\ .'-]{3,60}>          # <address>
      | \$?\{+[a-z][\w\ .]{3,60}\}+     # {price}, ${{contact.city}}
      | \[\w+\ [a-z\ ]{3,60}\]          # [total cost]
    )
    (?!\()
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NAMES_A_RESULT = re.compile(
    r"""
      (?:^\$|\d\ ?[-+*/]\ ?\$?) \w*(?:result|output|previous)\w*$   # $output, 3 * result
    | ^(?:result|previous) (?:\ ?[-+*/]\ ?\d|_|$)                   # result / 2, previous_id
    """,
    re.VERBOSE,
)
_OPERAND = re.compile(
    r"""
      ^[\d.]+\ ?\*\ ?\W*[a-z_]{3,}\W*$     # 4 * price
    | ^\W*[a-z_]{3,}\W*\ [*/]\ [\d.]+$     # total / 2
    | ^<\w+[_\ ][\w\ ]+>$                  # <order id>
    | ^(?:tbd|n/a|\?+|\$\d)$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PRODUCT = re.compile(r"(?=.*\*)[\d.() ]+(?:[-+*/][\d.() ]+)+")
_FIGURE = re.compile(r"\d+\.\d+|\d{2,}")
# The key of a value that the model writes itself, and so may hold anything but a slot.
_COMPOSED_KEY = re.compile(
    r"""
      body|text|message|content|title|subject|descr|summary|note|comment|reason|status   # prose
    | query|question|prompt|pattern|keyword|topic                                        # a search
    | command|cmd|code|expression|function|equation|old|new                              # code
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ID_KEY = re.compile(r"(?:^|_)(?:ids?|uuid|phone|number)$|[a-z]Ids?$")
_ADDRESS = re.compile(r"(?<![\w./+-])[\w.+-]+@[\w-]+\.[\w.-]*[a-z]|\+\d[\d ()-]{6,}")
_FILE = re.compile(r"[\w-]+\.[a-z]\w{0,4}\Z")
_RECENT_CALLS = 8

_Pairs = list[tuple[str, str]]


def unknown_value(call: Call, earlier: list[Call], history: History, tools: OfferedTools) -> tuple[Ground, str] | None:
    """Return the first value that stands nowhere in the conversation and that the model cannot have chosen itself."""
    strings = [(key, value) for key, value in islice(leaves(call.arguments), 200) if isinstance(value, str)]
    values = [(key, value) for key, value in strings if len(value) < 200 and "\n" not in value]
    awaited = earlier[-_RECENT_CALLS:]
    if all(other.name == call.name for other in awaited):  # calls to one tool stand side by side, and await nothing
        awaited = []
    for key, value in values:
        is_blank = BLANK.fullmatch(value) or (earlier and _NAMES_A_RESULT.search(value))
        is_slot = awaited and _is_slot(key, value, awaited)
        if (is_blank or is_slot) and not history.said(value):
            return grounds.PLACEHOLDER, value
    if not awaited or not history.request:
        return None
    # A call that brings a long text of its own may name what it creates.
    may_name = any(len(value) > 100 or "\n" in value for _, value in strings)
    guess = _Guesses(call, awaited, history, tools.schemas[call.name]).first_among(values, may_name)
    return None if guess is None else (grounds.MADE_UP, guess)


class _Guesses:
    """Finds a value in a call that looks real, but that only the result of an `awaited` call could have given."""

    def __init__(self, call: Call, awaited: list[Call], history: History, schema: Json) -> None:
        self._history = history
        self._schema = schema
        self._is_routine = history.has_used(call.name)
        self._given = str([other.arguments for other in awaited]).lower()

    def first_among(self, values: _Pairs, may_name: bool) -> str | None:
        for _, value in values:
            if self._has_unknown_figure(value):
                return value
        values = [(key, value) for key, value in values if not _COMPOSED_KEY.search(key)]
        for key, value in values:
            if self._is_unknown_reference(key, value, may_name):
                return value
        return None if may_name else self._unknown_name(values)

    def _is_known(self, text: str) -> bool:
        return self._history.said(text) or text.lower() in self._given or text.lower() in str(self._schema).lower()

    def _has_unknown_figure(self, value: str) -> bool:
        """Say whether a value is like `4 * 150.25`, where only the lookup before it could give the price."""
        figures = _FIGURE.findall(value) if _PRODUCT.fullmatch(value) else []
        return not all(figure == "100" or self._is_known(figure.lstrip("0.")) for figure in figures)

    def _is_unknown_reference(self, key: str, value: str, may_name: bool) -> bool:
        """Say whether a value is an id, an address or a file that stands nowhere."""
        if _ID_KEY.search(key) and not all(map(self._is_known, TERM.findall(value.lower()))):
            return True
        reference = _ADDRESS.search(value)
        is_in_known_folder = self._is_routine and "/" in value and self._history.said(value[: len(value) // 2])
        if not (reference or may_name or is_in_known_folder):
            reference = _FILE.search(value)
        return reference is not None and not self._is_known(reference[0])

    def _unknown_name(self, values: _Pairs) -> str | None:
        names = [(key, value) for key, value in values if not value or value.lower() not in self._given]
        # A name beside a known one mostly follows from it, as a state does from its city.
        if any(_is_familiar(key, value, self._is_known) for key, value in names):
            return None
        return next((value for key, value in names if key in required(self._schema)), None)


def _is_slot(key: str, value: str, awaited: list[Call]) -> bool:
    """Say whether a value only says what it stands for, as `{order_id}` and `id_from_find_order` do."""
    if _OPERAND.search(value) or _SLOT.search(value):
        return True
    is_identifier = not value.isalpha() and " " not in value
    letters = "".join(filter(str.isalnum, value.lower())) if is_identifier else ""
    endings = [fold(word + short(other.name)) for other in awaited for word in ("from", "of")]
    if not (_FILE.search(value) or "/" in value or _COMPOSED_KEY.search(key)):
        endings.append(fold(key))
    return letters.endswith(tuple(endings))


def _is_familiar(key: str, value: str, is_known: Callable[[str], bool]) -> bool:
    """Say whether a name counts as known. "Paris Nord" does after "Paris", but "her city" only describes a `city`."""
    words = TERM.findall(value.partition(",")[0].lower())
    new_words = sum(not is_known(word) for word in words)
    describes = key.lower() in words and (value[0].islower() or new_words > 0 or len(words) == 1)
    is_phrase = ("'s " in value and value.split()[-1].islower()) or re.fullmatch("[a-z]+(?: [a-z]+)+", value)
    if describes or (is_phrase and not is_known(value)):
        return False
    is_code = value.isupper() or value[:1].isdigit() or (0 < len(value) < 4 and value.isascii())  # "USD", "km"
    if is_code or _FILE.search(value):
        return True
    most_new_words = 0 if value.islower() else 1
    return new_words <= most_new_words and new_words < len(words)
