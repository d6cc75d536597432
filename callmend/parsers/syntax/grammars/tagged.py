"""The `tagged` grammar: one element for each argument. This is not XML: entities and CDATA stay as written."""

import html
import re
from itertools import islice

from ...results import Json
from ..last_resort import read_object
from ..reading import NotACall, Source, Unreadable, Written
from ..tools import fold
from ..values import Raw, Spelled, Values, is_debris
from .tags import (
    ANY_CLOSER,
    CALL_END,
    CHANNEL,
    ELEMENTS,
    FUSED_KEY,
    KEYED,
    NAMED,
    NEXT_CALL,
    NOISE,
    PREFIX,
    STYLES,
    SUFFIX,
    Style,
    unframed,
)

_GAP = rf"(?:\s|,(?=\s*<\w)|{re.escape(NOISE)}|</?{PREFIX}(?:tool_sep|arguments|parameters|args|params){SUFFIX}>)*+"
_SKIP_GAP = re.compile(_GAP)
_LAST_CLOSERS = re.compile(r"(?:</[^<>]{1,40}>\s{0,9}){1,3}\Z")
_HALF_CLOSER = re.compile(r"</[^<>\s]{0,40}\s{0,9}\Z")
_LAST_TAG = re.compile(r"</([^\s<>]*)[^<>\n]*>?\s*\Z")
_OBJECT = re.compile(r"(?:```(?:json)?\s*)?\{")
_LOST_BRACE = re.compile(r'"(\w+)":')
_BRACKETED = re.compile(r"\((?:\w+=|\{|\))")
_CDATA_HEAD = '<function name="'  # MiniCPM's syntax defines CDATA. In every other, it is part of the value
_CDATA = re.compile(r"\s*<!\[CDATA\[")
_CDATA_END = re.compile(r"\]\]>(?=\s*</param>)")
_ATTRIBUTE = re.compile(r"""\s+([\w-]+)=(?:"([^"]*)"|'([^']*)')""")
_TAG_END = re.compile(r"\s*/>|\s*>\s*</[^<>]+>")
_DECLARED_TYPE = re.compile(r' ?(?:string|type)="(\w+)"')
_REST_OF_TAG = re.compile(r"(?:[)\]]? ?/?>)?(?:\s*</function>>|\s*<function>(?=\s*(?:```|\Z)))?")
_VALUE_IN_TAG = re.compile(r'(?:"([^"<>]*)"|([\w.-]+))/?>(?:\s*</parameter>)?(?=\s*</?(?:parameter|function))')
_BODY_BEGUN = re.compile(r"(?:\{|</|\(\w+=)\Z")
_INVOKES = re.compile(r"invoke[^=]")
_OWN_TAG = re.compile(r"arg|param|tool|key")
_LABELS = ("id", "index", "type", "server")
_NEWLINES = ("\n", "\r")
_MOST_TAGS = 64


def read(source: Source, head: re.Match[str]) -> list[Written]:
    body = _Body(source, head["name"], exact=bool(_INVOKES.search(head[0])))
    body.has_cdata = head[0].startswith(_CDATA_HEAD)
    given = _attributes(head[0], head.end("name") - head.start() + 1)[0]
    body.arguments |= {key: value for key, value in given.items() if key not in _LABELS}
    if head[0].endswith("/>"):
        return [Written(head["name"], body.arguments, head.end())]
    begun = _BODY_BEGUN.search(head[0])
    return [body.read(head.start() + begun.start() if begun else head.end())]


def read_body(source: Source, name: str, at: int) -> Written:
    """Read the arguments that follow a head of another grammar."""
    return _Body(source, name).read(at)


def read_element(source: Source, head: re.Match[str]) -> list[Written]:
    """Read a call whose tag is the tool's name. Nothing else marks it, so arguments or its closer must follow at once.

    Plain text in such an element never runs, but is a failed call if the element ends the reply.
    """
    text = source.text
    name = head["name"]
    if head[0].endswith("{") or text.startswith(("<", "{"), _past_gap(text, head.end())):
        return read(source, head)
    if not text[-200:].rstrip().endswith(f"</{name}>"):
        raise NotACall(head.end())
    if source.tools.find(name):
        raise Unreadable("each value needs the name of its parameter", len(text))
    return [Written(name, {}, len(text), [text[head.end() :]])]


def read_attributes(source: Source, head: re.Match[str]) -> list[Written]:
    """Read `<get_weather city="Paris"/>`."""
    arguments, at = _attributes(source.text, head.end("name"))
    if not (end := _TAG_END.match(source.text, at)):
        raise NotACall(at)
    return [Written(head["name"], arguments, end.end())]


