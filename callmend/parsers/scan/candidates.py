"""What a scan finds: candidates, and the groups in which they stand side by side."""

import re
from dataclasses import dataclass, field

from ..results import Call, Refusal, Row
from ..syntax.reading import Rule

_STOPS = (*".!?:。！？：…*>", "```")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])?\s*")
_QUOTED_MARKER = re.compile(r"""[\[(\s]*(?:[~"']|`(?!``(?:tool|func)))""")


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
    thinking: bool
    live: bool = False  # it may name a tool, its rule is in use, and the text before it does not rule it out
    ruled_out_by: Row | None = None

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


@dataclass(slots=True)
class Found:
    """As much of a call as could be read from its `text`. With a `refusal`, it is known not to be one."""

    call: Call
    text: str
    refusal: Refusal | None = None


@dataclass(slots=True)
class Group:
    """Candidates that stand side by side. Their place in the reply is judged once, for all of them."""

    first: Candidate
    end: int = 0
    still_fenced: bool = False
    found: list[Found] = field(default_factory=list)


def in_code_span(line: str) -> bool:
    return line.replace("```", "").count("`") % 2 == 1
