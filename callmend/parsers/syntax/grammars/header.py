"""The `header` grammar: the name in a header, then the arguments as JSON."""

import re

from ..last_resort import read_object
from ..reading import NotACall, Source, Unreadable, Written
from ..strings import QUOTE
from ..values import Raw, Values, is_debris
from . import JOINT, NAME, envelope, tagged, tags

# What may stand between the name and the arguments.
_BETWEEN = "|".join(
    (
        r":[\w:-]+ ?<\|tool_call_argument_begin\|>",  # Kimi's call id
        rf"<[|｜]?(?:tool{JOINT}sep|tool_call_argument_begin|channel|constrain|message|content_invoke_tool_json)[|｜]?>",
        r"\[CALL_ID\]\w+|\(ID: ?[\w-]+\)|\[ARGS\]|✿ARGS✿",
        r"</(?:function|tool)>|\]|(?<=\w)>|```",  # the end of what held the name
        r"commentary|analysis|final|(?:application/)?json|code|xml",  # harmony's channels and formats
        r"\[TOOL_CALLS\]|(?<=\w)\?(?:<\|\w+\|>)",
        r"(?:` )?(?:tool |function )?with(?: (?:the following |these )?(?:arguments|parameters|input))?|`",
        r"(?:Action Input|Arguments|Parameters|Input)?:",
    )
)
_CALL_ID = r": ?[a-z_-]*+\d[\w-]*+"
_BODY = (
    r"""\{|(?<=[>\]])"\w+":"""  # an object, with or without its brace
    rf"""|<{tags.PREFIX}param(?:eter)?[= ]|(?<=\|>)<(?:\w+|{tags.PREFIX}invoke name="[\w.-]+")>"""  # tags
    rf"|<[|｜](?:call|tool{JOINT}call{JOINT}end)[|｜]>"  # no arguments
)
HEAD = rf"(?P<name>{NAME})(?:{_CALL_ID})?(?:\s*+(?:{_BETWEEN})){{0,7}}\s*+(?P<body>{_BODY})"
PAIR_HEAD = rf"""["'](?P<name>{NAME})["'],\s*\{{"""  # "get_weather", {
ATTRIBUTE_HEAD = rf"""<(?:function|tool)(?:_call)? name="(?P<name>{NAME})" arg(?:ument)?s=["']"""
REACT_HEAD = rf"Action: *(?P<name>{NAME})\s*Action Input: *"
LABELLED_HEAD = (  # Tool: get_weather, Arguments: {, or an envelope that has lost its opening brace
    rf"""(?<![\w,] )(?<![{{, ]")(?i:(?:tool|function)(?:[ _]name)?|name|action)"?:\** *[`"]?(?P<name>{NAME})[`"]?"""
    r"""(?:,\s*|\s+)[*"]*(?i:arg(?:ument)?s|param(?:eter)?s|(?:action )?input)"?:\**\s*(?:```(?:json)?\s*)?\{"""
)

_BLOCK = re.compile(r"\s*\w")  # `name { word` is CSS or a settings file
_LINE = re.compile(r"[^\n]*")
_OBJECT = re.compile(r"\s*(?:```(?:json)?\s*)?\{")


def read(source: Source, head: re.Match[str]) -> list[Written]:
    """Read a JSON object of arguments. The head has a group `name`, and ends at or before the opening brace."""
    name = source.tools.unfused(head["name"])
    if (body := head.groupdict().get("body", "{")) != "{":
        if body.endswith(("|>", "｜>")):
            return [Written(name, {}, head.end())]
        return [tagged.read_body(source, name, head.end() if "invoke" in body else head.start("body"))]
    brace = _OBJECT.match(source.text, head.start() + len(head[0].removesuffix("{")))
    if not brace:
        raise Unreadable("a JSON object was expected", head.end(), cut=head.end() == len(source.text))
    if head[0] == f"{name} {{" and _BLOCK.match(source.text, head.end()):
        raise NotACall(head.end())
    arguments, end, repairs = read_object(source, brace.end() - 1)
    if not arguments.keys() <= source.tools.parameters(name).keys():
        inner = envelope.unwrap(arguments, source.tools, end)
        if inner and inner[0].enveloped:
            if "<" not in head[0] and head[0][0] not in "\"'":
                raise NotACall(brace.end() - 1)  # the name only ends a sentence, and the object is a call by itself
            return inner
    if name != head["name"]:
        repairs.append("name")
    return [Written(name, arguments, end, repairs=repairs)]


def read_react(source: Source, head: re.Match[str]) -> list[Written]:
    """Read ReAct's input, which is an object or else one string."""
    if _OBJECT.match(source.text, head.end()):
        return read(source, head)
    if QUOTE.match(source.text, head.end()):
        values = Values(source, head.end())
        value = values.read()
        return [Written(head["name"], {}, values.at, [value])]
    line = _LINE.match(source.text, head.end())
    assert line
    if source.cut and line.end() == len(source.text):
        raise Unreadable("the input is not closed", line.end(), cut=True)
    word = line[0].strip()
    if is_debris(word):
        raise Unreadable("the input is neither an object nor a string", line.end())
    return [Written(head["name"], {}, line.end(), [] if word in ("", "None") else [Raw(word)])]
