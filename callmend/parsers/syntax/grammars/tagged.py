"""Grammar 3: one element for each argument. This is not XML: values are raw, and entities stay as written."""

import re

from ...results import Json
from ..last_resort import read_object
from ..reading import NotACall, Source, Unreadable, Written
from ..values import Raw, Spelled
from . import envelope
from .tags import ELEMENTS, FUSED_KEY, KEYED, NEXT_CALL, NOISE, PREFIX, STYLES, SUFFIX, Style

_GAP = rf"(?:\s|{re.escape(NOISE)}|</?{PREFIX}(?:tool_sep|arguments|parameters|args|params){SUFFIX}>)*+"
_SKIP_GAP = re.compile(_GAP)
_LAST_CLOSERS = re.compile(r"(?:</[^<>]{1,40}>\s{0,9}){1,3}\Z")
_OBJECT = re.compile(r"(?:```(?:json)?\s*)?\{")
_CDATA = re.compile(r"\s*<!\[CDATA\[(.*)\]\]>\s*", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\s+([\w-]+)=(?:"([^"]*)"|'([^']*)')""")
_TAG_END = re.compile(r"\s*/>|\s*>\s*</[^<>]+>")
_DECLARED_TYPE = re.compile(r' (?:string|type)="(\w+)"')


def read(source: Source, head: re.Match[str], styles: tuple[Style, ...] = STYLES) -> list[Written]:
    return [_Body(source, head["name"], styles).read(head.end() - head[0].endswith("{"))]


def read_element(source: Source, head: re.Match[str]) -> list[Written]:
    """The tool's own name as the tag. Nothing else marks it, so arguments or its closer must follow at once."""
    at = _past_gap(source.text, head.end())
    if not source.text.startswith(("<", "{"), at):
        raise NotACall(head.end())
    return read(source, head)


def read_attributes(source: Source, head: re.Match[str]) -> list[Written]:
    """`<get_weather city="Paris"/>`."""
    at, arguments = head.end("name"), {}
    while found := _ATTRIBUTE.match(source.text, at):
        arguments[found[1]], at = Raw(found[found.lastindex or 0]), found.end()
    if not (end := _TAG_END.match(source.text, at)):
        raise NotACall(at)
    return [Written(head["name"], arguments, end.end())]


def read_keyed(source: Source, head: re.Match[str]) -> list[Written]:
    """The name as leading text. If the first key lost its opener, it has fused with the name."""
    name, tools = head["name"], source.tools
    body = _Body(source, name, STYLES)
    if not source.text.startswith("</arg_key>", head.end("name")):
        return [body.read(head.end("name") + source.text.startswith(">", head.end("name")))]
    for cut in range(1, len(name)):
        if name[:cut] in tools.schemas and name[cut:] in tools.parameters(name[:cut]):
            opener = FUSED_KEY.match(source.text, head.start("name") + cut)
            return [_Body(source, name[:cut], STYLES).read(head.end(), opener)]
    raise Unreadable("the name and the first key are not separated", head.end())


def _past_gap(text: str, at: int) -> int:
    gap = _SKIP_GAP.match(text, at)
    return gap.end() if gap else at


