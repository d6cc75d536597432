"""The tags of grammar 3: how a call opens, and the styles in which its arguments are written."""

import re
from dataclasses import dataclass
from functools import cached_property

from . import NAME

NOISE = "]<]minimax[>["  # MiniMax M3 writes this before every tag
_BARS = "|｜‖¦│∣ǀ"  # models that spell out a special token use any of these
# A namespace on every tag.
PREFIX = rf"(?:[ ]?[{_BARS}]{{1,2}}[ ]?\w{{1,12}}[{_BARS} ]{{1,3}}|\w{{1,12}}[:|｜]|[a-z]{{1,12}}_|DSML)?"
SUFFIX = r"(?::\w{1,20})?"
_CALL = r"(?i:function|invoke|tool|tool_call|function_call|tool_use|call)"
_PARAMETER = r"(?i:parameter|param|argument|arg)"
_KEY_TAG = rf"{PREFIX}{_PARAMETER}[_-](?:key|name){SUFFIX}"
_VALUE_TAG = rf"{PREFIX}{_PARAMETER}[_-]val(?:ue)?{SUFFIX}"
_ATTRIBUTES = r"""(?:[ ]?\w{1,20}=(?:"[^"<>]{0,80}"|'[^'<>]{0,80}')){0,4}"""
_LABEL = r"""(?: (?:id|index|type|string)="[^"<>]{0,80}")?"""

# <function=get_weather>, with whatever bracket or colon the model puts for the equals sign.
FUNCTION_HEAD = (
    rf"""(?:<{PREFIX}{_CALL}{SUFFIX} ?[=/(\[] ?|<function[:. {{]|(?:\{{"|\[)function=)["']?(?P<name>{NAME})"""
    r"""(?:["']?(?:\(?\)|\])? ?(?:/?>|\n|</)|\(\w+=|["']?[ ,:;=()\[\]}>]*(?:"(?:arguments|parameters)": ?)?\{)"""
)
# <invoke name="get_weather">
INVOKE_HEAD = (
    rf"""<{PREFIX}{_CALL}{SUFFIX}{_LABEL}[ _=]*(?:name|tool|function) ?= ?["']?(?P<name>[^"'<>\s]+)["']?"""
    rf"""{_ATTRIBUTES} ?(?:[|｜/]?>|\n)"""
)
# The same two, where the engine took `<` for a special token and removed it.
BARE_INVOKE_HEAD = rf"""(?:function=|(?:function<\w+:)?invoke name=")(?P<name>{NAME})"?>"""
CHANNEL_HEAD = rf"""<\|open\|> ?call tool="(?P<name>{NAME})"{_ATTRIBUTES} ?<\|sep\|>"""
_NAME_TAG = r"(?:(?:tool|function)[_ -])?name(?: [^<>\n]{1,40})?>"
# <name>get_weather</name>
NAMED_HEAD = rf"<{_NAME_TAG}\s*(?P<name>[^<>\n]*[^<>\s])\s*</{_NAME_TAG}"
# get_weather<arg_key>, or the name before another tag that opens an argument or ends the call.
KEYED_HEAD = (
    rf"(?<![\w,] )(?P<name>{NAME})\s*+(?:</?(?:{_KEY_TAG}|{PREFIX}tool_sep{SUFFIX})>"
    rf"|</(?:{PREFIX}tool_call{SUFFIX}|{_VALUE_TAG})>"
    r"""|<tool_call>\w+</arg_key>|"?>\s*<parameter[= ]|(?<=\n)<\w+>|<key>|\(\)<arg_key>)"""
)
# <get_weather> and <get_weather city="
ELEMENT_HEAD = rf"<(?P<name>{NAME})(?:>| ?\{{)"
ATTRIBUTES_HEAD = rf"""<(?P<name>{NAME})(?: \w+=["']| ?/>)"""

_CALL_END = rf"(?:</|<\|close\|>){PREFIX}{_CALL}s?{SUFFIX}(?:[|｜]?>|<\|sep\|>)|/?invoke>|<\|(?:call|end)\|>"
CALL_END = re.compile(rf"{_CALL_END}|</[^<>\n]{{1,130}}>")
NEXT_CALL = re.compile(rf"<{PREFIX}{_CALL}{SUFFIX}(?:[ =>]|name=)|<\|open\|>call ")
_KEY = r"(?P<key>[^\s<>=\"'/]{1,100})"


