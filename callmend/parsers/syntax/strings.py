"""Quoted strings, read exactly."""

import json
import re
from contextlib import suppress

from .reading import Source, Unreadable

QUOTE = re.compile(
    r"""
      [rfu]? ("{3}|'{3}|["'])   # the quotes of Python and JSON
    | <\|"\|> | <escape>        # Gemma's
    | “
    | \\["']                    # an escaped quote, as if the call stood inside a string
    """,
    re.VERBOSE,
)
STRAY_QUOTE = re.compile(
    r"""
    (?<!\d["']) ["']
    (?= [)}] (?: [)}\]]*\s* (?:\Z|<[/|｜]|```|,|\n) )     # before the brackets that end the call
      | ,\ ? (?:\w+=|"\w+":)                              # before the next argument
    )
    """,
    re.VERBOSE,
)
# What follows an opening quote, up to and with its closing one.
_BODIES = {quote: re.compile(rf"[^{quote}\\]*+(?:\\.[^{quote}\\]*+)*{quote}", re.DOTALL) for quote in "\"'"}
_BODIES |= {quote * 3: re.compile(rf"(?:[^\\]|\\.)*?{quote * 3}", re.DOTALL) for quote in "\"'"}
_AFTER_STRING = re.compile(
    r"""
      \s* (?: [,，:：)\]}] | \Z | </ | <[|｜] | ``` )     # punctuation, or the end of the call
    | \s+ (?: \# | //                                    # a comment
            | (?<=\s\s)--\w | (?<=\n)--\w                # --days
            | ["']?[\w-]+["']?\s*[:=] )                  # the next key, with no comma before it
    """,
    re.VERBOSE,
)
# A quote that ends a string for certain.
_LAST_QUOTE_OF = r"""
    (?<!\\) %s
    (?= ,\s{0,40} (?:["']\w+["']\s?:|\w+=)                              # the next argument follows it
      | \s{0,40} [)}] [\s)}\]]{0,40} (?:\Z|<[/|｜]|```|,\s?\w+\()       # the call ends
    )
"""
_LAST_QUOTE = {quote: re.compile(_LAST_QUOTE_OF % quote, re.VERBOSE) for quote in "\"'"}
_LAST_KEY = re.compile(r",\s{0,40}(?:(\w{1,99})=)?\Z")
_REST_OF_KEY = re.compile(r"""(\w+)["']\s?:""")
_UNCLOSED_LIST = re.compile(r"(\[[^\"\n]{0,2000}\])\}\}\s*\Z")
_EXPRESSION = re.compile(r"\s|[+%*] |\+\w+\+|\.\w+\(")  # "a" + b, or "a".upper()
_NEXT_CALL = re.compile(r"</\w*call|\}\s*\n\s*\{|\}\]?\s*\n```")
_ESCAPE = re.compile(
    r"""
    \\ ( u[dD][89abAB][\da-fA-F]{2} \\u[\da-fA-F]{4}    # a surrogate pair
       | u[\da-fA-F]{4}
       | x[\da-fA-F]{2}
       | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_WINDOWS_PATH = re.compile(r"""[A-Za-z]:(?:\\[^\\"']+)*?\\[^\\"'/bfnrtu]""")
_LONGEST_WITH_INNER_QUOTES = 20_000


def read_string(source: Source, at: int, repairs: list[str], inner_quotes: bool = True) -> tuple[str, int]:
    """Read the string that opens at `at`, and return it with the position after it.

    `inner_quotes` allows quotes inside it that were not escaped. The names of repairs are added to `repairs`.
    """
    text = source.text
    opener = QUOTE.match(text, at)
    assert opener
    quote = opener[1]
    start = opener.end()
    if not quote:
        closer = opener[0].replace("“", "”")
        if (end := text.find(closer, start)) >= 0:
            return _between_delimiters(text, start, end, closer, repairs), end + len(closer)
    elif body := _BODIES[quote].match(text, start):
        end = body.end()
        if inner_quotes and len(quote) == 1 and not _AFTER_STRING.match(text, end):
            if lost := _lost_closer(source, start, end):
                stop, end = lost
                repairs.append("closing-quote")
                return _unescaped(text, start, stop, quote, repairs), end
            end = _past_inner_quotes(source, quote, start, end, repairs)
        stop = end - len(quote)
        if opener[0].startswith("r"):
            return text[start:stop], end
        return _unescaped(text, start, stop, quote, repairs), end
    elif not source.cut and (listed := _UNCLOSED_LIST.match(text, start)):  # its `]` shows that it is complete
        repairs.append("closing-quote")
        return listed[1], listed.end(1)
    raise Unreadable("a string is not closed", len(text), cut=True)


def _between_delimiters(text: str, start: int, end: int, closer: str, repairs: list[str]) -> str:
    """Return a string whose delimiters are no plain quotes. It has escapes only if they are escaped quotes."""
    if not closer.startswith("\\"):
        return text[start:end]
    if "\\\\" in text[start:end] or not _AFTER_STRING.match(text, end + 2):
        raise Unreadable("the quotes are escaped", end)
    return _unescaped(text, start, end, closer, repairs)


def _lost_closer(source: Source, start: int, end: int) -> tuple[int, int] | None:
    """Find where a string without its closing quote stops, and where to read on."""
    text = source.text
    if text.startswith('<|"|>', end - 3):
        return end - 3, end + 2
    if last := _LAST_KEY.search(text, max(start, end - 150), end - 1):
        rest = _REST_OF_KEY.match(text, end)
        if source.tools.has_parameter(last[1] or (rest[1] if rest else "")):
            inside = text[start : last.start()]
            wrong_quote = inside.endswith(("'", '"')) and inside.count(inside[-1]) % 2
            return last.start() - bool(wrong_quote), last.start()
    return None


def _past_inner_quotes(source: Source, quote: str, start: int, end: int, repairs: list[str]) -> int:
    """Find where a string ends whose inner quotes were not escaped. Double quotes must pair up inside it."""
    if not source.may_run or source.cut or _EXPRESSION.match(source.text, end):
        return end
    if STRAY_QUOTE.match(source.text, end):
        return end
    last = source.search(_LAST_QUOTE[quote], end)
    if not last or last.start() - start > _LONGEST_WITH_INNER_QUOTES:
        return end
    inside = source.text[start : last.start()]
    if _NEXT_CALL.search(inside):
        return end
    if quote == '"' and (inside.count('"') - inside.count('\\"')) % 2:
        raise Unreadable("a quote inside a string is not escaped", last.end())
    repairs.append("inner-quotes")
    return last.end()


def _unescaped(text: str, start: int, end: int, quote: str, repairs: list[str]) -> str:
    """Return the string between two positions, with its escapes decoded.

    An unknown escape, such as `\\d`, shows that the model did not escape its backslashes, so they stay. Beside one,
    `\\t` may be a tab or the start of `\\test`, and the string is unreadable.
    """
    inside = text[start:end]
    if "\\" not in inside:
        return inside
    with suppress(ValueError):
        return str(json.loads(f'"{inside}"', strict=False))
    if _WINDOWS_PATH.match(inside):
        repairs.append("backslashes")
        return inside
    # The other kind of quote needs no escape, so its backslash is one only if every such quote has it.
    quotes = {each for each in "\"'" if each in quote or inside.count(each) == inside.count("\\" + each)}
    escapes = set(_ESCAPE.findall(inside)) - quotes
    known = {each for each in escapes if _is_known(each, quote)}
    if known and known != escapes:
        raise Unreadable(r"a string has both escapes and lone backslashes; write each backslash as \\", end)
    if escapes - known:
        repairs.append("backslashes")
    known |= quotes
    return _ESCAPE.sub(lambda found: _character(found[1]) if found[1] in known else found[0], inside)


def _is_known(escape: str, quote: str) -> bool:
    """Say whether JSON defines an escape or, between single quotes, whether Python does."""
    if len(escape) == 1:
        return escape in "ntrbf\\/"
    return escape[0] == "u" or "'" in quote


def _character(escape: str) -> str:
    if escape[0] == "x":
        return chr(int(escape[1:], 16))
    return escape if escape == "'" else str(json.loads(f'"\\{escape}"'))


def unescaped_key(key: str) -> str:
    """Decode a key's escapes. Some models escape its underscores as Markdown does."""
    if "\\" in key:
        with suppress(ValueError):
            return str(json.loads('"' + key.replace("\\_", "_") + '"', strict=False))
    return key
