"""Quoted strings, read exactly."""

import json
import re

from .reading import Source, Unreadable

QUOTE = re.compile(r"""[rfu]?("{3}|'{3}|["'])|<\|"\|>|<escape>|“|\\["']""")
STRAY_QUOTE = re.compile(r"""(?<!\d["'])["'](?=[)}](?:[)}\]]*\s*(?:\Z|<[/|｜]|```|,|\n))|, ?(?:\w+=|"\w+":))""")
_BODIES = {quote: re.compile(rf"[^{quote}\\]*+(?:\\.[^{quote}\\]*+)*{quote}", re.DOTALL) for quote in "\"'"}
_BODIES |= {quote * 3: re.compile(rf"(?:[^\\]|\\.)*?{quote * 3}", re.DOTALL) for quote in "\"'"}
_AFTER_STRING = re.compile(
    r"""\s*(?:[,，:：)\]}]|\Z|</|<[|｜]|```)|\s+(?:#|//|(?<=\s\s)--\w|(?<=\n)--\w|["']?[\w-]+["']?\s*[:=])"""
)
# A quote that ends a string for certain: the next argument follows it, or the end of the call.
_LAST_QUOTE = {
    quote: re.compile(
        rf"""(?<!\\){quote}(?=,\s{{0,40}}(?:["']\w+["']\s?:|\w+=)|\s{{0,40}}[)}}][\s)}}\]]{{0,40}}(?:\Z|<[/|｜]|```|,\s?\w+\())"""
    )
    for quote in "\"'"
}
_LAST_KEY = re.compile(r",\s{0,40}(?:(\w{1,99})=)?\Z")
_REST_OF_KEY = re.compile(r"""(\w+)["']\s?:""")
_UNCLOSED_LIST = re.compile(r"(\[[^\"\n]{0,2000}\])\}\}\s*\Z")
_EXPRESSION = re.compile(r"\s|[+%*] |\+\w+\+|\.\w+\(")
_NEXT_CALL = re.compile(r"</\w*call|\}\s*\n\s*\{|\}\]?\s*\n```")
_HEX = "[0-9a-fA-F]"
_ESCAPE = re.compile(rf"\\(?:(u[dD][89abAB]{_HEX}{{2}}\\u{_HEX}{{4}}|u{_HEX}{{4}})|x({_HEX}{{2}})|(.))", re.DOTALL)
_ESCAPES = dict(zip("ntrbf\\/\"'", "\n\t\r\b\f\\/\"'", strict=True))
_WINDOWS_PATH = re.compile(r"""[A-Za-z]:(?:\\[^\\"']+)*?\\[^\\"'/bfnrtu]""")


def read_string(source: Source, at: int, repairs: list[str], inner_quotes: bool = True) -> tuple[str, int]:
    """The string that opens at `at`, and the position after it."""
    text = source.text
    opener = QUOTE.match(text, at)
    assert opener
    quote, start = opener[1], opener.end()
    if not quote:  # these delimiters have no escapes
        closer = opener[0].replace("“", "”")
        if (end := text.find(closer, start)) >= 0:
            if closer[0] == "\\" and ("\\\\" in text[start:end] or not _AFTER_STRING.match(text, end + 2)):
                raise Unreadable("the quotes are escaped", end)
            return unescaped(text[start:end], repairs) if closer[0] == "\\" else text[start:end], end + len(closer)
    elif body := _BODIES[quote].match(text, start):
        end = body.end()
        if inner_quotes and len(quote) == 1 and not _AFTER_STRING.match(text, end):
            if lost := _lost_closer(source, start, end):
                repairs.append("closing-quote")
                return unescaped(text[start : lost[0]], repairs), lost[1]
            end = _past_inner_quotes(source, quote, start, end, repairs)
        inside = text[start : end - len(quote)]
        return inside if opener[0][0] == "r" else unescaped(inside, repairs), end
    elif not source.cut and (listed := _UNCLOSED_LIST.match(text, start)):  # its bracket shows that it is whole
        repairs.append("closing-quote")
        return listed[1], listed.end(1)
    raise Unreadable("a string is not closed", len(text), cut=True)


def _lost_closer(source: Source, start: int, end: int) -> tuple[int, int] | None:
    """Where a string stops and what follows begins, if the quote before `end` belongs to the next argument."""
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
    """Where a string ends whose inner quotes were not escaped. Double quotes must pair up inside it."""
    if not source.in_earnest or source.cut or _EXPRESSION.match(source.text, end):
        return end
    if STRAY_QUOTE.match(source.text, end):
        return end
    last = source.search(_LAST_QUOTE[quote], end)
    if not last or last.start() - start > 20_000 or _NEXT_CALL.search(inside := source.text[start : last.start()]):
        return end
    if quote == '"' and (inside.count('"') - inside.count('\\"')) % 2:
        raise Unreadable("a quote inside a string is not escaped", last.end())
    repairs.append("inner-quotes")
    return last.end()


def unescaped(inside: str, repairs: list[str]) -> str:
    if "\\" not in inside:
        return inside
    try:
        return str(json.loads(f'"{inside}"', strict=False))
    except ValueError:
        if _WINDOWS_PATH.match(inside):
            repairs.append("backslashes")
            return inside
        return _ESCAPE.sub(_escaped, inside)


def _escaped(found: re.Match[str]) -> str:
    """An unknown escape, such as `\\d`, stays as it was written."""
    if found[1]:
        return str(json.loads(f'"{found[0]}"'))
    return chr(int(found[2], 16)) if found[2] else _ESCAPES.get(found[3], found[0])
