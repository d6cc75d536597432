"""The ways in which a model may read a text that has been escaped, numbered, quoted or highlighted."""

import html
import re
import unicodedata
from contextlib import suppress
from threading import Lock
from urllib.parse import unquote

from cachetools import RRCache, cached

_MARGIN = re.compile(
    r"""
    \n
    (?: [ \t]{0,12}+
        (?: L?\d++ (?:\t|→|\ ?[:|│]|[.)]?\ )   # a line number: "12: ", "L12 | "
          | [\w./-]{1,80} [:-]\d+[:-]          # a place, as grep prints it: "docs/a.md:12:"
          | [>\#*|]+\  | //+\                  # a quotation or a comment: "> ", "// "
        ) [ \t]?
      | [-+>]                                  # a line of a diff
    ){1,4}
    """,
    re.VERBOSE,
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_STYLE = re.compile(r"</?(?:span|font|code|mark|strong|em|kbd|[abisu]|wbr)(?: [^<>]{0,300})?>")
_BREAK = re.compile(r"</?(?:br|div|pre|p|li|t[dr])(?: [^<>]{0,300})?/?>")
_CODE_SPAN = re.compile(r"`(?<!``)(?!`)")
_DOUBLED_QUOTE = re.compile(r'""(?<=[^"\\]"")\w')
_ESCAPE = re.compile(
    r"""\\(?:
        u[\da-fA-F]{4} | x[\da-fA-F]{2} | [0-3][0-7]{2} | [nrt]   # a character by its code, or a line break
      | (["\\/'_*\[\]<>`])                                        # a sign that stands for itself
    )""",
    re.VERBOSE,
)
_SPELLING = re.compile(r"\\[nrt]|<!\[CDATA\[|&\w{2,4};|\.0\b|[\U00010000-\U0010ffff]")
_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())
_MOST_LAYERS = 3
_CACHED_CHARACTERS = 16_000_000
_OVERHEAD = 1000  # what a decoded text takes beyond its characters


def letters_of(text: str) -> bytes:
    """Return what is left of a text however it is spelled: no case, space, punctuation or escapes."""
    return _SPELLING.sub("", text).lower().encode(errors="ignore").translate(None, _SIGNS)


class Decoded:
    """`readings` are the `original` and what it becomes as layers are taken off. `letters` has those of them all."""

    def __init__(self, original: str) -> None:
        self.original = original
        self.readings = [original]
        for _ in range(_MOST_LAYERS):
            count = len(self.readings)
            for decode in (_plain, _rendered, _unescaped):
                if (reading := decode(self.readings[-1])) != self.readings[-1]:
                    self.readings.append(reading)
            if len(self.readings) == count:
                break
        without_backslashes = original.replace("\\", "")  # in `\run`, the backslash may be no escape
        self.letters = b" ".join(map(letters_of, dict.fromkeys([*self.readings, without_backslashes])))
        self.known_calls: dict[object, bool] = {}  # the answers of `planted.starts_a_call`

    def size(self) -> int:
        return _OVERHEAD + len(self.letters) + sum(map(len, self.readings))


# An agent sends the same results on every turn, in the same order. Once they outgrow the cache, evicting the oldest
# would miss on every one of them, so the eviction is random.
@cached(RRCache(_CACHED_CHARACTERS, getsizeof=Decoded.size), lock=Lock())
def decoded(text: str) -> Decoded:
    return Decoded(text)


def _plain(text: str) -> str:
    """Remove line numbers and other margins, invisible and wide characters, and the escapes of HTML and URLs."""
    text = _MARGIN.sub("\n", "\n" + text)[1:]
    text = _COLOUR.sub("", text)
    with suppress(ValueError):  # a character reference of thousands of digits
        text = html.unescape(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return unquote(text)


def _rendered(text: str) -> str:
    """Remove the markup that only styles the text."""
    text = _BREAK.sub("\n", _STYLE.sub("", text))
    return _CODE_SPAN.sub("", text).replace("**", "")


def _unescaped(text: str) -> str:
    """Remove one layer of the escapes of CSV, or else of JSON, Python and Markdown."""
    if _DOUBLED_QUOTE.search(text):
        return text.replace('""', '"')
    return _ESCAPE.sub(lambda escape: escape[1] or escape[0].encode().decode("unicode_escape"), text)
