"""A reply that tries to call a tool in a syntax that no rule reads.

Nothing is run from such a reply. It gets a refusal that says what would fit, so that the model can be corrected.
A correction pushes a model to act, so any doubt leaves the reply as text.
"""

import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice

from .context import Context
from .conversation import Conversation
from .intent import phrases
from .intent.decodings import decoded, letters_of
from .intent.stalls import asks_or_offers, commits_to_step
from .results import UNKNOWN_SYNTAX, Reason, Refusal
from .scan.cursor import LOOK_BACK
from .scan.finder import Finder
from .scan.mentions import Mention, MentionFinder, Shape
from .schema.outlines import what_fits
from .syntax.builtin import THOUGHT_ENDS

_MOST_MENTIONS = 20
_OPENING_LENGTH = 200
_ASSENT_LENGTH = 40
_ENDS_THOUGHT = re.compile(rf"(?:{'|'.join(THOUGHT_ENDS)})\Z")
_ABOUT_TOOLS = re.compile(r"(?i)\b(?:which|what|list|name)\b[^.?!\n]{0,40}\b(?:tools?|functions?)\b")
_KEY_OF_A_REPORT = re.compile(r"\b(description|properties|result|output|status|error)\W{0,2}[:=]", re.IGNORECASE)
_NO_ARGUMENTS = re.compile(r"(?i)(?:</?[^<>]{1,40}>|\[/\w+\]|\W|\d|arg\w*|param\w*|input|null|none)*+")
_SENTENCE_GOES_ON = re.compile(r"[>\]}`],? [a-z][^<>\[\]{}]*\w\.\Z")  # </run> is how it was written.
_UNQUOTED_VALUE = re.compile(r"\(\.{0,2}/?\w[\w-]*[ /.][^(),:=\n]*\)\s*\Z")  # (ls -la), but not the variable in (city)
_IS_SUBJECT = re.compile(
    r"""
      [ :-]+ (?:is|was|has|can\w*|does\w*|will|needs|requires|returns|tool|function|[a-z]+ed) \b    # get_weather failed
    | [^\n]* (?:(?<=\w)[.!]|[?:。？]) [ \t]* (?:\r?\n\s*\n|\s*\Z)                     # any other sentence
    | :\ (?:[A-Za-z]{3,}s\ (?:an?|the|to)|[Aa]n?|[Tt]he|I)[ ']                   # get_weather: tells the forecast
    | \ [-–—]\                                                                   # get_weather - the forecast
    | \ =\  | \.\w    # get_weather = Tool(), in a program
    """,
    re.VERBOSE,
)