@dataclass(frozen=True)
class Style:
    """How arguments are tagged: the patterns before and after a value.

    `exact` says that a newline on each side of a value is part of it.
    """

    opener: str
    closer: str
    exact: bool = True

    @cached_property
    def opens(self) -> re.Pattern[str]:
        return re.compile(self.opener)

    @cached_property
    def arguments(self) -> re.Pattern[str]:
        return re.compile(rf"(?P<closer>{self.closer})|{self.opener}")

    @cached_property
    def tags(self) -> re.Pattern[str]:
        return re.compile(rf"{self.arguments.pattern}|(?P<end>{_CALL_END})")


# <city>Paris</city>
ELEMENTS = Style(r"<(?P<key>[\w.-]{1,100})>", r"</(?P<closed>[\w.-]{1,100})>", exact=False)
# Models mix `<parameter=city>` and `<param name="city">` in one call, and lose any of their punctuation.
NAMED = Style(
    rf"""<{PREFIX}{_PARAMETER}{SUFFIX}(?:{_LABEL}[ =_]{{0,2}}(?:name|key) ?=|(?P<equals> ?=)|[: ]|(?<=meter)>)"""
    rf""" ?["']?{_KEY}["']?{_ATTRIBUTES} ?(?:[|｜/]?>|(?=\r?\n)|(?(equals)=|(?!)))""",
    rf"</{PREFIX}{_PARAMETER}{SUFFIX}(?:=[\w-]{{1,100}})?(?:[|｜]?>|(?=\r?\n|<))",
    exact=False,
)
# <arg_key>city</arg_key><arg_value>Paris</arg_value>, of which any tag may be lost or swapped.
KEYED = Style(
    rf"(?:<(?:{_KEY_TAG}|{PREFIX}tool_call{SUFFIX})>\s?|(?<=>)\n?){_KEY}\s?"
    rf"(?:</{_KEY_TAG}>|</{_VALUE_TAG}>(?=\s*<{_VALUE_TAG}>)|(?=<{_VALUE_TAG}>))"
    rf"(?:\s*<{PREFIX}arg_type>\w+</{PREFIX}arg_type>)?(?:\s*<{_VALUE_TAG}>)?",
    rf"</{_VALUE_TAG}>",
)
FUSED_KEY = re.compile(KEYED.opener.replace("(?<=>)", ""))
CHANNEL = Style(
    rf"""<\|open\|> ?argument key="(?P<key>[^"<>]{{1,100}})"{_ATTRIBUTES} ?<\|sep\|>""",
    r"<\|close\|> ?argument ?<\|sep\|>",
)
STYLES = (
    NAMED,
    KEYED,
    CHANNEL,
    Style(rf"(?:<{_PARAMETER}>\s*)?<(?:name|key)>{_KEY}</(?:name|key)>\s*<value>", rf"</value>(?:\s*</{_PARAMETER}>)?"),
    Style(rf"""parameter(?: name="|(?P<equals>=)){_KEY}"?>""", r"(?:</|/)?parameter>", exact=False),
    ELEMENTS,
)
ANY_CLOSER = rf"</(?:{PREFIX}{_PARAMETER}{SUFFIX}|{_VALUE_TAG})>"

_CHILD = re.compile(
    rf"""
    < (?P<closes>/)? (?P<tag>[\w.:|｜-]{{1,100}}+)      # <item or </item
    (?: (?:\ name|\ key)? =["']?{_KEY}["']? )?          # name="city"
    {_ATTRIBUTES} \ ?>
    """,
    re.VERBOSE,
)


def children(text: str) -> list[tuple[str, str]] | None:
    """Return the key and the text of each element, or None if the text holds anything else."""
    found = []
    at = depth = 0
    opener = None
    for tag in _CHILD.finditer(text):
        if opener is None:
            if tag["closes"] or text[at : tag.start()].strip():
                return None
            opener = tag
        if tag["tag"] == opener["tag"]:
            depth += -1 if tag["closes"] else 1
        if depth == 0:
            found.append((opener["key"] or opener["tag"], unframed(text[opener.end() : tag.start()], framed=True)))
            at = tag.end()
            opener = None
    return None if text[at:].strip() else found


def unframed(text: str, framed: bool) -> str:
    """Return a value without the one newline on each side, if its syntax puts them there."""
    if text.endswith(NOISE):
        return text.replace(NOISE, "")
    if not framed or not text.startswith(("\n", "\r\n")):
        return text
    newline = "\r\n" if text.startswith("\r") else "\n"
    body = text.removeprefix(newline)
    unindented = body.rstrip(" \t")  # the closing tag may be indented
    return unindented.removesuffix(newline) if unindented.endswith(newline) else body
