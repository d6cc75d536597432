"""One tolerant reader of values, for JSON and Python literals.

It mends punctuation and never content: a value that does not end is an error. Nothing is evaluated.
"""

import re

from ..results import Json
from .numbers import SUM, arithmetic, number
from .reading import Source, Unreadable
from .strict import json_at
from .strings import QUOTE, STRAY_QUOTE, read_string, unescaped_key

MAX_DEPTH = 64
NOTHING = object()
_MOST_ENCODINGS = 4

_SPACE = re.compile(r"(?:\s+|(?<=\s)(?:#|//)[^\n]*\n|/\*[^*]{0,200}\*/)*")  # and comments
_KEY = re.compile(
    r"""
      (?: (?:<\|"\|>|["“]) ([^"”\n]{0,200}?) (?:<\|"\|>|["”])           # "city"
        | '([^'\n]{0,200})'                                             # 'city'
        | \\"([\w-]+)\\"                                                # \"city\"
        | (?P<unquoted> (?:[\w$@.-]|\\_|\\u[\da-fA-F]{4}){1,200} )      # city
      )
      \s* (?: [:：] | => | =(?!=) | (?<="\ )(?=\{) )                     # before an object, the colon may be lost
    | (?<=\s) --([\w-]{1,200}) \s                                       # --city
    """,
    re.VERBOSE,
)
_UNCLOSED_KEY = re.compile(r'"(\w{1,200})[:=]')
# Most arguments are this simple, and one match reads them several times faster.
_PLAIN_MEMBER = re.compile(
    r"""
    (?: (\w+)= | '(\w+)':\  )                                   # city= or 'city':
    (?: '([^'\\]*)' | "([^"\\]*)" | (0|-?[1-9][0-9]{0,18}) )    # 'Paris', "Paris" or 3
    (?=[,)}])
    """,
    re.VERBOSE,
)
_WORDS = re.compile(r"(?:[^,()\[\]{}\n\"<`]|<(?![/|｜]))*")
_ONLY_CLOSING_QUOTE = re.compile(r'"(?:, ?"\w+":|\})')
_WRAPPER_END = re.compile(r"</|<[|｜]|<\w+\|>|```|\[/?[A-Z_]{4,}\]")
_LAST_CLOSERS = re.compile(rf"[)\]}}][)\]}}\s]{{0,40}}(?:\Z|{_WRAPPER_END.pattern})")
_NEXT_ENVELOPE = re.compile(r"""[,;]?\s{0,40}\{\s{0,40}["']name["']:""")
_SET = re.compile(r"""\{\s*(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?[\d.]+)\s*[,}]""")
_ARGUMENTS = r'(?:(?<=arguments": )|(?<=parameters": )|(?<=arguments":)|(?<=parameters":))'
_LOST_BRACE = re.compile(rf'{_ARGUMENTS}"\w+":')
_UNESCAPED_OBJECT = re.compile(rf'{_ARGUMENTS}"\{{\s*"\w+":')
_DEBRIS = re.compile(
    r"""
      \A[!-/:-@\[-`{-~\s]*\Z    # ::       nothing but punctuation
    | \A[:;,=|&>?)\]}]          # = Paris  it starts with a separator or a closer
    | \A['"](?!.*['"])          # 'Paris   it has only an opening quote
    | <\| | \|>                 # Paris|>  a part of a special token
    """,
    re.VERBOSE | re.DOTALL,
)
_ONLY_A_PATH = re.compile(r"(?:\.\.?|~)?(?:/\.{0,2})*")
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_CLOSERS = {"{": "}", "[": "]", "(": ")"}


class Raw(str):
    """Text from a syntax without types. The schema says what it is."""


class Spelled(Raw):
    """Raw text that its syntax declares not to be a string."""


class Bare(str):
    """An unquoted word where a literal belongs: a string, a variable or a placeholder."""


class Code(str):
    """An expression, which has no value here."""


def is_debris(text: str) -> bool:
    """Say whether text that no delimiters mark off is what remains of a call's own punctuation, as `::` is."""
    is_path = _ONLY_A_PATH.fullmatch(text)
    return bool(_DEBRIS.search(text) and not is_path) or text.count('"') % 2 == 1


