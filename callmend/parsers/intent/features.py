"""The named features of a candidate. Each is computed when a row first asks for it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ..results import Call
from ..scan.candidates import Candidate, in_code_span
from ..syntax.grammars import python
from . import phrases
from .history import History, leaves
from .placeholders import placeholder_in

_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?](?:\s+|$)|[。！？]|\n")
_QUOTING_PROSE = re.compile(
    r"""(?:^[ \t]*(?:>.*|# |// |<!-- ?)|(?:[=(] ?(?:"{3}|'{3})|%\})\s*| <<-? ?["']?[A-Z]+\b.*\s+)\Z""", re.MULTILINE
)
_HEADING = re.compile(r"^#+ ", re.MULTILINE)
_QUOTING_LEAD = re.compile(r"<(?:example|sample|\w*quote|div|html|body|p|span|li|td)s?>|>>> $", re.IGNORECASE)
_IN_DATA = re.compile(r"""[}\]"'],\s*$""")
_OWNER = re.compile(r"[\w)\]]\.$")
_STRING_IN_CODE = re.compile(r"""(?: = |print\()["']""")
_SENTENCE_GOES_ON = re.compile(r"[ \t]*(?:[,:–—-]?[ \t]*(?![A-Z])[^\W\d]|\.\w|->)")
_SENTENCE_RESUMES = re.compile(r"\s*(?:[a-zà-ÿа-я']+,? ){2}\w")
_MORE_CODE = re.compile(r"(?:\s|[,;]|#[^\n]*|//[^\n]*)*+(?!```|~~~|\Z)")


class Features(dict[str, Any]):
    """Of some `calls` that begin at `first`. The verdict sets the few features that take the whole reply to tell."""

    def __init__(self, first: Candidate, history: History, calls: Sequence[Call] = (), after: str = "") -> None:
        self.first, self.history, self.calls, self.after = first, history, calls, after
        self.lead, self.before = first.lead, first.before

    def __missing__(self, name: str) -> Any:
        value = self[name] = FEATURES[name](self)
        return value


def _sentence(f: Features) -> str:
    text = f.before.rstrip(" \t\r\n-*•")[-300:]
    ends = [found.end() for found in _SENTENCE_END.finditer(text) if found.end() < len(text)]
    return text[ends[-1] :] if ends else text


def _says(words: phrases.Phrases) -> Callable[[Features], bool]:
    return lambda f: words.within(f["sentence"])


def _refusal(f: Features) -> bool:
    """In "I can't find it, so let me search" the intent overrides the refusal. Only the last clause can refuse then."""
    return phrases.REFUSAL.within(re.split("[,;，]", f["sentence"])[-1] if f["intent"] else f.before)


FEATURES: dict[str, Callable[[Features], object]] = {
    # Where it stands
    "opens": lambda f: f.first.opens,
    "fenced": lambda f: f.first.fenced,
    "buried": lambda f: f.first.buried,
    "marked": lambda f: f.first.marked,
    "inline": lambda f: f.first.inline,
    "code_like": lambda f: f.first.rule.head in (python.HEAD, python.PAIRS_HEAD),
    "backticked": lambda f: "`" in f.lead,
    "quoted": lambda f: _QUOTING_PROSE.search(f.before) or in_code_span(f.first.line) or _QUOTING_LEAD.search(f.lead),
    "assigned": lambda f: _STRING_IN_CODE.search(f.lead) or (" = " in f.lead and not f["code_like"]),
    "in_data": lambda f: _IN_DATA.search(f.before[-40:]),
    "method": lambda f: f["code_like"] and not f.lead and _OWNER.search(f.before[-2:]),
    "after_code": lambda f: phrases.CODE.search(f.before.rpartition("```")[2] + "x"),
    "after_heading": lambda f: _HEADING.search(f.before),
    # The sentence before it
    "sentence": _sentence,
    "introduced": lambda f: f.before.rstrip(" \t\r\n*").endswith((":", "：")),
    "interrupts": lambda f: not f["opens"] and " " in f["sentence"] and f.before.rstrip().rstrip(":,")[-1:].isalpha(),
    "question": lambda f: f["sentence"].endswith(("?", "？")),
    "intent": _says(phrases.INTENT),
    "seeks": _says(phrases.SEEKS),
    "withheld": _says(phrases.WITHHELD),
    "example": _says(phrases.EXAMPLE),
    "advice": _says(phrases.ADVICE),
    "form": _says(phrases.FORM),
    "condition": _says(phrases.CONDITION),
    "recap": _says(phrases.RECAP),
    "presents": _says(phrases.PRESENTS),
    "calling": lambda f: phrases.CALLS.within(f.first.line[-40:]),
    "refusal": _refusal,
    # The text after it
    "ends": lambda f: not f.after.strip(),
    "line_goes_on": lambda f: f.after.partition("\n")[0].strip(),
    "lines_follow": lambda f: "\n" in f.after.strip(),
    "sentence_goes_on": lambda f: _SENTENCE_GOES_ON.match(f.after),
    "sentence_resumes": lambda f: _SENTENCE_RESUMES.match(f.after),
    "code_follows": lambda f: f["still_fenced"] and _MORE_CODE.match(f.after),
    "turn_follows": lambda f: phrases.INVENTED_TURN.search(f.after),
    "disowned": lambda f: phrases.DISOWNS.within(f.after),
    # Its values
    "has_arguments": lambda f: f.calls[0].arguments,
    "keyed": lambda f: not f["code_like"] or any(c.arguments and "positional" not in c.repairs for c in f.calls),
    "grounded": lambda f: f.history.supplies(leaves([call.arguments for call in f.calls[:8]])),
    "placeholder": lambda f: placeholder_in(f.calls[0], f["earlier"], f.history),
    # The conversation
    "wants_example": lambda f: f.history.wants_example,
    "wants_code": lambda f: f.history.wants_code,
    "asks_to_run": lambda f: f.history.asks_to_run,
    "made_before": lambda f: f.history.made(f.calls[0]),
    "in_result": lambda f: f.history.echoes(f.calls[0]),
    "in_request": lambda f: f.history.quoted_by_user(f.calls[0]),
}
