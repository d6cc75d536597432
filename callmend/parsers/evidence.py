"""Is it a call, or is it only spoken of? Each judgement gives its doubt in words, or "" where it has none."""

import re
from dataclasses import dataclass

from . import phrases
from .history import History, leaves
from .results import Call

_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?](?:\s+|$)|[。！？]|\n")
_STOPS = (*".!?:。！？：…*>", "```")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])?\s*")
_QUOTING_PROSE = re.compile(
    r"""(?:^[ \t]*(?:>.*|# |// |<!-- ?)|(?:[=(] ?(?:"{3}|'{3})|%\})\s*| <<-? ?["']?[A-Z]+\b.*\s+)\Z""", re.MULTILINE
)
_HEADING = re.compile(r"^#+ ", re.MULTILINE)
_QUOTING_LEAD = re.compile(r"<(?:example|sample|\w*quote|div|html|body|p|span|li|td)s?>|>>> $", re.IGNORECASE)
_QUOTED_MARKER = re.compile(r"""[\[(\s]*(?:[~"']|`(?!``(?:tool|func)))""")
_IN_DATA = re.compile(r"""[}\]"'],\s*$""")
_OWNER = re.compile(r"[\w)\]]\.$")
_STRING_IN_CODE = re.compile(r"""(?: = |print\()["']""")
_SENTENCE_GOES_ON = re.compile(r"[ \t]*(?:[,:–—-]?[ \t]*(?![A-Z])[^\W\d]|\.\w|->)")
_SENTENCE_RESUMES = re.compile(r"\s*(?:[a-zà-ÿа-я']+,? ){2}\w")
_MORE_CODE = re.compile(r"(?:\s|[,;]|#[^\n]*|//[^\n]*)*+(?!```|~~~|\Z)")

_IN_SENTENCE = "it is spoken of in a sentence"
_IN_PROGRAM = "it is part of a program"
_ASKED_FOR = "an example was asked for"
_UNCOMMITTED = "nothing commits to it"


@dataclass(slots=True)
class Place:
    """Where a candidate stands."""

    lead: str  # its wrappers, fence and brackets
    before: str  # the prose before those, as far back as matters
    marked: bool
    code_like: bool  # its syntax is also that of ordinary code
    opens: bool  # no prose comes before it
    joined: bool  # it comes straight after another call
    fenced: bool
    buried: bool  # its code block or document began with something else
    thinking: bool

    @property
    def plainly_marked(self) -> bool:
        """Marked, with no quote or ordinary code fence around the marker."""
        return self.marked and not _QUOTED_MARKER.match(self.lead)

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
        text = self.before.rstrip(" \t\r\n-*•")[-300:]
        ends = [found.end() for found in _SENTENCE_END.finditer(text) if found.end() < len(text)]
        return text[ends[-1] :] if ends else text

    @property
    def introduced(self) -> bool:
        return self.before.rstrip(" \t\r\n*").endswith((":", "："))

    @property
    def interrupts(self) -> bool:
        """Whether the sentence before it has not ended, even if its line has."""
        return not self.opens and " " in self.sentence and self.before.rstrip().rstrip(":,")[-1:].isalpha()

    @property
    def intended(self) -> bool:
        return phrases.INTENT.within(self.sentence)


def in_code_span(line: str) -> bool:
    return line.replace("```", "").count("`") % 2 == 1


def doubt_before(place: Place, history: History) -> str:
    """Judge by what precedes a candidate. A stream releases whatever is ruled out here."""
    if place.joined:
        return ""
    if place.buried:
        return "it is part of a larger code block or document"
    if _QUOTING_PROSE.search(place.before) or in_code_span(place.line) or _QUOTING_LEAD.search(place.lead):
        return "it is quoted"
    if _STRING_IN_CODE.search(place.lead) or (" = " in place.lead and not place.code_like):
        return _IN_PROGRAM
    if place.opens:
        return _ASKED_FOR if not place.plainly_marked and history.wants_example else ""
    if place.plainly_marked:
        return _shown(place, history) if place.inline or place.introduced else ""
    return _unsuited(place) or _shown(place, history) or _hedged(place)


