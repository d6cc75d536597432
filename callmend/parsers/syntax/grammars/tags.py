"""The tags of grammar 3: how a call opens, and the styles in which its arguments are written."""

import re
from dataclasses import dataclass
from functools import cached_property

from . import NAME

NOISE = "]<]minimax[>["
PREFIX = r"(?:[|｜]{1,2}\w{1,12}[|｜]{1,2} ?|\w{1,12}[:|]|[a-z]{1,12}_)?"  # a namespace on every tag
SUFFIX = r"(?::\w{1,20})?"
_CALL = r"(?i:function|invoke|tool|tool_call|function_call|tool_use|call)"
_ATTRIBUTES = r"""(?: \w{1,20}="[^"<>]{0,80}"){0,4}"""

FUNCTION_HEAD = rf"""<{PREFIX}{_CALL}{SUFFIX} ?[=/(] ?["']?(?P<name>{NAME})["']?(?:[>\n]|[ ,:=()\[\]]*\{{)"""
INVOKE_HEAD = rf"""<{PREFIX}{_CALL}{SUFFIX} +(?:name|tool) ?= ?["']?(?P<name>[^"'<>\s]+)["']?{_ATTRIBUTES} ?>"""
BARE_INVOKE_HEAD = rf"""(?:function=|(?:function<\w+:)?invoke name=")(?P<name>{NAME})"?>"""
CHANNEL_HEAD = rf"""<\|open\|>call tool="(?P<name>{NAME})"{_ATTRIBUTES}<\|sep\|>"""
_NAME_TAG = r"(?:(?:tool|function)[_ -])?name(?: [^<>\n]{1,40})?>"
NAMED_HEAD = rf"<{_NAME_TAG}\s*(?P<name>[^<>\n]*[^<>\s])\s*</{_NAME_TAG}"
KEYED_HEAD = (
    rf"(?<![\w,] )(?P<name>{NAME})\s*+"
    rf"(?:</?{PREFIX}(?:arg_key|tool_sep){SUFFIX}>|</{PREFIX}tool_call{SUFFIX}>|<tool_call>\w+</arg_key>|>\s*<parameter=)"
)
ELEMENT_HEAD = rf"<(?P<name>{NAME})>"
ATTRIBUTES_HEAD = rf"""<(?P<name>{NAME})(?: \w+=["']| ?/>)"""

_CALL_END = rf"(?:</|<\|close\|>){PREFIX}{_CALL}s?{SUFFIX}(?:>|<\|sep\|>)|/?invoke>"
NEXT_CALL = re.compile(rf"<{PREFIX}{_CALL}{SUFFIX}[ =>]|<\|open\|>call ")
_KEY = r"(?P<key>[^\s<>=\"'/]{1,100})"


@dataclass(frozen=True)
class Style:
    """How arguments are tagged. `framed` says that a newline on each side of a value is not part of it."""

    opener: str
    closer: str
    framed: bool = False
    end: str = _CALL_END

    @cached_property
    def opens(self) -> re.Pattern[str]:
        return re.compile(self.opener)

    @cached_property
    def ends(self) -> re.Pattern[str]:
        return re.compile(rf"{self.end}|</[^<>\n]{{1,130}}>")

    @cached_property
    def arguments(self) -> re.Pattern[str]:
        return re.compile(rf"(?P<closer>{self.closer})|{self.opener}")

    @cached_property
    def tags(self) -> re.Pattern[str]:
        return re.compile(rf"{self.arguments.pattern}|(?P<end>{self.end})")


_PARAMETER = r"(?i:parameter|param|argument|arg)"
_PARAMETER_END = rf"</{PREFIX}{_PARAMETER}{SUFFIX}>"
ELEMENTS = Style(r"<(?P<key>[\w.-]{1,100})>", r"</(?P<closed>[\w.-]{1,100})>", framed=True)
KEYED = Style(
    rf"(?:<{PREFIX}(?:arg_key|tool_call){SUFFIX}>\s?|(?<=>)\n?){_KEY}\s?</{PREFIX}arg_key{SUFFIX}>"
    rf"(?:\s*<{PREFIX}arg_type>\w+</{PREFIX}arg_type>)?(?:\s*<{PREFIX}arg_value{SUFFIX}>)?",
    rf"</{PREFIX}arg_value{SUFFIX}>",
)
FUSED_KEY = re.compile(KEYED.opener.replace("(?<=>)", ""))
STYLES = (
    Style(rf"""<{PREFIX}{_PARAMETER}{SUFFIX} ?= ?["']?{_KEY}["']?[>=]""", _PARAMETER_END, framed=True),
    Style(rf"""<{PREFIX}{_PARAMETER}{SUFFIX} (?:name|key)=["']?{_KEY}["']?{_ATTRIBUTES} ?>""", _PARAMETER_END),
    KEYED,
    Style(rf"""<\|open\|>argument key="{_KEY}"{_ATTRIBUTES}<\|sep\|>""", r"<\|close\|>argument<\|sep\|>"),
    Style(rf"""parameter name="{_KEY}">""", r"(?:</|/)?parameter>"),
    ELEMENTS,
)
