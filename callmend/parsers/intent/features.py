"""The named features of a candidate. Each is computed when a row first asks for it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ..results import Call
from ..scan.candidates import Candidate, in_code_span
from ..syntax.grammars import python
from ..syntax.tools import short
from . import phrases
from .history import History, leaves
from .placeholders import made_up_in, placeholder_in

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
_CLAUSE_END = re.compile(r"[,;，、—]| so | - ")
_QUESTION = re.compile(r"[?？؟](?!\w)|까요|ますか|ですか|吗")
_LIST_ITEM = re.compile(r"(?:^|\n)\W*\d+[.)] [^\n]*\s*\Z")
_SHELL_FENCE = re.compile(r"```(?:(?:ba|z)?sh|shell|console|powershell|cmd)\b")
_SPECIAL_TOKEN = re.compile(r"<[|｜]")
_GLUED = re.compile(r"\w\w", re.ASCII)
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


def _clause(f: Features) -> str:
    """What the writer has last said of acting: in "I can't find it, so I'll search" the negation is not part of it."""
    sentence: str = f["sentence"]
    return sentence[phrases.INTENT.last_in(sentence) :] if f["intent"] else sentence


def _doubt(f: Features) -> bool:
    """After a tool result, the earlier sentences speak of that result."""
    text = f["sentence"] if f.history.follows_result else f["paragraph"]
    return any(words.within(text) for words in (phrases.NEGATION, phrases.RESERVE, phrases.CONDITION))


def _not_to_run(f: Features) -> bool:
    """After a tool result, what does not run is more likely the user's program."""
    parts = () if f.history.follows_result else _CLAUSE_END.split(f["clause"])
    return any(phrases.NEGATION.within(part) and phrases.RUNNING.within(part) for part in parts)


def _only_edits(f: Features) -> bool:
    return all(phrases.EDITS.search(short(call.name)) for call in f.calls)


def _says(words: phrases.Phrases) -> Callable[[Features], bool]:
    return lambda f: words.within(f["sentence"])


def _refusal(f: Features) -> bool:
    """In "I can't find it, so let me search" the intent overrides the refusal. Only the last clause can refuse then."""
    if f["intent"]:
        return phrases.REFUSAL.within(re.split("[,;，]", f["sentence"])[-1])
    return phrases.REFUSAL.within(f["sentence"] if f.history.follows_result else f.before)


FEATURES: dict[str, Callable[[Features], object]] = {
    # Where it stands
    "opens": lambda f: f.first.opens,
    "fenced": lambda f: f.first.fenced,
    "buried": lambda f: f.first.buried,
    "marked": lambda f: f.first.marked,
    "inline": lambda f: f.first.inline,
    "code_like": lambda f: f.first.rule.head in (python.HEAD, python.PAIRS_HEAD),
    "shell_line": lambda f: f.first.rule.head == python.PAIRS_HEAD and _SHELL_FENCE.search(f.lead),
    "special_token": lambda f: _SPECIAL_TOKEN.match(f.lead),
    "own_message": lambda f: "to=" in f.lead and "<|start|>" in f.lead,
    "glued": lambda f: f.lead.startswith("<") and _GLUED.fullmatch(f.before[-1:] + f.after[:1]),
    "decorated": lambda f: f.lead.startswith(("#", "**")),
    "backticked": lambda f: "`" in f.lead,
    "quoted": lambda f: _QUOTING_PROSE.search(f.before) or in_code_span(f.first.line) or _QUOTING_LEAD.search(f.lead),
    "assigned": lambda f: _STRING_IN_CODE.search(f.lead) or (" = " in f.lead and not f["code_like"]),
    "in_data": lambda f: _IN_DATA.search(f.before[-40:]),
    "method": lambda f: f["code_like"] and not f.lead and _OWNER.search(f.before[-2:]),
    "after_code": lambda f: phrases.CODE.search(f.before.rpartition("```")[2] + "x"),
    "after_heading": lambda f: _HEADING.search(f.before),
    # The sentence before it
    "sentence": _sentence,
    "has_prose": lambda f: f.before.strip(),
    "introduced": lambda f: f.before.rstrip(" \t\r\n*").endswith((":", "：")),
    "interrupts": lambda f: not f["opens"] and " " in f["sentence"] and f.before.rstrip().rstrip(":,")[-1:].isalpha(),
    "clause": _clause,
    "paragraph": lambda f: f.before.rstrip().rpartition("\n\n")[2],
    "question": lambda f: _QUESTION.search(f["paragraph"]),
    "negated": lambda f: phrases.NEGATION.within(_CLAUSE_END.split(f["clause"])[0] if f["intent"] else f["clause"]),
    "not_to_run": _not_to_run,
    "doubt": _doubt,
    "awaits_approval": lambda f: phrases.APPROVAL.within(f["sentence" if f["marked"] else "paragraph"]),
    "assent": lambda f: phrases.ASSENT.within(f["paragraph"]) or phrases.DOING.within(f["sentence"]),
    "states_a_fact": lambda f: phrases.ENGLISH.within(f["sentence"]) and not phrases.POINTS.within(f["sentence"]),
    "about_tools": lambda f: phrases.TOOLS.within(f.before),
    "addresses_model": lambda f: "you are " in f.before.lower(),
    "intent": _says(phrases.INTENT),
    "seeks": _says(phrases.SEEKS),
    "withheld": _says(phrases.WITHHELD),
    "example": _says(phrases.EXAMPLE),
    "advice": _says(phrases.ADVICE),
    "form": _says(phrases.FORM),
    "condition": _says(phrases.CONDITION),
    "recap": _says(phrases.RECAP),
    "presents": lambda f: phrases.PRESENTS.within(f.before if _LIST_ITEM.search(f.before[-200:]) else f["sentence"]),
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
    "next_paragraph": lambda f: f.after.strip().partition("\n\n")[0],
    "then_asks": lambda f: _QUESTION.search(f["next_paragraph"]) or phrases.APPROVAL.within(f["next_paragraph"]),
    "then_negates": lambda f: phrases.NEGATION.within(f["next_paragraph"]),
    # Its values
    "only_looks": lambda f: all(phrases.LOOKS.match(short(call.name)) for call in f.calls),
    "routine": lambda f: f.history.follows_result and (f["only_looks"] or _only_edits(f)),
    "has_arguments": lambda f: f.calls[0].arguments,
    "keyed": lambda f: not f["code_like"] or any(c.arguments and "positional" not in c.repairs for c in f.calls),
    "grounded": lambda f: f.history.supplies(leaves([call.arguments for call in f.calls[:8]])),
    "placeholder": lambda f: placeholder_in(f.calls[0], f["earlier"], f.history),
    "made_up": lambda f: made_up_in(f.calls[0], f["earlier"], f.history),
    # The conversation
    "wants_example": lambda f: f.history.wants_example,
    "wants_code": lambda f: f.history.asks(phrases.ASKS_FOR_CODE),
    "wants_prompt": lambda f: f.history.asks(phrases.ASKS_FOR_PROMPT),
    "wants_opinion": lambda f: f.history.asks(phrases.ASKS_WHETHER),
    "asks_to_run": lambda f: f.history.asks_to_run,
    "made_before": lambda f: f.history.made(f.calls[0]),
    "in_result": lambda f: f["echoes"].of_result(f.calls[0], f["written"]),
    "in_request": lambda f: f["echoes"].of_user(f.calls[0], f["written"]),
}
