"""Finds where calls may start. It can stop at any character and go on later."""

import re
from collections.abc import Callable, Container, Iterator

from ..results import Ground
from ..syntax import builtin
from ..syntax.grammars import envelope, header, python, tags
from ..syntax.lexicon import Lexicon, Token
from ..syntax.reading import Rule
from ..syntax.tools import OfferedTools
from .candidates import Candidate, in_code_span
from .cursor import LONGEST_LEAD, LOOK_BACK, Cursor

_FRAME_REACH = 32
_FRAME = re.compile(r"<\|(?:channel|open|start|im_start|START_THINKING|inner_prefix)\b")
_PLAIN_TAG = re.compile(r"<[\w-]+>")
_FENCE = re.compile(r"([`~]+)(\S*)")
_BULLET = re.compile(r"^(?:[-*]|\d+[.)]) ", re.MULTILINE)
_WRAPPER_CLOSES = re.compile(r"[<`]|\[[/A-Z]")
_PLAIN_CHUNK = re.compile(r" ?(([A-Za-z]\w*)[,.]? ?|[,.] ?)", re.ASCII)
_WORD = re.compile(r"\w+", re.ASCII)
_ASSIGNS = re.compile(r"\s*" + builtin.ASSIGNMENT)
_ELEMENT_HEADS = (tags.ELEMENT_HEAD, tags.ATTRIBUTES_HEAD)
_DOCUMENT_TAG = re.compile(r"<(?!\w*(?:call|tool|function|action|answer|response))\w[^<>]*>\s*$")
_JOINERS = " \t\r\n,;+-*/&|"


