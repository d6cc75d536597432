"""The walk through a reply that finds where calls may start. It can stop at any character and go on later."""

import re
from dataclasses import dataclass

from .context import Context
from .evidence import Place, doubt_before
from .grammars import envelope, python
from .lexicon import Token
from .reading import Rule

_LOOK_BACK = 800
_LONGEST_LEAD = 400
_LONGEST_SPACE = 32
_PLAIN_TAG = re.compile(r"<[\w-]+>")
_FENCE = re.compile(r"([`~]+)(\S*)")
_JOINERS = " \t\r\n,;+-*/&|"


@dataclass(slots=True)
class Opening:
    """A head at `head`, whose lead-in begins at `start`. It is `live` unless what precedes it rules it out."""

    rule: Rule
    start: int
    head: int
    place: Place
    live: bool
    doubt: str = ""


class Walk:
    """Positions are counted from the start of the reply; `text` is the part of it from `offset` on."""

    def __init__(self, context: Context, thinking: bool = False) -> None:
        self.context = context
        self.text, self.offset, self.at = "", 0, 0
        self.thinking = thinking
        self.thought_end = 0
        self.framed = False
        self._lexicon = context.rules.lexicon
        self._lead: int | None = None  # where the present run of lead-in tokens began
        self._blank = True  # no prose yet
        self._fence, self._fence_at = "", 0
        self._previous: Opening | None = None  # the call just read, until prose follows it
        self._floor = 0  # the end of the last call

    def add(self, text: str) -> None:
        spare = self.at - self.offset - _LOOK_BACK - _LONGEST_LEAD
        if spare > _LOOK_BACK:
            self.text, self.offset = self.text[spare:], self.offset + spare
        self.text += text

    def settled(self) -> int:
        """The position up to which the text is prose, whatever follows."""
        return self._before_space(self.at if self._lead is None else self._lead)

    def next(self, final: bool) -> Opening | None:
        """The next opening, or None at the end of the text or, unless `final`, where more text is needed."""
        text, offset = self.text, self.offset
        search = (self._lexicon.whole if final else self._lexicon.partial).search
        while True:
            token = search(text, self.at - offset)
            start = token.start() if token else len(text)
            if text[self.at - offset : start].strip(_JOINERS if self._previous else None):
                self._prose()
            self.at = start + offset
            if self._lead is not None and self.at - self._lead > _LONGEST_LEAD:
                self._lead = None
            if not token or (not final and token.end() == len(text)):
                return None
            meaning = self._lexicon.meanings[(token.lastindex or 0) - 1]
            if meaning is Token.FENCE and self._fence and self.context.tools.find(token[0].strip("`\n")):
                self._step(meaning, self._fence + "\n")  # a tool's name, glued to a closing fence
                self.at -= 1
            elif isinstance(meaning, Token):
                self._step(meaning, token[0])
            elif opening := self._opening(meaning, token[0]):
                return opening

    def resume(self, opening: Opening, end: int, closes_fence: bool) -> None:
        """Go on after a call that has been read."""
        self.at = self._floor = end
        self._lead, self._previous = None, opening
        if closes_fence:
            self._fence = ""

    def _prose(self) -> None:
        self._lead, self._previous, self._blank = None, None, False

    def _before(self, position: int) -> str:
        return self.text[max(position - _LOOK_BACK, self._floor) - self.offset : position - self.offset]

    def _before_space(self, position: int) -> int:
        near = self.text[max(position - _LONGEST_SPACE, self._floor) - self.offset : position - self.offset]
        return position - len(near) + len(near.rstrip())

    def _line(self) -> str:
        return self._before(self.at).rpartition("\n")[2]

    def _step(self, meaning: Token, token: str) -> None:
        leads = meaning is Token.LEAD_IN and not (token == "`" and self._line().count("`") % 2)
        if meaning is Token.FENCE:
            leads = self._fence_opens(token)
        elif meaning is Token.FRAME:
            self.framed |= self._blank and not self.thought_end
            leads = token.endswith(">")
        if leads:
            self._lead = self.at if self._lead is None else self._lead
        elif meaning is Token.THOUGHT_START and self._blank:
            self._lead, self.thinking = None, True
        elif meaning is Token.THOUGHT_END and not self.thought_end and (self.thinking or not self._quoting()):
            self._prose()
            self.thought_end = self._floor = self.at + len(token)
            self._blank, self.thinking, self._fence = True, False, ""
        else:
            self._prose()
        self.at += len(token)

    def _quoting(self) -> bool:
        return bool(self._fence or self._line().count("`") % 2)

    def _fence_opens(self, token: str) -> bool:
        found = _FENCE.match(token)
        assert found
        if "\n" not in token and self._lead is None and self._line().strip():
            return False
        if not self._fence:
            self._fence, self._fence_at = found[1], self.at
            return True
        if found[1].startswith(self._fence) and not found[2]:
            self._fence = ""
        return False

    def _opening(self, pattern: str, token: str) -> Opening | None:
        at, previous = self.at, self._previous
        start = at if self._lead is None else self._lead
        lead = self.text[start - self.offset : at - self.offset]
        markup = previous.place.lead[-_LONGEST_LEAD:] + lead if previous else lead
        rule = self._lexicon.rule(pattern, markup + token)
        head = self._lexicon.heads[pattern].match(token)
        named = bool(rule and head and self._may_call(rule, head))
        if not named and _PLAIN_TAG.fullmatch(token):  # an unknown wrapper
            self._step(Token.LEAD_IN, token)
            return None
        opening = None
        if rule and (named or pattern == envelope.HEAD):
            fenced = bool(self._fence)
            code_like = pattern in (python.HEAD, python.PAIRS_HEAD)
            buried = fenced and self._fence_at < start
            place = Place(markup, rule.marked, code_like, self._blank, bool(previous), fenced, buried, self.thinking)
            doubt = doubt_before(place, self._before(start), self.context) if named else ""
            live = named and not doubt and rule.name in self.context.rules.names
            opening = Opening(rule, self._before_space(start), at, place, live, doubt)
        self._prose()
        self.at += 1
        return opening

    def _may_call(self, rule: Rule, head: re.Match[str]) -> bool:
        if rule.marked:
            return True
        if rule.head == envelope.HEAD:
            return envelope.may_call(head, self.context.tools, self._blank or bool(self._previous))
        name = head.groupdict().get("name")
        return name is None or self.context.tools.find(name) is not None