def literal(text: str) -> Json:
    """Read the value that a whole text spells, or raise `Unreadable`."""
    text = text.strip()
    values = Values(Source(text, cut=True), 0)
    value = values.read() if text[:1] in _CLOSERS or QUOTE.match(text) else values.scalar(text, len(text))
    if values.at < len(text):
        raise Unreadable("text follows the value", values.at)
    return value


def parsed(text: str) -> Json:
    """Read the value that a whole text spells, or return `NOTHING`."""
    try:
        return literal(text)
    except Unreadable:
        return NOTHING


def decoded(value: Json) -> Json:
    """Decode a value that was encoded as a string, however many times. Any other comes back as it is."""
    inner = value
    for _ in range(_MOST_ENCODINGS):
        if not isinstance(inner, str) or isinstance(inner, Bare | Code):
            break
        text = inner
        if (inner := parsed(text)) is NOTHING and '\\"' in text:  # the outer quotes were taken off, but not the escapes
            inner = parsed(f'"{text}"')
    return value if inner is NOTHING or isinstance(inner, str) else inner


class Values:
    """A cursor over the source. The outermost `own_brackets` belong to the call, so only they may lack closers."""

    def __init__(self, source: Source, at: int, own_brackets: int = 1) -> None:
        self.source = source
        self.text = source.text
        self.at = at
        self.repairs: list[str] = []
        self._own_brackets = own_brackets
        self.expected_closers: list[str] = []

    def read(self) -> Json:
        """Read the value at the cursor, as strict JSON if it is that."""
        if self.peek() in ("{", "["):
            if found := json_at(self.text, self.at):
                value, self.at = found
                return value
            self.repairs.append("not-json")
        return self.value()

    def peek(self) -> str:
        """Step over space and comments, and return the next character."""
        char = self.text[self.at : self.at + 1]
        if (char.isspace() or char == "/") and (space := _SPACE.match(self.text, self.at)):
            self.at = space.end()
            return self.text[self.at : self.at + 1]
        return char

    def members(self, closer: str = "") -> tuple[list[Json], dict[str, Json]]:
        """Read the plain and the named members of the bracket at the cursor. Give `closer` if its opener is lost."""
        if len(self.expected_closers) >= MAX_DEPTH:
            raise Unreadable("the values are nested too deeply", self.at)
        is_set = len(self.expected_closers) >= self._own_brackets and _SET.match(self.text, self.at)
        if closer:
            self.repairs.append("opening-brace")
        else:
            closer = _CLOSERS[self.text[self.at]]
            self.at += 1
        self.expected_closers.append(closer)
        plain: list[Json] = []
        named: dict[str, Json] = {}
        while self.peek() != closer:
            key, value = (None, self.value()) if is_set else self._member(closer)
            if key is None:
                plain.append(value)
            elif named.setdefault(key, value) != value:
                raise self._error(f"{key!r} is given twice")
            if not self._goes_on(closer):
                break
        else:
            self.at += 1
        self.expected_closers.pop()
        return plain, named

    def scalar(self, word: str, end: int) -> Json:
        self.at = end
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        value = number(word)
        return Bare(word) if value is None else value

    def _member(self, closer: str) -> tuple[str | None, Json]:
        if closer == "]":
            return None, self.value()
        if found := _PLAIN_MEMBER.match(self.text, self.at):
            self.at = found.end()
            keyword, quoted_key, single_quoted, double_quoted, integer = found.groups("")
            return keyword or quoted_key, int(integer) if integer else single_quoted or double_quoted
        if self.text.startswith("**{", self.at):
            self.at += len("**")
        key = self.key()
        if key is None and closer == "}":
            raise self._error("a key was expected", cut="}" not in self.text[self.at : self.at + 200])
        return key, self.value()

    def key(self) -> str | None:
        """Read a key and the sign after it, if one stands at the cursor."""
        found = _KEY.match(self.text, self.at)
        if not found and self.expected_closers[-1] == "}":
            found = _UNCLOSED_KEY.match(self.text, self.at)
        if not found:
            return None
        key = found[found.lastindex or 0]
        self.at = found.end()
        return unescaped_key(key)

    def _goes_on(self, closer: str) -> bool:
        """Step over what follows a member. False means that the bracket has ended without its closer."""
        char = self.peek()
        if char == closer:
            return True
        if STRAY_QUOTE.match(self.text, self.at):
            self.at += 1
            self.repairs.append("stray-quote")
            return self._goes_on(closer)
        is_own = closer != "]" and len(self.expected_closers) <= self._own_brackets
        if len(self.expected_closers) < self._own_brackets and _NEXT_ENVELOPE.match(self.text, self.at):
            self.repairs.append("closers")
            return False
        if char in (",", "，"):
            self.at += 1
            if self.peek() == closer:
                self.repairs.append("trailing-comma")
            return True
        if self._lacks_comma(closer):
            self.repairs.append("missing-comma")
            return True
        # At the very end, only the call's own brackets may be missing: a list could have gone on.
        ended = is_own and not self.source.cut and (not char or _LAST_CLOSERS.match(self.text, self.at))
        if ended or char in self.expected_closers or _WRAPPER_END.match(self.text, self.at):
            self.repairs.append("closers")
            return False
        raise self._error(f"',' or '{closer}' was expected")

    def _lacks_comma(self, closer: str) -> bool:
        if closer == "]":
            return self.text.startswith('<|"|><|"|>', self.at - 5)
        key = _KEY.match(self.text, self.at)
        return bool(key and (self.text[self.at - 1] not in "\"'" or self.source.tools.has_parameter(key["unquoted"])))

    def value(self) -> Json:
        """Read the value at the cursor tolerantly."""
        char = self.peek()
        if char in "(-0123456789" and (total := self._bracketed_sum()):
            return total
        if self.text.startswith("{{", self.at):
            return self._wrapped_object("}", "doubled-braces")  # copied from a prompt that was a format string
        if char in _CLOSERS:
            plain, named = self.members()
            if char == "(" and named:
                return Code("(...)")
            if char == "(" and len(plain) == 1 and "," not in self.text[self.at - 3 : self.at]:  # no tuple
                return plain[0]
            return named if char == "{" and not plain else plain
        if _LOST_BRACE.match(self.text, self.at):
            return self.members("}")[1]
        if _UNESCAPED_OBJECT.match(self.text, self.at):
            return self._wrapped_object('"', "stringified")
        if QUOTE.match(self.text, self.at):
            string, self.at = read_string(self.source, self.at, self.repairs)
            return Code(string) if char == "f" and "{" in string else string
        return self._word()

    def _wrapped_object(self, closer: str, repair: str) -> dict[str, Json]:
        """Read an object that has one character too many on each side."""
        self.at += 1
        named = self.members()[1]
        if self.peek() == closer:
            self.at += 1
        self.repairs.append(repair)
        return named

    def _bracketed_sum(self) -> Bare | None:
        found = SUM.match(self.text, self.at)
        if not found or "(" not in found[0] or found.end() == len(self.text):
            return None
        text = found[0].rstrip()
        while text.endswith(")") and text.count(")") > text.count("("):
            text = text[:-1]
        if arithmetic(text) is None:
            return None
        self.at += len(text)
        return Bare(text)

    def _word(self) -> Json:
        """Read a value without quotes: a number, a constant, bare words or code such as `f(x)`."""
        found = _WORDS.match(self.text, self.at)
        word = found[0].partition(" #")[0].partition(" //")[0].rstrip() if found else ""
        end = self.at + len(word)
        if not word:
            raise self._error("a value was expected")
        if end == len(self.text) and word not in _CONSTANTS:
            raise Unreadable("the last value is not closed", end, cut=True)
        if word.isidentifier() and word not in _CONSTANTS and _ONLY_CLOSING_QUOTE.match(self.text, end):
            self.at = end + 1
            self.repairs.append("opening-quote")
            return word
        if word[-1] == "'" and number(word[:-1]) is not None:
            word = word[:-1]
            end -= 1
        if self.text[end : end + 1] not in ("(", "["):
            return self.scalar(word, end)
        self.at = end
        plain, named = self.members()
        holds_only_a_list = not named and list(map(type, plain)) in ([], [list])
        if word in ("set", "frozenset", "list", "tuple") and holds_only_a_list:
            return plain[0] if plain else []
        return named if word == "dict" and not plain else Code(word)

    def _error(self, detail: str, cut: bool = False) -> Unreadable:
        """Describe a fault at the cursor. `cut` says that it may only be the unfinished end of the text."""
        near = self.text[self.at : self.at + 20]
        is_last_line = len(self.text) - self.at < 200 and "\n" not in self.text[self.at :].rstrip()
        return Unreadable(f"{detail} at {near!r}", self.at, cut=not near or (cut and is_last_line))