class Finder(Cursor):
    """Moves over a reply token by token. `rules_out` judges each candidate by the text before it.

    `prefill` gives the prose that the reply continues, if the request ended with some.
    """

    def __init__(
        self,
        tools: OfferedTools,
        lexicon: Lexicon,
        in_use: Container[str] | None,
        rules_out: Callable[[Candidate], Ground | None] = lambda _: None,
        prefill: Callable[[], str] = str,
    ) -> None:
        super().__init__()
        self.tools = tools
        self.lexicon = lexicon
        self._in_use = in_use
        self._rules_out = rules_out
        self._prefill = prefill
        self.thinking = False
        self.thought_end = 0
        self.framed = False  # the reply is a series of messages
        self.switched_off: list[int] = []  # where calls start whose rules are not in use
        self._lead: int | None = None  # where the present run of lead-in tokens began
        self._blank = True  # no prose yet
        self._fence = ""  # the backticks or tildes of the open code block
        self._fence_at = 0
        self._joined = False  # no prose since the last call
        self._wrapper = ""  # that call's wrapper, if it is still open

    @classmethod
    def over(cls, text: str, tools: OfferedTools, lexicon: Lexicon) -> "Finder":
        """Make a finder that rules out nothing in a whole text, and uses every rule."""
        finder = cls(tools, lexicon, None)
        finder.add(text)
        return finder

    def __iter__(self) -> Iterator[Candidate]:
        """Yield the candidates up to the end of a text that is whole."""
        return iter(lambda: self.next(final=True), None)

    def settled(self) -> int:
        """Return the position up to which the text is prose, whatever follows."""
        return self._before_space(self.at if self._lead is None else self._lead)

    def uses(self, rule: Rule) -> bool:
        return self._in_use is None or rule.name in self._in_use

    def next(self, final: bool) -> Candidate | None:
        """Return the next candidate, or None at the end of the text or, unless `final`, where more text is needed."""
        text = self.text
        offset = self.offset
        search = (self.lexicon.whole if final else self.lexicon.partial).search
        while True:
            token = search(text, self.at - offset)
            start = token.start() if token else len(text)
            passed_over = text[self.at - offset : start]
            if passed_over.strip(_JOINERS if self._joined else None):
                self._prose()
            self.at = start + offset
            if self._lead is not None and self.at - self._lead > LONGEST_LEAD:
                self._lead = None
            if not token:
                return None
            meaning = self.lexicon.meanings[(token.lastindex or 0) - 1]
            if self._lead is None and (skipped := self._ordinary_word(meaning, token[0])):
                self._prose()
                self.at += skipped
            elif not final and token.end() == len(text):
                return None
            elif isinstance(meaning, Token):
                self._step(meaning, token[0])
            elif candidate := self._candidate(meaning, token[0]):
                return candidate

    def is_prose(self, chunk: str) -> bool:
        """Say whether a chunk is one word that can begin nothing. Most are, and `skip` takes them later in one go."""
        plain = _PLAIN_CHUNK.fullmatch(chunk)
        if not plain or not (word := plain[2]):
            return plain is not None
        return not self.tools.may_begin(word) and not self.lexicon.keyword.match(plain[1])

    def skip(self, prose: str) -> None:
        self.add(prose)
        self._prose()
        self.at += len(prose)

    def _ordinary_word(self, meaning: Token | str, token: str) -> int:
        """Return the length of the token's first word if that word shows it to be prose, or else 0."""
        if meaning is not Token.ASSIGNMENT and meaning not in self.lexicon.named_heads:
            return 0
        word = _WORD.match(token)
        if not word or self._joined:
            return 0
        may_be_tool = meaning is not Token.ASSIGNMENT and self.tools.may_begin(word[0])
        return 0 if may_be_tool else word.end()

    def resume(self, candidate: Candidate, closers: str, end: int) -> None:
        """Go on after a call that has been read. A wrapper that is still open marks the next call too."""
        self.at = self.floor = end
        self._lead = None
        self._joined = True
        self._wrapper = "" if _WRAPPER_CLOSES.search(closers) else candidate.lead[:LONGEST_LEAD]
        if "```" in closers or "~~~" in closers:
            self._fence = ""

    def _prose(self) -> None:
        """Note that prose stands at the cursor, so nothing before it belongs to a later call."""
        self._lead = None
        self._wrapper = ""
        self._joined = self._blank = False

    def _before_space(self, position: int) -> int:
        """Step back over the line breaks before a call. A space after a word stays, so that it need not be held."""
        space = self.space_before(position)
        return position - len(space if self._blank else space.lstrip(" "))

    def _step(self, meaning: Token, token: str) -> None:
        """Move over a token that is no head of a call."""
        is_frame = meaning is Token.FRAME or _FRAME.match(token)
        if is_frame and self._blank and self.at < _FRAME_REACH:
            self.framed |= not (self.thinking or self.thought_end)

        if meaning is Token.FENCE:
            if self._fence and self.tools.find(token.strip("`\n")):  # a name that is glued to the closing fence
                token = self._fence
            leads = self._fence_opens(token)
        elif meaning is Token.FRAME:
            leads = token.endswith(">")
        else:
            ends_code_span = token == "`" and in_code_span(self.line)
            leads = meaning in (Token.LEAD_IN, Token.ASSIGNMENT) and not ends_code_span

        if leads:
            if self._lead is None:
                self._lead = self.at
        elif meaning is Token.THOUGHT_START and self._blank:
            self._lead = None
            self.thinking = True
        elif meaning is Token.THOUGHT_END and not self.thought_end and (self.thinking or not self._quoting()):
            self._prose()
            self.thought_end = self.floor = self.at + len(token)
            self._blank = True
            self.thinking = False
            self._fence = ""
        else:
            self._prose()
        self.at += len(token)

    def _quoting(self) -> bool:
        return bool(self._fence or in_code_span(self.line))

    def _fence_opens(self, token: str) -> bool:
        """Open or close a code block, and say whether one has opened."""
        found = _FENCE.match(token)
        assert found
        marks, language = found.groups()
        if "\n" not in token and self._lead is None and self.line.strip():
            return False
        if not self._fence:
            self._fence = marks
            self._fence_at = self.at
            return True
        if marks.startswith(self._fence) and not language:
            self._fence = ""
        return False

    def _candidate(self, pattern: str, token: str) -> Candidate | None:
        """Move past the start of a head, and return its candidate if it may be a call."""
        start = self.at if self._lead is None else self._lead
        lead = self.between(start, self.at)
        own_rule = self.lexicon.rule(pattern, lead + token)
        rule = self.lexicon.rule(pattern, self._wrapper + lead + token) if self._wrapper else own_rule
        has_marker = own_rule and own_rule.marked and (lead or pattern not in self.lexicon.named_heads)
        named = bool(has_marker) or self._continues_list(pattern) or self._names_a_tool(pattern, token)
        if not named and _PLAIN_TAG.fullmatch(token):  # an unknown wrapper
            self._step(Token.LEAD_IN, token)
            return None
        candidate = None
        if rule and (named or pattern == envelope.HEAD):  # other JSON is noted, so that nothing inside it counts
            candidate = self._placed(rule, start, lead)
            if named and not candidate.joined:
                candidate.ruled_out_by = self._rules_out(candidate)
            if named and not self.uses(rule):
                self.switched_off.append(candidate.head)
            candidate.live = named and not candidate.ruled_out_by and self.uses(rule)
            if not candidate.live:
                candidate.before = ""  # a long reply may rule out thousands, and each would keep its prose
        self._prose()
        self.at += 1
        return candidate

    def _continues_list(self, pattern: str) -> bool:
        """Say whether the head is the next item in a list of calls. It is then a call, whatever its name."""
        is_in_list = self._joined and pattern == python.HEAD and self._wrapper.rstrip().endswith("[")
        return is_in_list and self.before(self.at).strip() == ","

    def _placed(self, rule: Rule, start: int, lead: str) -> Candidate:
        """Describe the place of the head at the cursor."""
        before = self.before(start)
        is_listed = bool(_BULLET.search(lead))
        assigned = before if self.floor == self.thought_end and _ASSIGNS.fullmatch(before) else ""
        prefill = self._prefill() if self._blank and not self.floor and not self.thinking else ""
        in_markup = rule.head in _ELEMENT_HEADS and _DOCUMENT_TAG.search(before[-200:] + lead)
        in_longer_block = self._fence and (self._fence_at < start or is_listed)
        return Candidate(
            rule,
            start=self._before_space(start),
            head=self.at,
            lead=assigned + self._wrapper + lead,
            before=f"{prefill[-LOOK_BACK:]}\n" if prefill else before,
            opens=(self._blank or bool(assigned)) and not is_listed and not prefill,
            joined=self._joined,
            fenced=bool(self._fence),
            buried=bool(in_markup or in_longer_block),
            thinking=self.thinking,
        )

    def _names_a_tool(self, pattern: str, token: str) -> bool:
        head = self.lexicon.heads[pattern].match(token)
        if head is None:
            return False
        if pattern == envelope.HEAD:
            return envelope.may_call(head, self.tools, opens=self._blank or self._joined)
        if pattern == tags.ELEMENT_HEAD:
            return self.tools.is_named_in(head["name"])
        name = head.groupdict().get("name")
        if name is None:
            return True
        if pattern == header.HEAD:
            name = self.tools.unfused(name)
        return self.tools.find(name) is not None
