"""Finds where a reply names a tool as a call would, in whatever syntax. It can stop anywhere and go on later."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from ..syntax.builtin import THOUGHT_ENDS, THOUGHT_STARTS
from ..syntax.tools import OfferedTools, fold, words
from .cursor import Cursor
from .unknown_syntax import LEAD_WORDS, has_keyed_value, is_label, sentence_lead, spellings, tool_of_marker

_OPENS_MARKUP = r"""
    (?: (?<![^\n]) | (?<=\A\ ) )
    (?: ``` | \*\*\* | >>> | ---\ ?\w | [^\w\s*#>`|"'“‘«•+.,-] )    # any sign but those of Markdown and of prose
"""
_SPECIAL_TOKEN = r"<[|｜][^<>\n]{0,40}+"
_AFTER_NO_OWNER = r"(?:(?<![\w.-])|(?<=functions\.)|(?<=default_api\.)|(?<=tools\.))"  # `file.read` is no tool
# These match whatever follows them, so a match that ends before the text does will not change as the text grows.
_MARKUP_LEAD = re.compile(rf"(?:(?:{_SPECIAL_TOKEN}|\W){{0,16}}+[\w-]{{0,80}}+){{{LEAD_WORDS + 1}}}")
_AFTER_NAME = re.compile(r"(?:\W{0,16}+\w{0,40}+){5}")
_MARKER = re.compile(
    r"""
    (?:```\w*\s+)? [^\w\s]{1,4} \ ?
    (?P<words>[A-Za-z]+(?:[ _-][A-Za-z]+){1,2})
    (?:[>\]] | [^\w\n]{0,5}\n)                      # <execute_bash>, or *** Begin Patch on a line of its own
    """,
    re.VERBOSE,
)
_THOUGHT_TAG = re.compile("|".join((*THOUGHT_STARTS, *THOUGHT_ENDS)))
_PROSE_LINE = re.compile(r"\n\w+ \w")
_FIRST_KEY = re.compile(r"""\{\s*["']\Z""")
_CALL_MARKER = re.compile(r"(?i)[<\[]\W?(?:tool|function)\W?_?calls?\W*\Z")  # <tool_call> or [TOOL_CALLS]
_COMMAND_LABEL = re.compile(r"\s*(?:CALL |RUN |USE |Calling |to=)?(?:functions\.)?")
# A name such as `bash` may be just a word. Then a label must stand before it, or a sign between it and its value.
_LEAD_OF_A_LINE = re.compile(
    r"""
    [ (\[{<"']*?
    (?P<label>
        (?: [@/!] | \{\{ | (?:CALL|RUN|USE|TOOL|Calling|use_tool|call_tool)\ )?     # /bash, or CALL bash
        (?: (?i: (?:run\ )? (?:tool|function)(?:[ _]?(?:call|name|use))? | action )
            (?: ["']?[:=>\]] | (?=\ ) ) [ "']{0,2} )?                             # Action: bash
    )
    """,
    re.VERBOSE,
)
_SIGN_BEFORE_VALUE = re.compile(
    r"""
    (?: : (?!\ \S+:\ )      # Bash: ls, but not the error `bash: foo: not found`
      | [\]>]+ (?![(\[]) \n?  # [bash] ls, but not a link
      | :\n\ +(?=\w+:)      # bash:, and then an indented key
      | [(\[]               # Bash(ls -a)
      | \ ?(?:[-=]>|[→|])   # bash -> ls
      | (?:["'],)?\ ["']    # (bash "ls")
    )
    \ ? [^\s)\]]
    """,
    re.VERBOSE,
)
# The rest of the name's line. If that has no value, then the lines below, up to a blank one.
_VALUE_LINES = re.compile(r"(?:[\]>:]?(?:\n[^\n]{1,300}+){1,4}+|[^\n]{0,300}+)\s{0,20}+")
_NAME_OF_A_RECORD = re.compile(r"""["']name["']: ?["']\Z""")
_FENCE_OF_A_CALL = re.compile(r"```(?:json|xml|yaml|text|(?:ba)?sh|shell|tool\w*)?\s")
_LAST_WORD = re.compile(rf"{_AFTER_NO_OWNER}(?=(\w[\w.-]*+)\Z)")
_LONGEST_NAME = 130


class Shape(Enum):
    """What makes a mention look like a call."""

    KEYED = auto()  # get_weather | city -> Paris
    TAGGED = auto()  # {"get_weather": "Paris"}
    COMMAND = auto()  # get_weather Paris
    BLOCK = auto()  # *** Begin Patch


@dataclass(frozen=True, slots=True)
class Mention:
    """A tool that is named at `name_span`, in text that begins at `start`."""

    tool: str
    shape: Shape
    start: int
    name_span: tuple[int, int]


class _Undecided(Exception):
    """Only more text can tell."""


class _Names:
    """The ways to write the offered tools, and a pattern for where a mention may begin."""

    def __init__(self, tools: tuple[str, ...]) -> None:
        self.tools = {variant: tool for tool in tools for variant in _variants(spellings(tool)[-1])}
        self.tools |= {name: tool for tool in tools for name in spellings(tool) if name}
        self.tools |= {tool: tool for tool in tools if tool}
        self.listed = "\n" + "\n".join(self.tools)
        any_name = "|".join(map(re.escape, sorted(self.tools, key=len, reverse=True))) or "(?!)"
        self.name = re.compile(rf"{_AFTER_NO_OWNER}(?:{any_name})(?![\w-])")
        self.start = re.compile(rf"(?P<markup>{_OPENS_MARKUP})|{self.name.pattern}", re.VERBOSE)


def _variants(name: str) -> list[str]:
    """Return a name in the usual cases, such as `read_file`, `ReadFile` and `READ_FILE`."""
    parts = words(name)
    if not parts or "".join(parts) != fold(name):
        return []
    titled = [part.capitalize() for part in parts]
    snake = "_".join(parts)
    return [snake, snake.upper(), "-".join(parts), "".join(titled), "_".join(titled), parts[0] + "".join(titled[1:])]


_names_of = lru_cache(maxsize=64)(_Names)  # an agent offers the same tools on every turn


class MentionFinder(Cursor):
    """Moves over a reply from mention to mention. `may_follow` says whether a call may follow the given prose."""

    def __init__(self, tools: OfferedTools, may_follow: Callable[[str], bool]) -> None:
        super().__init__()
        self._tools = tools
        self._may_follow = may_follow

    def settled(self) -> int:
        """Return the position before which no further mention can begin, whatever follows."""
        return self._before_line_breaks(self.at)

    def next(self, final: bool) -> Mention | None:
        """Return the next mention, or None at the end of the text or, unless `final`, where more text is needed."""
        names = _names_of(tuple(self._tools.schemas))
        unfinished = len(self.text) if final else self._unfinished_start(names)
        while (found := names.start.search(self.text, self.at - self.offset)) and found.start() < unfinished:
            self.at = found.start() + self.offset
            try:
                mention = self._after_markup(names, final) if found["markup"] else self._at_name(names, found, final)
            except _Undecided:
                if self._is_in_place(found):
                    return None
                mention = None
            is_in_place = mention is not None and self._is_in_place(found)
            self.at += 1
            if is_in_place:
                return mention
        self.at = max(self.at, unfinished + self.offset)
        return None

    def _unfinished_start(self, names: _Names) -> int:
        """Return where the text ends in the first part of a name or of a line's markup, or else its length."""
        line_start = self.text.rfind("\n", -8) + 1
        line = self.text[line_start:]
        is_line = line_start > 0 or (self.offset == 0 and len(line) < 8)
        if is_line and line.removeprefix(" ") in ("`", "``", "*", "**", ">", ">>", "-", "--", "---", "--- "):
            return line_start
        for word in _LAST_WORD.finditer(self.text, max(self.at - self.offset, len(self.text) - _LONGEST_NAME)):
            if f"\n{word[1]}" in names.listed:
                return word.start()
        return len(self.text)

    def _is_in_place(self, found: re.Match[str]) -> bool:
        """Say whether the prose before the cursor leaves room for a call. A name may have a label before it."""
        before = self.before(self.at)
        if self._may_follow(before):
            return True
        if found["markup"]:
            return False
        line = before.rpartition("\n")[2]
        label = line if is_label(line) else sentence_lead(line, len(line))
        return self._may_follow(before.removesuffix(label)) if label else False

    def _after_markup(self, names: _Names, final: bool) -> Mention | None:
        """Read a line that opens with markup, such as `[call]get_weather` or `*** Begin Patch`."""
        start = self.at - self.offset
        lead_end = self._end_of(_MARKUP_LEAD, start, final)
        if _THOUGHT_TAG.match(self.text, start, lead_end + 1):
            return None
        name = names.name.search(self.text, start, lead_end + 1)
        if name and name.end() <= lead_end:
            tool = names.tools[name[0]]
            lead = self.text[start : name.start()]
            if _PROSE_LINE.search(lead) or self._is_code(lead, name[0]):
                return None
            if self._has_keyed_value(tool, name, final):
                return self._mention(tool, Shape.KEYED, name.span())
            is_vouched_for = _FIRST_KEY.search(lead) or _CALL_MARKER.match(lead)
            is_tagged = is_vouched_for or (_is_coined(name[0]) and not _NAME_OF_A_RECORD.search(lead))
            if is_tagged or self._is_last_line_a_call(name, final):
                return self._mention(tool, Shape.TAGGED, name.span())
            return None
        marker = _MARKER.match(self.text, start, lead_end + 1)
        if marker and (meant := tool_of_marker(marker["words"], self._tools)):
            return self._mention(meant, Shape.BLOCK, marker.span("words"))
        return None

    @staticmethod
    def _is_code(lead: str, name: str) -> bool:
        """Say whether a name in a code block belongs to a program or a shell, which have such words of their own."""
        if not lead.startswith("```"):
            return False
        if not _FENCE_OF_A_CALL.match(lead):
            return lead != "```"
        line = lead.partition("\n")[2].strip()
        if not line:
            return not _is_coined(name)
        return line[0].isalnum() or line[0] in "#$/"

    def _at_name(self, names: _Names, name: re.Match[str], final: bool) -> Mention | None:
        """Read a name that no markup precedes."""
        lead = sentence_lead(self.text, name.start())
        if lead is None or lead.endswith(("`", "*", '"', "'")):
            return None
        tool = names.tools[name[0]]
        if self._has_keyed_value(tool, name, final):
            return self._mention(tool, Shape.KEYED, name.span())
        is_command = _COMMAND_LABEL.fullmatch(lead) and _is_coined(name[0])
        if is_command or self._is_last_line_a_call(name, final):
            return self._mention(tool, Shape.COMMAND, name.span())
        return None

    def _is_last_line_a_call(self, name: re.Match[str], final: bool) -> bool:
        """Say whether the reply ends with a line such as `Bash: ls`, which has only the name and a value."""
        before = self.text[max(name.start() - _LONGEST_NAME, 0) : name.start()]
        lead = _LEAD_OF_A_LINE.fullmatch(before.rpartition("\n")[2])
        if not lead:
            return False
        if not (lead["label"] or name[0].isupper() or _SIGN_BEFORE_VALUE.match(self.text, name.end())):
            return False
        end = self._end_of(_VALUE_LINES, name.end(), final)
        return end == len(self.text) and any(map(str.isalnum, self.text[name.end() :]))

    def _has_keyed_value(self, tool: str, name: re.Match[str], final: bool) -> bool:
        end = self._end_of(_AFTER_NAME, name.end(), final)
        return has_keyed_value(self.text, name.start(), end, tool, self._tools)

    def _end_of(self, pattern: re.Pattern[str], start: int, final: bool) -> int:
        match = pattern.match(self.text, start)
        assert match
        if match.end() == len(self.text) and not final:
            raise _Undecided
        return match.end()

    def _mention(self, tool: str, shape: Shape, name_span: tuple[int, int]) -> Mention:
        start, end = name_span
        return Mention(tool, shape, self.settled(), (start + self.offset, end + self.offset))

    def _before_line_breaks(self, position: int) -> int:
        return position - len(self.space_before(position).lstrip(" "))


def _is_coined(name: str) -> bool:
    """Say whether a name has several words, as `run_shell` has. One such as `read` may be just a word."""
    return len(words(name)) > 1