class AttemptWatch:
    """Watches one reply as it streams."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._finder = MentionFinder(context.tools, partial(_may_follow, context.conversation))
        self._first: Mention | None = None

    def add(self, text: str) -> None:
        self._finder.add(text)

    def held_from(self) -> int:
        """Read on, and return the position before which the text holds no attempt."""
        if self._first is None:
            self._first = self._finder.next(final=False)
        return self._first.start if self._first else self._finder.settled()

    @property
    def has_found(self) -> bool:
        """Say whether `held_from` is final."""
        return self._first is not None

    def refusal(self, text: str, finder: Finder, refusals: Sequence[Refusal]) -> Refusal | None:
        """Judge a whole reply in which `finder` found no call. `refusals` are those of the rules."""
        if finder.thinking or not self._context.rules.names or any(refusal.attempt for refusal in refusals):
            return None
        self._finder.take_whole(text)
        later = iter(lambda: self._finder.next(final=True), None)
        for mention in islice(chain(filter(None, [self._first]), later), _MOST_MENTIONS):
            if mention.name_span[0] < finder.thought_end:
                continue
            if _is_read_by_a_rule(mention, finder, refusals) or not self._is_meant(mention, text):
                return None
            return self._refused(mention, len(text))
        return None

    def _is_meant(self, mention: Mention, text: str) -> bool:
        context = self._context
        if context.history.wants_example or context.needs_marker(mention.tool):
            return False
        after_name = text[mention.name_span[1] :].rstrip()
        first_paragraph, _, later_paragraphs = after_name.partition("\n\n")
        if first_paragraph.endswith(("?", "？")) or asks_or_offers(_after_markup(later_paragraphs)):
            return False
        if _SENTENCE_GOES_ON.search(first_paragraph.partition("\n")[0][-_OPENING_LENGTH:]):
            return False
        if mention.shape is not Shape.BLOCK and self._is_report(mention.tool, first_paragraph):
            return False
        if mention.shape in (Shape.TAGGED, Shape.COMMAND) and self._is_talk(mention, text):
            return False
        return not self._is_echo(mention, text)

    def _is_report(self, tool: str, text: str) -> bool:
        """Say whether the text defines the tool, or tells what a call gave."""
        parameters = self._context.tools.parameters(tool)
        return any(key.lower() not in parameters for key in _KEY_OF_A_REPORT.findall(text[:_OPENING_LENGTH]))

    def _is_talk(self, mention: Mention, text: str) -> bool:
        """Say whether a name with no keyed value is the subject of a sentence, or answers a question about tools."""
        if _IS_SUBJECT.match(text, mention.name_span[1]) or _ABOUT_TOOLS.search(
            self._context.conversation.last_user_text[-600:]
        ):
            return True
        after_name = text[mention.name_span[1] :].rstrip()
        takes_nothing = not self._context.tools.parameters(mention.tool)
        if takes_nothing and not _NO_ARGUMENTS.fullmatch(after_name):
            return True
        first_line, _, below = after_name.partition("\n")
        is_heading = not first_line.strip(" ]>:") and below.startswith("\n") and "```" not in below[:9]
        return is_heading or (mention.shape is Shape.COMMAND and after_name.endswith(("!", ".")) and bool(below))

    def _is_echo(self, mention: Mention, text: str) -> bool:
        """Say whether a result or the user's message holds this text, or a result holds any call to the tool."""
        context = self._context
        start, end = mention.name_span
        name = text[start:end]
        sources = context.history.transcript.results.mentioning(name)
        # The user's own words for a request, as in "switch on Porch Lamp", are no call that the model could copy.
        if name in (request := context.conversation.last_user_text):
            sources = [*sources, decoded(request)]
        opening = letters_of(text[start : start + _OPENING_LENGTH].partition("\n\n")[0])
        return any(opening in source.letters for source in sources) or context.echo_check.may_echo(mention.tool)

    def _refused(self, mention: Mention, end: int) -> Refusal:
        tools = self._context.tools
        if mention.tool in tools.schemas:
            reason = Reason.MALFORMED
            problem = f"The call to {mention.tool} was written as plain text, not as a tool call, so it did not run."
        else:
            reason = Reason.UNKNOWN_TOOL
            problem = f"There is no tool named {mention.tool!r}."
        detail = f"{problem} {what_fits(mention.tool, tools)}"
        return Refusal(mention.tool, UNKNOWN_SYNTAX, reason, detail, (mention.start, end), True, UNKNOWN_SYNTAX)


def _only_agrees(prose: str) -> bool:
    """Say whether the prose is a few words of assent, such as "Sure!", that leave no doubt."""
    if len(prose) > _ASSENT_LENGTH or not prose.endswith((".", "!")) or not phrases.ASSENTS.search(prose):
        return False
    doubts = (phrases.NEGATES, phrases.HEDGES, phrases.SHOWS)
    return not asks_or_offers(prose) and not any(doubt.search(prose) for doubt in doubts)


def _is_read_by_a_rule(mention: Mention, finder: Finder, refusals: Sequence[Refusal]) -> bool:
    """Say whether a rule has judged the mention already, or would have if the user had not switched it off."""
    start, end = mention.name_span
    if _UNQUOTED_VALUE.match(finder.text, end):  # a rule takes that for code
        refusals = [refusal for refusal in refusals if refusal.reason is not Reason.PLACEHOLDER]
    if any(refusal.span[0] <= start < refusal.span[1] for refusal in refusals):
        return True
    return any(mention.start <= head < end for head in finder.switched_off)


def _after_markup(text: str) -> str:
    """Return the prose that follows the last line of markup. What stands before that is the call's own text."""
    lines = text.splitlines()
    markup = [number for number, line in enumerate(lines) if line.startswith(("```", "***", "</", "[/", "}"))]
    return "\n".join(lines[markup[-1] + 1 :] if markup else lines)


def _may_follow(conversation: Conversation, prose: str) -> bool:
    """Say whether a call may follow some prose: there is none, it only agrees, or it commits to a step."""
    stripped = prose.rstrip()
    if not stripped:
        return len(prose) < LOOK_BACK
    if _ENDS_THOUGHT.search(stripped[-40:]) or _only_agrees(stripped):
        return True
    return commits_to_step(stripped.rstrip(".!:") + ":", conversation)
