"""What a scan finds: candidates, and the groups in which they stand side by side."""

import re
from dataclasses import dataclass, field

from ..results import Call, Ground, Refusal
from ..syntax.grammars import python
from ..syntax.reading import Rule

_STOPS = (*".!?:。！？：…*>", "```")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])?\s*")
_QUOTED_MARKER = re.compile(r"""[\[(\s]*(?:[~"']|`(?!``(?:tool|func)))""")
_SENTENCE_END = re.compile(r"(?s)(?<!e\.g)[.!?]\**\s+(?=\S)|[。！？\n](?=.)")
_QUOTING_PROSE = re.compile(
    r"""
    (?: ^[ \t]* (?: >.* | \#\  | //\  | <!--\ ? )       # a block quote or a comment
      | (?: [=(]\ ?(?:"{3}|'{3}) | %\} ) \s*            # a long string, or a template's {% raw %}
      | \ <<-?\ ?["']?[A-Z]+\b .* \s+                   # cat <<EOF
    ) \Z
    """,
    re.VERBOSE | re.MULTILINE,
)
_QUOTING_LEAD = re.compile(r"(?i)<(?:example|sample|\w*quote|div|html|body|p|span|li|td)s?>|>>> $")
_STRING_IN_CODE = re.compile(r"""(?: = |print\()["']""")
_SHELL_FENCE = re.compile(r"```(?:(?:ba|z)?sh|shell|console|powershell|cmd)\b")
_IN_DATA = re.compile(r"""[}\]"'],\s*\Z""")  # the item before it in a list
_OWNER = re.compile(r"[\w)\]]\.\Z")  # `client.` before a method
_CODE_LINE = re.compile(
    r"""
    ^[ \t]*
    (?: (?:async\ )?def\ \w+\(                                  # def main(
      | class\ \w+[:(]                                          # class Tool:
      | import\ [\w.]+(?:$|\ as\ |,)                            # import os
      | from\ [\w.]+\ import\                                   # from os import
      | (?:function|func|fn)\ \w+\(                             # func main(
      | (?:if|for|while|with|try|else)\b.{0,200}[:{]\n[ \t]     # a block with an indented body
      | [\w.]+\ =\ \S                                           # x = 1
      | \#!/                                                    # #!/bin/sh
      | File\ "[^"\n]+",\ line\ \d                              # a traceback
      | @@\ -\d                                                 # a diff
    )
    """,
    re.VERBOSE | re.MULTILINE,
)
_MARGIN = r"(?:^|\n|\\n)(?:[\w./-]{1,80}:\d+:)?[\d \t→|:+>-]*"  # a line's start, with any number that a viewer adds
_IN_STATEMENT = re.compile(rf"(?: = |=> |\w\(|\bawait |{_MARGIN}(?:return|assert|if|with|yield|for \w+ in) )\Z")
_STARTS_LINE = re.compile(rf"{_MARGIN}\Z")


@dataclass(slots=True)
class Candidate:
    """The head of a possible call at `head`, whose lead-in begins at `start`."""

    rule: Rule
    start: int
    head: int
    lead: str  # its wrappers, fence and brackets
    before: str  # the prose before those, as far back as matters
    opens: bool  # no prose comes before it
    joined: bool  # it comes straight after another call
    fenced: bool
    buried: bool  # its code block or document began with something else
    thinking: bool  # it stands in the model's reasoning
    live: bool = False  # it may name a tool, its rule is in use, and the text before it does not rule it out
    ruled_out_by: Ground | None = None

    @property
    def marked(self) -> bool:
        """Whether it has a marker, with no quote or ordinary code fence around that."""
        return self.rule.marked and not _QUOTED_MARKER.match(self.lead)

    @property
    def line(self) -> str:
        return self.before.rpartition("\n")[2]

    @property
    def inline(self) -> bool:
        """Whether it stands in the middle of a sentence."""
        if self.opens or ("\n" in self.lead and self.lead[0] not in "\"'"):
            return False
        return not _BULLET.fullmatch(self.line) and not self.line.rstrip().endswith(_STOPS)

    @property
    def sentence(self) -> str:
        """The sentence before it."""
        return "" if self.opens else last_sentence(self.before)

    @property
    def introduced(self) -> bool:
        """Whether the prose before it ends in a colon."""
        return self.before.rstrip(" \t\r\n*").endswith((":", "："))

    @property
    def is_code(self) -> bool:
        """Whether it is written as a program or a shell would call a function."""
        return self.rule.head in (python.HEAD, python.PAIRS_HEAD)

    @property
    def quoted(self) -> bool:
        """Whether it stands in a quotation, a comment, inline code or an element such as `<example>`."""
        in_quotes = self.before and (_QUOTING_PROSE.search(self.before) or in_code_span(self.line))
        return bool(in_quotes or _QUOTING_LEAD.search(self.lead))

    @property
    def in_program(self) -> bool:
        """Whether it is a string, a datum or a method in a program, or a line for the shell."""
        if _STRING_IN_CODE.search(self.lead) or (" = " in self.lead and not self.is_code):
            return True
        if self.rule.head == python.PAIRS_HEAD and _SHELL_FENCE.search(self.lead):
            return True
        is_method = self.is_code and not self.lead and _OWNER.search(self.before[-2:])
        is_datum = not self.opens and not self.marked and _IN_DATA.search(self.before[-40:])
        return bool(is_method or is_datum)

    @property
    def follows_code(self) -> bool:
        """Whether a line of a program stands before it, since the last fence."""
        return bool(_CODE_LINE.search(self.before.rpartition("```")[2] + "x"))

    @property
    def is_statement(self) -> bool:
        """Whether it is an ordinary function call in a file of source code."""
        before = (self.before[-120:] + self.lead)[-120:]
        is_part = _IN_STATEMENT.search(before) or _OWNER.search(before.removesuffix("default_api."))
        is_own_line = _STARTS_LINE.search(before) and self.follows_code
        return self.is_code and bool(is_part or is_own_line)


@dataclass(slots=True)
class Found:
    """As much of a call as could be read from its `text`. With a `refusal`, it is known not to be one."""

    call: Call
    text: str
    refusal: Refusal | None = None
    identity: str = field(init=False)  # the same for the same call, however it is written

    def __post_init__(self) -> None:
        self.identity = repr((self.call.name, sorted(self.call.arguments.items())))


@dataclass(slots=True)
class Group:
    """Candidates that stand side by side. Their place in the reply is judged once, for all of them."""

    first: Candidate
    end: int = 0
    still_fenced: bool = False
    is_last: bool = True  # no later group may run
    found: list[Found] = field(default_factory=list)


def last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text.rstrip(" \t\r\n-*•")[-300:])[-1]


def in_code_span(line: str) -> bool:
    return line.replace("```", "").count("`") % 2 == 1
