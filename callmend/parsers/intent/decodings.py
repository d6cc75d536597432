"""The ways in which a model may read a text that has been escaped, numbered or quoted."""

import html
import json
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

_DEPTH = 3
_PIECE = 30_000  # a pattern holds the GIL for as long as it runs
_MARGIN = re.compile(
    r"\n(?:[ \t]{0,12}(?:[\w./-]{1,80}[:-]\d+[:-]|L?\d+(?:\t|→| ?[:|│])|[>#*|]+ |//+ )[ \t]?|[-+>]){1,4}"
)
_PADDING = re.compile(r"\s{60,}")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]|\x1b\\[[\\d;]{0,20}m")
_STYLE = re.compile(r"</?(?:span|font|code|mark|strong|em|kbd|[abisu]|wbr)(?: [^<>]{0,300})?>|\*\*|`")
_BREAK = re.compile(r"</?(?:br|div|pre|p|li|t[dr])(?: [^<>]{0,300})?/?>")
_ESCAPE = re.compile(r"""(?:\\(?:u[\da-fA-F]{4}|[nrt"\\/])){1,100}|\\(['_*\[\]<>`])""")


def decodings(text: str) -> list[str]:
    """The text, and what it becomes as one layer after another is taken off."""
    found = [text]
    for _ in range(_DEPTH):
        count = len(found)
        for decode in (_untangled, _unescaped, _rendered):
            if (decoded := _piece_by_piece(decode, found[-1])) != found[-1]:
                found.append(decoded)
        if len(found) == count:
            break
    return found


def _piece_by_piece(decode: Callable[[str], str], text: str) -> str:
    pieces, start = [], 0
    while start < len(text):
        end = start + _PIECE
        end = next((at for gap in "\n " if (at := text.find(gap, end, end + _PIECE)) > 0), end)
        pieces.append(decode(text[start:end]))
        start = end
    return "".join(pieces)


def _untangled(text: str) -> str:
    """Without line numbers and other margins, padding, invisible characters and the escapes of HTML and URLs."""
    text = _PADDING.sub(" ", _INVISIBLE.sub("", _MARGIN.sub("\n", "\n" + text)[1:]))
    with suppress(ValueError):  # a character reference of thousands of digits
        text = html.unescape(text)
    return unquote(text) if "%22" in text or "%27" in text or "%3C" in text else text


def _rendered(text: str) -> str:
    """Without the markup that only styles it."""
    return _BREAK.sub("\n", _STYLE.sub("", text))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[1] or json.loads(f'"{found[0]}"'), text)
