"""What a rule is, what its reader is given, and what it gives back."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..results import Json
from .tools import OfferedTools


class Source:
    """A whole reply. `cut` says that the engine stopped it at a limit, so no closer may be assumed at its end."""

    def __init__(self, text: str, tools: OfferedTools | None = None, cut: bool = False) -> None:
        self.text = text
        self.tools = tools or OfferedTools(())
        self.cut = cut
        self.may_run = True  # False for a candidate that is already ruled out, which is not worth the costly repairs
        self.repairs_left = 3  # json-repair is slow, so each reply may use it only a few times
        self._found: dict[re.Pattern[str], tuple[int, re.Match[str] | None]] = {}

    def search(self, pattern: re.Pattern[str], at: int) -> re.Match[str] | None:
        """Search ahead. The answer is remembered, so asking from every candidate stays linear."""
        since, found = self._found.get(pattern, (at + 1, None))
        if at < since or (found and found.start() < at):
            found = pattern.search(self.text, at)
            self._found[pattern] = at, found
        return found

    def past(self, pattern: re.Pattern[str], at: int) -> int:
        """The position after what the pattern matches at `at`, or `at` if it does not match."""
        found = pattern.match(self.text, at)
        return found.end() if found else at


@dataclass(slots=True)
class Written:
    """A call as the model wrote it, before its name is matched and its arguments are fitted.

    `end` is the position after it. `enveloped` says that it has both a name key and an arguments key.
    `unquoted` says that no quotes or tags marked the ends of its values, so an unknown key may be text of a value.
    """

    name: str
    arguments: dict[str, Json]
    end: int
    positional: Sequence[Json] = ()
    repairs: Sequence[str] = ()
    enveloped: bool = False
    unquoted: bool = False


class Unreadable(Exception):
    """The text starts like a call and goes wrong at `at`. `cut` says that it simply stops."""

    def __init__(self, detail: str, at: int, cut: bool = False) -> None:
        super().__init__(detail)
        self.detail = detail
        self.at = at
        self.cut = cut


class NotACall(Exception):
    """The text up to `end` is something else, such as ordinary JSON, and nothing inside it is a call."""

    def __init__(self, end: int) -> None:
        self.end = end


Reader = Callable[[Source, re.Match[str]], list[Written]]


@dataclass(frozen=True)
class Rule:
    """One syntax.

    `head` is a regular expression for the start of a call, with the tool in a group `name` if it shows there.
    `read` takes over from that match. The rule applies only after one of its `wrappers`, if it has any.
    Those are patterns for the markers before a call, and `closer` is one for a marker after it, which is removed too.
    `marked` says that the syntax has no use but to call a tool. `sample` calls get_weather(city="Paris").
    """

    name: str
    head: str
    read: Reader = field(repr=False)
    sample: str
    wrappers: tuple[str, ...] = ()
    closer: str = ""
    marked: bool = True