class _Body:
    """The arguments of one call, up to its closing tag."""

    def __init__(self, source: Source, name: str, styles: tuple[Style, ...]) -> None:
        self.source, self.text, self.name, self.styles = source, source.text, name, styles
        self.parameters = source.tools.parameters(name)
        self.arguments: dict[str, Json] = {}
        self.repairs: list[str] = []

    def read(self, at: int, fused: re.Match[str] | None = None) -> Written:
        if fused:
            self.repairs.append("name")
            at = self._argument(KEYED, fused)
        while opened := self._opener(at):
            at = self._argument(*opened)
        if not self.arguments and (brace := _OBJECT.match(self.text, _past_gap(self.text, at))):
            self.arguments, at, self.repairs = read_object(self.source, brace.end() - 1)
            inner = envelope.unwrap(self.arguments, self.source.tools, at)
            if inner and inner[0].name == self.name and inner[0].enveloped:
                self.arguments = inner[0].arguments
            return Written(self.name, self.arguments, at, repairs=self.repairs)
        after = _past_gap(self.text, at)
        if end := self.styles[0].ends.match(self.text, after):
            return Written(self.name, self.arguments, end.end(), repairs=self.repairs)
        stops = after == len(self.text)
        if stops and (self.source.cut or (self.parameters and not self.arguments)):
            raise Unreadable("the call is not closed", after, cut=True)
        if not stops and not NEXT_CALL.match(self.text, after) and (self._opens_a_tag(after) or not self.arguments):
            raise Unreadable("an argument or a closing tag was expected", after, cut=self._last_tag(after))
        return Written(self.name, self.arguments, at, repairs=[*self.repairs, "closers"])

    def _opens_a_tag(self, at: int) -> bool:
        return self.text.startswith(("<", "]"), at) or self.source.cut

    def _last_tag(self, at: int) -> bool:
        return len(self.text) - at < 100 and ">" not in self.text[at:]

    def _opener(self, at: int) -> tuple[Style, re.Match[str]] | None:
        after = _past_gap(self.text, at)
        for style in self.styles:
            if style is ELEMENTS:  # a parameter may be named like a wrapper, such as `args`
                first = style.opens.search(self.text, at, after)
                if first and first["key"] in self.parameters:
                    return style, first
            found = style.opens.match(self.text, after)
            if found and (style is not ELEMENTS or found["key"] in self.parameters or not NEXT_CALL.match(found[0])):
                return style, found
        return None

    def _argument(self, style: Style, opener: re.Match[str]) -> int:
        key = opener["key"]
        stop, end = self._element_end(opener) if style is ELEMENTS else self._value_end(style, opener)
        text = self.text[opener.end() : stop]
        if text.endswith(NOISE):
            text = text.replace(NOISE, "")
        elif cdata := _CDATA.fullmatch(text):
            text = cdata[1].replace("]]]]><![CDATA[>", "]]>")
        elif style.framed and text.startswith(("\n", "\r\n")):
            text = _unframed(text)
        declared = _DECLARED_TYPE.search(opener[0])
        kind = Raw if not declared else str if declared[1] in ("true", "string") else Spelled
        if self.arguments.setdefault(key, kind(text)) != text:
            raise Unreadable(f"{key!r} is given twice", end)
        return end

    def _goes_on(self, at: int) -> bool:
        after = _past_gap(self.text, at)
        ends = (
            after == len(self.text) or self.styles[0].ends.match(self.text, after) or NEXT_CALL.match(self.text, after)
        )
        return bool(ends or self._opener(at))

    def _value_end(self, style: Style, opener: re.Match[str]) -> tuple[int, int]:
        """Where the value stops, and where its closer does.

        A closer ends a value where the syntax goes on after it, unless it belongs to a call inside the value.
        `weak` is where the value ends if no closer does so.
        """
        closer = weak = None
        nested, seen = False, opener.end()
        inner: list[bool] = []  # for each open tag of a call inside the value, whether it starts a line
        for tag in style.tags.finditer(self.text, seen):
            nested = nested or bool(NEXT_CALL.search(self.text, seen, tag.start()))
            seen = tag.start()
            starts_line = self.text[seen - 1] == "\n"
            while tag["closer"] and starts_line and inner and not inner[-1]:
                inner.pop()  # it was only mentioned
            if tag["closer"] and inner:
                inner.pop()
            elif tag["closer"] and self._goes_on(tag.end()):
                closer = tag.span()
                if self._opener(tag.end()):
                    break
            elif tag["closer"]:
                weak = tag.span() if self.text.startswith(("\n", "\r"), tag.end()) else weak
            elif tag["end"]:
                if not weak and not nested and (starts_line or _LAST_CLOSERS.match(self.text, seen)):
                    weak = self._without_closer(opener, seen)
                if closer and not self._closes_again(style, tag.end()):
                    break
            elif closer or (weak and nested):
                break
            elif nested:
                inner.append(starts_line)
            elif starts_line and tag["key"] in self.parameters and tag["key"] not in (*self.arguments, opener["key"]):
                weak = self._without_closer(opener, seen)
                break
        if closer:
            return closer
        if weak and not self.source.cut:
            self.repairs.append("closers")
            return weak
        raise Unreadable(f"the value of {opener['key']!r} is not closed", len(self.text), cut=True)

    def _without_closer(self, opener: re.Match[str], end: int) -> tuple[int, int]:
        """A value that the next tag ends. It may have been closed with its key, as in `</city>`."""
        text = self.text[opener.end() : end]
        if text.startswith(("\n", "\r")) and not text.rstrip().endswith(f"</{opener['key']}>"):
            return end, end
        return opener.end() + len(text.rstrip("\r\n").removesuffix(f"</{opener['key']}>")), end

    def _closes_again(self, style: Style, at: int) -> bool:
        """Whether the next argument tag is another closer, which shows that the last one was part of the value."""
        tag = self.source.search(style.arguments, at)
        return bool(tag and tag["closer"])

    def _element_end(self, opener: re.Match[str]) -> tuple[int, int]:
        key, depth = opener["key"], 0
        for tag in ELEMENTS.arguments.finditer(self.text, opener.end()):
            if tag["key"] == key:
                depth += 1
            elif tag["closed"] == key:
                after = _past_gap(self.text, tag.end())
                ends = self.text.startswith(f"</{self.name}>", after) or after == len(self.text)
                if self._goes_on(tag.end()) and not self.text.startswith(tag[0], after) and (ends or depth <= 0):
                    return tag.span()
                depth -= 1
        raise Unreadable(f"the value of {key!r} is not closed", len(self.text), cut=True)


def _unframed(text: str) -> str:
    newline = "\r\n" if text.startswith("\r") else "\n"
    body = text.removeprefix(newline)
    return body.rstrip(" \t").removesuffix(newline) if body.rstrip(" \t").endswith(newline) else body