def read_keyed(source: Source, head: re.Match[str]) -> list[Written]:
    """Read a call whose name is its leading text. If the first key lost its opener, it has fused with the name."""
    name = head["name"]
    tools = source.tools
    body = _Body(source, name)
    tag = ELEMENTS.opens.search(head[0])
    if tag and not _OWN_TAG.search(tag[0]) and tag["key"] not in body.parameters:
        raise NotACall(head.end("name"))
    if not source.text.startswith("</arg_key>", head.end("name")):
        return [body.read(head.start() + head[0].index("<"))]
    for cut in range(1, len(name)):
        if name[:cut] in tools.schemas and name[cut:] in tools.parameters(name[:cut]):
            opener = FUSED_KEY.match(source.text, head.start("name") + cut)
            return [_Body(source, name[:cut]).read(head.end(), opener)]
    raise Unreadable("the name and the first key are not separated", head.end())


def _attributes(text: str, at: int) -> tuple[dict[str, Json], int]:
    given: dict[str, Json] = {}
    while found := _ATTRIBUTE.match(text, at):
        given[found[1]] = Raw(found[found.lastindex or 0])
        at = found.end()
    return given, at


def _as_declared(text: str, tag: str) -> str:
    """Mark a value by the type that its tag declares, as `string="false"` does."""
    declared = _DECLARED_TYPE.search(tag)
    if not declared:
        return Raw(text)
    return str(text) if declared[1] in ("true", "string") else Spelled(text)


def _past_gap(text: str, at: int) -> int:
    gap = _SKIP_GAP.match(text, at)
    return gap.end() if gap else at