def _unsuited(place: Place) -> str:
    before = place.before
    if _IN_DATA.search(before[-40:]) or (place.code_like and not place.lead and _OWNER.search(before[-2:])):
        return "it is part of a larger expression"
    if place.inline and not (place.intended and phrases.CALLS.within(place.line[-40:])):
        return _IN_SENTENCE
    if phrases.ADVICE.within(place.sentence) and not place.intended:
        return "it is advice for the reader"
    return _IN_PROGRAM if not place.fenced and phrases.CODE.search(before.rpartition("```")[2] + "x") else ""


def _shown(place: Place, history: History) -> str:
    sentence = place.sentence
    if phrases.WITHHELD.within(sentence):
        return "it is not to run, or not yet"
    if phrases.SEEKS.within(sentence):
        return ""
    if phrases.EXAMPLE.within(sentence):
        return "it is given as an example"
    if place.intended:
        return ""
    if phrases.RECAP.within(sentence):
        return "it is reported, not made"
    return _ASKED_FOR if history.wants_example else ""


def _hedged(place: Place) -> str:
    sentence = place.sentence
    if sentence.endswith(("?", "？")) or phrases.CONDITION.within(sentence):
        return "it waits on a condition"
    # "I can't find it, so let me search" overrides the refusal; only the last clause can refuse then.
    refuses = phrases.REFUSAL.within(re.split("[,;，]", sentence)[-1] if place.intended else place.before)
    return "it follows a refusal" if refuses else ""


def doubt_after(place: Place, calls: list[Call], after: str, still_fenced: bool, history: History) -> str:
    """Judge calls that stand side by side, by their values and by the text after them."""
    ends = not after.strip()
    if _SENTENCE_RESUMES.match(after) and place.interrupts and not place.intended:
        return _IN_SENTENCE
    if place.plainly_marked:
        return "" if ends or place.opens or place.intended else _talked_about(place, calls, after, history)
    named = not place.code_like or any(call.arguments and "positional" not in call.repairs for call in calls)
    if place.fenced and not named and calls[0].arguments and history.wants_code:
        return _IN_PROGRAM
    if still_fenced and _MORE_CODE.match(after) and not (place.opens and named and not history.wants_code):
        return _IN_PROGRAM
    goes_on = _SENTENCE_GOES_ON.match(after)
    if place.opens and not (goes_on and (place.code_like or "`" in place.lead)):
        return ""
    grounded = _grounded(calls, history)
    if place.opens:
        return "" if grounded and "`" not in place.lead else _IN_SENTENCE
    if phrases.DISOWNS.within(after):
        return "the text after it takes it back"
    if place.intended:
        return "" if named or grounded or ends else _UNCOMMITTED
    if goes_on:
        return _IN_SENTENCE
    if history.made(calls[0]):
        return "it recounts an earlier call"
    return "" if _commits(place, after.strip(), named, grounded) else _UNCOMMITTED


def _grounded(calls: list[Call], history: History) -> bool:
    return history.supplies(leaves([call.arguments for call in calls[:8]]))


def _made_up(calls: list[Call], history: History) -> bool:
    return bool(calls[0].arguments) and not _grounded(calls, history)


def _talked_about(place: Place, calls: list[Call], after: str, history: History) -> str:
    """A marked call with prose on both sides, and no words of intent."""
    if place.inline and after.partition("\n")[0].strip():
        return _IN_SENTENCE
    if history.wants_example:
        return _ASKED_FOR
    if phrases.INVENTED_TURN.search(after):
        return ""
    sentence = place.sentence
    on_display = place.introduced and (_made_up(calls, history) or phrases.ADVICE.within(sentence))
    return "it is shown, then talked about" if on_display or phrases.FORM.within(sentence) else ""


def _commits(place: Place, after: str, named: bool, grounded: bool) -> bool:
    """With no words of intent, as in a language that `phrases` lacks, the layout and the values decide."""
    if phrases.PRESENTS.within(place.sentence):
        return named or (grounded and not after)
    if place.fenced and _HEADING.search(place.before):  # a document
        return False
    if grounded and (named or not after):
        return True
    on_display = place.fenced or place.introduced
    if place.code_like:
        return named and not after and not on_display
    if place.fenced and place.introduced:
        return False
    return not after or not (on_display or "\n" in after)
