"""Is it a call, or is it only spoken of? Each function answers with its doubt in words, or with "" for none."""

import re
from dataclasses import dataclass

from . import phrases
from .context import Context
from .history import leaves
from .reading import Written
from .results import Call

_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?](?:\s+|$)|[。！？]|\n")
_STOPS = tuple(".!?:。！？：…*>")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])?\s*")
_ASSIGNED_DATA = re.compile(r"""= [\[({\s]*$""")
_SENTENCE_GOES_ON = re.compile(r"[ \t]*(?:[,:–—-]?[ \t]*(?![A-Z])[^\W\d]|\.\w)")
_MORE_CODE = re.compile(r"(?:\s|[,;]|#[^\n]*|//[^\n]*)*+(?!```|~~~|\Z)")


@dataclass(slots=True)
class Place:
    """Where a candidate stands."""

    lead: str  # the wrappers, fence and brackets before it
    marked: bool
    code_like: bool  # its syntax is also that of ordinary code
    opens: bool  # no prose comes before it
    joined: bool  # it comes straight after another call
    fenced: bool
    buried: bool  # its code block began with something else
    thinking: bool
    sentence: str = ""  # the last words before it
    inline: bool = False  # they are on its own line, and do not stop

    @property
    def plainly_marked(self) -> bool:
        """Marked, with no quote or ordinary code fence around the marker."""
        lead = self.lead.lstrip("[( \n")
        return self.marked and (not lead.startswith(("`", "~", '"', "'")) or lead.startswith(("```tool", "```func")))


def doubt_before(place: Place, before: str, context: Context) -> str:
    """Judge by what precedes the candidate. A stream can release whatever is ruled out here."""
    if place.joined:
        return ""
    if place.buried:
        return "it is part of a larger code block"
    line = before.rpartition("\n")[2]
    if line.lstrip().startswith(">"):
        return "it is in a block quote"
    if line.count("`") % 2 or ("<example" in place.lead):
        return "it is quoted"
    if place.opens:
        return "" if place.plainly_marked or not context.history.wants_example else "an example was asked for"
    sentence = place.sentence = _last_sentence(before)
    place.inline = "\n" not in place.lead and not _BULLET.fullmatch(line) and not line.rstrip().endswith(_STOPS)
    if place.plainly_marked and not (place.inline or sentence.rstrip("* ").endswith((":", "："))):
        return ""
    if phrases.EXAMPLE.within(sentence):
        return "it is given as an example"
    intends = phrases.INTENT.within(sentence)
    if not intends and phrases.RECAP.within(sentence):
        return "it is reported, not made"
    if not intends and context.history.wants_example:
        return "an example was asked for"
    if place.plainly_marked:
        return ""
    if place.inline and not intends:
        return "it is spoken of in a sentence"
    if phrases.CONDITION.within(sentence):
        return "it waits on a condition"
    if not place.fenced and phrases.CODE.search(before.rpartition("```")[2] + "x"):
        return "it is part of a program"
    if phrases.REFUSAL.within(sentence.rpartition(",")[2] if intends else before):
        return "it follows a refusal"
    return ""


def doubt_after(
    place: Place, calls: list[tuple[Written, Call]], after: str, still_fenced: bool, context: Context
) -> str:
    """Judge calls that stand side by side and fit their schemas, by their values and by what follows them."""
    written, call = calls[0]
    ends = not after.strip()
    if place.plainly_marked:
        spoken = place.inline and after.partition("\n")[0].strip() and not phrases.INTENT.within(place.sentence)
        return "it is spoken of in a sentence" if spoken else ""
    if written.enveloped and _ASSIGNED_DATA.search(place.lead):
        return "it is data in a program"
    if place.opens and ends:
        return ""
    named = not place.code_like or any(c.arguments and "positional" not in c.repairs for _, c in calls)
    grounded = context.history.supplies(list(leaves([call.arguments for _, call in calls[:8]])))
    goes_on = _SENTENCE_GOES_ON.match(after)
    in_program = still_fenced and _MORE_CODE.match(after)
    if place.opens:
        if goes_on and not (written.enveloped or (grounded and "`" not in place.lead)):
            return "it is spoken of in a sentence"
        return "it is part of a program" if in_program and not (named or grounded) else ""
    if in_program:
        return "it is part of a program"
    if phrases.DISOWNS.within(after):
        return "the text after it takes it back"
    if phrases.INTENT.within(place.sentence):
        return "" if named or grounded or ends else "nothing commits to it"
    if goes_on:
        return "it is spoken of in a sentence"
    if context.history.made(call):
        return "it recounts an earlier call"
    presented = phrases.PRESENTS.within(place.sentence)
    introduced = place.fenced or place.sentence.rstrip("* ").endswith((":", "："))
    stands_last = ends and (not place.code_like or (named and not introduced))
    # Any two signs will do: named arguments, values from the conversation, words that present it, nothing after it.
    return (
        ""
        if stands_last or ((grounded or presented) and named + grounded + presented + ends >= 2)
        else "nothing commits to it"
    )


def _last_sentence(before: str) -> str:
    text = before.rstrip(" \t\r\n-*•")[-300:]
    ends = [found.end() for found in _SENTENCE_END.finditer(text) if found.end() < len(text)]
    return text[ends[-1] :] if ends else text