class _Body:
    """The arguments of one call, up to its closing tag. `exact` says that newlines around a value are data."""

    def __init__(self, source: Source, name: str, exact: bool = False) -> None:
        self.source = source
        self.text = source.text
        self.name = name
        self.exact = exact
        self.parameters = source.tools.parameters(name)
        self.has_cdata = False
        self.arguments: dict[str, Json] = {}
        self.repairs: list[str] = []

    def read(self, at: int, fused: re.Match[str] | None = None) -> Written:
        if fused:
            self.repairs.append("name")
            at = self._argument(KEYED, fused)
        while opened := self._opener(at) or self._after_early_end(at):
            at = self._argument(*opened)
        after = _past_gap(self.text, at)
        if not self.arguments and (written := self._as_json(after)):
            return written
        if end := CALL_END.match(self.text, after):
            return Written(self.name, self.arguments, end.end(), repairs=self.repairs)
        if _HALF_CLOSER.match(self.text, after):
            at = after = len(self.text)
        stops = after == len(self.text)
        if stops and (self.source.cut or (self.parameters and not self.arguments)):
            raise Unreadable("the call is not closed", after, cut=True)
        is_over = stops or NEXT_CALL.match(self.text, after)
        if not is_over and (self._opens_a_tag(after) or not self.arguments):
            raise Unreadable("an argument or a closing tag was expected", after, cut=self._ends_inside_tag(after))
        return Written(self.name, self.arguments, at, repairs=[*self.repairs, "closers"])

    def _after_early_end(self, at: int) -> tuple[Style, re.Match[str]] | None:
        """Find an argument that follows the call's closer, which then came too soon."""
        end = CALL_END.match(self.text, _past_gap(self.text, at))
        late = end and NAMED.opens.match(self.text, _past_gap(self.text, end.end()))
        return (NAMED, late) if late and self._is_missing(late["key"]) else None

    def _as_json(self, at: int) -> Written | None:
        """Read arguments that are written as JSON or as Python in place of tags."""
        positional: list[Json] = []
        if brace := _OBJECT.match(self.text, at):
            arguments, end, repairs = read_object(self.source, brace.end() - 1)
        elif (lost := _LOST_BRACE.match(self.text, at)) or _BRACKETED.match(self.text, at):
            values = Values(self.source, at)
            positional, arguments = values.members("}" if lost else "")
            end = values.at
            repairs = values.repairs
        else:
            return None
        rest = _REST_OF_TAG.match(self.text, end)
        return Written(self.name, arguments, rest.end() if rest else end, positional, repairs)

    def _opens_a_tag(self, at: int) -> bool:
        """Say whether what follows the last argument is more of the call, rather than prose."""
        return self.text.startswith(("<", "]"), at) or self.source.cut or self._continues_in_json(at)

    def _continues_in_json(self, at: int) -> bool:
        key = _LOST_BRACE.match(self.text, at + self.text.startswith("{", at))
        return bool(key and self._is_missing(key[1]))

    def _ends_inside_tag(self, at: int) -> bool:
        return len(self.text) - at < 100 and ">" not in self.text[at:]

    def _opener(self, at: int) -> tuple[Style, re.Match[str]] | None:
        after = _past_gap(self.text, at)
        # A parameter may be named like a tag of the syntax, such as `args`.
        first = ELEMENTS.opens.search(self.text, at, after) or ELEMENTS.opens.match(self.text, after)
        if first and first["key"] in self.parameters:
            return ELEMENTS, first
        for style in STYLES:
            found = style.opens.match(self.text, after)
            if found and (style is not ELEMENTS or not NEXT_CALL.match(found[0])):
                return style, found
        return None

    def _argument(self, style: Style, opener: re.Match[str]) -> int:
        """Read one argument, and return the position after it."""
        key = html.unescape(opener["key"]) if style is CHANNEL else opener["key"]
        text, end = self._value_text(style, opener)
        value = _as_declared(text, opener[0])
        if key in self.arguments and self._type(key) == "array":  # an element for each item
            if not isinstance(self.arguments[key], list):
                self.arguments[key] = [self.arguments[key]]
            self.arguments[key].append(value)
        elif self.arguments.setdefault(key, value) != text:
            raise Unreadable(f"{key!r} is given twice", end)
        return end

    def _value_text(self, style: Style, opener: re.Match[str]) -> tuple[str, int]:
        tag = opener[0]
        if tag.endswith("/>"):  # <parameter name="city" value="Paris"/>
            attributes, _ = _attributes(tag, opener.end("key") - opener.start() + 1)
            return attributes.get("value", ""), opener.end()
        if tag.endswith("=") and (inside := _VALUE_IN_TAG.match(self.text, opener.end())):  # <parameter=city=Paris>
            return inside[2] or inside[1], inside.end()
        if self.has_cdata and tag.startswith("<param ") and (start := _CDATA.match(self.text, opener.end())):
            return self._cdata(opener, start.end())
        stop, end = self._element_end(opener) if style is ELEMENTS else self._value_end(style, opener)
        exact = style.exact or (self.exact and style is not ELEMENTS and not opener["equals"])
        return unframed(self.text[opener.end() : stop], framed=not exact), end

    def _type(self, key: str) -> Json:
        schema = self.parameters.get(key)
        return schema.get("type") if isinstance(schema, dict) else None

    def _call_continues(self, at: int) -> bool:
        after = _past_gap(self.text, at)
        ends = (CALL_END, NEXT_CALL, _HALF_CLOSER)
        return after == len(self.text) or any(end.match(self.text, after) for end in ends) or bool(self._opener(at))

    def _cdata(self, opener: re.Match[str], start: int) -> tuple[str, int]:
        """Read the text of a CDATA section, in which no tag counts, and the position after its element."""
        if not (end := self.source.search(_CDATA_END, start)):
            raise Unreadable(f"the value of {opener['key']!r} is not closed", len(self.text), cut=True)
        after = self.text.index(">", end.end()) + 1
        parts = self.text[start : end.start()].split("]]><![CDATA[")
        if any("<![CDATA[" not in part.partition("]]>")[0] for part in parts if "]]>" in part):
            raise Unreadable(f"the value of {opener['key']!r} must be one CDATA section", after)
        return "".join(parts), after

    def _value_end(self, style: Style, opener: re.Match[str]) -> tuple[int, int]:
        """Find where the value stops, and where its closer does.

        A closer ends a value where the syntax goes on after it, unless it pairs with a tag inside the value.
        `fallback` is where the value ends if no closer qualifies. `nested` says that the value holds calls or
        arguments of its own, so that the tags in it are not taken for slips.
        """
        closer: tuple[int, int] | None = None
        fallback = None
        seen = opener.end()
        holds_tags = style.opens.match(self.text, _past_gap(self.text, seen))
        nested = bool(holds_tags) and self._type(opener["key"]) in ("object", "array")
        inner: list[bool] = []  # for each open tag inside the value, whether it starts a line
        for tag in style.tags.finditer(self.text, seen):
            nested = nested or bool(NEXT_CALL.search(self.text, seen, tag.start()))
            seen = tag.start()
            starts_line = self.text[seen - 1] == "\n"
            while tag["closer"] and starts_line and inner and not inner[-1]:
                inner.pop()  # an opener in the middle of a line was only mentioned in the text
            if tag["closer"] and inner:
                inner.pop()
                if not nested and self._call_continues(tag.end()) and not self._closes_again(style, tag.end()):
                    return tag.span()  # the opener was only mentioned, so this closer ends the value
            elif tag["closer"] and self._call_continues(tag.end()):
                doubled = closer and not self.text[closer[1] : seen].strip()
                closer = (closer[0], tag.end()) if closer and doubled else tag.span()
                if self._opener(tag.end()):
                    break
            elif tag["closer"]:
                if self.text.startswith(_NEWLINES, tag.end()) or self._continues_in_json(tag.end()):
                    fallback = tag.span()
            elif tag["end"]:
                if not fallback and not nested and (starts_line or _LAST_CLOSERS.match(self.text, seen)):
                    fallback = self._without_closer(opener, seen)
                following = self.source.search(style.arguments, tag.end())
                closes_later = following and following["closer"]
                ends_before_call = (
                    fallback and not nested and NEXT_CALL.match(self.text, _past_gap(self.text, tag.end()))
                )
                if (closer or ends_before_call) and not closes_later:
                    break
            elif closer or (fallback and nested):
                break
            elif not nested and not inner and self._opens_next_argument(style, opener, tag):
                fallback = self._without_closer(opener, seen)
                break
            else:
                inner.append(starts_line)
        if closer:
            return closer
        if fallback and not self.source.cut:
            return self._repaired(opener, fallback)
        raise Unreadable(f"the value of {opener['key']!r} is not closed", len(self.text), cut=True)

    def _repaired(self, opener: re.Match[str], ending: tuple[int, int]) -> tuple[int, int]:
        """Accept the ending of a value that lacks its closer. With no text either, it is missing and not empty."""
        _, end = ending
        if not self.text[opener.end() : end].strip():
            raise Unreadable(f"{opener['key']!r} has no value", end)
        self.repairs.append("closers")
        return ending

    def _is_missing(self, key: str | None, *open_keys: str) -> bool:
        """Say whether a key names a parameter that has no value yet."""
        folded = fold(key or "")
        return folded in map(fold, self.parameters) and folded not in map(fold, (*self.arguments, *open_keys))

    def _opens_next_argument(self, style: Style, opener: re.Match[str], tag: re.Match[str]) -> bool:
        """Whether a tag inside a value opens a missing argument, so that the value has lost its closer."""
        framed = self.text.startswith(_NEWLINES, opener.end())
        starts_line = self.text[tag.start() - 1] == "\n"
        ends_line = self.text.startswith(_NEWLINES, tag.end())
        if not self._is_missing(tag["key"], opener["key"]):
            if framed and starts_line and ends_line and not self._closes_again(style, tag.start()):
                raise Unreadable(f"the value of {opener['key']!r} is not closed", tag.start())
            return False
        if framed and not starts_line and not ends_line:
            return False
        depth = 1
        for later in islice(style.tags.finditer(self.text, tag.end()), _MOST_TAGS):
            depth = depth - 1 if later["closer"] else 1
            if later["end"] or depth < 0 or later["key"] == tag["key"]:
                return bool(later["end"])
        return True

    def _closes_again(self, style: Style, at: int) -> bool:
        """Whether an unmatched closer follows before the call ends. After `_MOST_TAGS` tags, assume that one does."""
        depth = 0
        for count, tag in enumerate(style.tags.finditer(self.text, at)):
            depth += -1 if tag["closer"] else 1
            if tag["end"] or depth < 0 or count == _MOST_TAGS:
                return not tag["end"]
        return False

    def _without_closer(self, opener: re.Match[str], end: int) -> tuple[int, int] | None:
        """Find the end of a value that the next tag ends. It may have been closed in another style, or as in `</city>`.

        None means that it ends in debris, such as a closer that is misspelled.
        """
        text = self.text[opener.end() : end]
        if closer := re.search(rf"(?:</{re.escape(opener['key'])}>|{ANY_CLOSER})\s{{0,40}}\Z", text):
            return opener.end() + closer.start(), end
        last_tag = _LAST_TAG.search(text[-120:])
        if (last_tag and f"<{last_tag[1]}" not in text) or is_debris(text.strip().replace('"', "")):
            return None
        if text.startswith(_NEWLINES):
            return end, end
        return opener.end() + len(text.rstrip()), end

    def _element_end(self, opener: re.Match[str]) -> tuple[int, int]:
        """Find where the value of `<city>` stops, and where its closer does."""
        key = opener["key"]
        start = opener.end()
        depth = 0
        is_closed = self.source.search(re.compile(re.escape(f"</{key}>")), start)
        for tag in ELEMENTS.tags.finditer(self.text, start):
            if not is_closed and not self.source.cut and key in self.parameters:
                if self._is_missing(tag["key"], key) or tag["closed"] in (self.name, "function", "invoke"):
                    if not (span := self._without_closer(opener, tag.start())):
                        break
                    return self._repaired(opener, span)
            elif tag["key"] == key:
                depth += 1
            elif tag["closed"] == key:
                after = _past_gap(self.text, tag.end())
                ends = self.text.startswith(f"</{self.name}>", after) or after == len(self.text)
                is_doubled = self.text.startswith(tag[0], after)
                if self._call_continues(tag.end()) and not is_doubled and (ends or depth <= 0):
                    return tag.span()
                depth -= 1
        raise Unreadable(f"the value of {key!r} is not closed", len(self.text), cut=True)
