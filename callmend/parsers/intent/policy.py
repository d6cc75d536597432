"""Was it meant? Calls that stand side by side are judged by the model's habit, their place and the words nearby.

Each function returns the first ground that applies, so the order of its tests is their order of precedence.
"""

import re
from dataclasses import dataclass

from ..results import Call, Ground
from ..scan.candidates import Candidate, Group
from . import grounds, phrases
from .history import History

_CLAUSE_END = re.compile(r"[,;，、—]| so | - ")
_MORE_CODE = re.compile(r"(?:\s|[,;]|#[^\n]*|//[^\n]*)*+(?!```|~~~|\Z)")
_LEADS_IN = re.compile(r"(?i)(?:call|run|us|execut|invok|try|do|with|via|check|now)\w*(?: the| tool| function)*\W*$")
_SENTENCE_GOES_ON = re.compile(r"[ \t]*(?:[,:–—-]?[ \t]*(?![A-Z])[^\W\d]|\.\w|->)")
_SENTENCE_RESUMES = re.compile(r"\s*(?:[a-zà-ÿа-я']+,? ){2}\w")
_QUESTION = re.compile(r"[?？؟](?!\w)|까요|ますか|ですか|吗")
_ENDS_IN_QUESTION = re.compile(r"(?:[?？؟]|(?:까요|ますか|ですか|吗)[。.]?)[\s*_:：)]*\Z")
_CONDITION = re.compile(r"(?i)\b(?:if|once|assuming|unless|not|no)\b")
_ENDS_IN_LIST_ITEM = re.compile(r"(?:^|\n)\W{0,9}\d+[.)] [^\n]*\s*\Z")
_STRAY_TOKEN = re.compile(r"\s*[a-z]+\s*")  # such as a role's name
_PLAIN_ENVELOPE = re.compile(r"""(?s)(?=.*?["']name["']\s*:).*?["'](?:arguments|parameters)["']\s*:""")


def rules_out(first: Candidate, history: History) -> Ground | None:
    """Return the ground, if any, that makes a candidate text by what precedes it. A stream releases it at once."""
    if first.buried:
        return grounds.IN_DOCUMENT
    if first.quoted:
        return grounds.IN_QUOTATION
    if first.in_program:
        return grounds.IN_PROGRAM
    if not first.opens:
        return _ruled_out_by_prose(first, history)
    if not first.marked and history.wants_example:
        return grounds.EXAMPLE_REQUESTED
    return None


def _ruled_out_by_prose(first: Candidate, history: History) -> Ground | None:
    sentence = first.sentence
    is_usual = first.marked or first.rule.name in history.habit
    commits = phrases.COMMITS.search(sentence)
    if not first.marked and first.inline:
        is_led_in = commits and (is_usual or _LEADS_IN.search(sentence))
        if not is_led_in:
            return grounds.MID_SENTENCE
    if not (first.marked or first.fenced or commits) and first.follows_code:
        return grounds.IN_PROGRAM
    if _declines(sentence):
        return grounds.WITHHELD
    if is_usual and not first.introduced:  # a sentence with a full stop may be about anything
        return None
    if phrases.SHOWS.search(sentence) and (not commits or history.wants_example):
        return grounds.EXAMPLE
    if commits:
        return None
    if history.wants_example:
        return grounds.EXAMPLE_REQUESTED
    return grounds.RECAP if phrases.REPORTS.search(sentence) else None


def _declines(sentence: str) -> bool:
    """Say whether a sentence says that the call after it is not to run."""
    refusal = phrases.DECLINES.search(sentence)
    if refusal and not phrases.COMMITS.search(sentence[refusal.end() :]):
        return True
    clauses = _CLAUSE_END.split(sentence)[-2:]
    if phrases.ASSENTS.search(clauses[-1]):  # "they have not run, so now:"
        clauses = clauses[-1:]
    return any(phrases.RUNS.search(clause) and phrases.NEGATES.search(clause) for clause in clauses)


def may_be_data(first: Candidate, history: History) -> bool:
    """Say whether a candidate that names no offered tool may be JSON that the user wanted, and no attempt at a call."""
    if first.marked:
        return False
    has_other_habit = bool(history.habit) and first.rule.name not in history.habit
    return has_other_habit or bool(phrases.ASKS_FOR_JSON.search(history.request))


@dataclass(slots=True)
class Placement:
    """A group that nothing before it rules out, in its place. `after` is the text that follows, or "" at the end."""

    group: Group
    calls: list[Call]
    after: str
    history: History

    def judge(self) -> Ground:
        """Return the ground on which the group runs, or stays text."""
        first = self.group.first
        sentence = first.sentence
        commits = bool(phrases.COMMITS.search(sentence))
        is_unfinished = " " in sentence and sentence.rstrip(":,")[-1:].isalpha()
        if is_unfinished and not commits and _SENTENCE_RESUMES.match(self.after):
            return grounds.MID_SENTENCE
        asks = phrases.WAITS.search(sentence) or (not first.marked and _ENDS_IN_QUESTION.search(sentence))
        if asks and "?" not in self.group.found[0].text:  # a call that holds a question may be the way of asking
            return grounds.WITHHELD
        if first.marked and (not self.after or first.opens or commits):
            return grounds.MARKED
        if not first.opens and (phrases.DISOWNS.search(self.after) or phrases.WAITS.search(self._next_paragraph)):
            return grounds.WITHHELD
        if first.marked:
            return self._marked_amid_prose()
        ground = self._unmarked(commits)
        return ground if ground.reason else self._by_habit(ground)

    @property
    def _is_usual(self) -> bool:
        return self.group.first.rule.name in self.history.habit

    @property
    def _next_paragraph(self) -> str:
        return self.after.strip().partition("\n\n")[0]

    @property
    def _has_keys(self) -> bool:
        """Say whether the values have their parameters' names. Code that only uses a tool's name rarely has those."""
        if not self.group.first.is_code:
            return True
        return any(call.arguments and "positional" not in call.repairs for call in self.calls)

    def _has_known_values(self) -> bool:
        return self.history.supplies(self.calls)

    def _marked_amid_prose(self) -> Ground:
        first = self.group.first
        is_glued = first.lead.startswith(("<|", "<｜")) or (first.before[-1:] + self.after[:1]).isalnum()
        line_goes_on = self.after.partition("\n")[0].strip()
        if first.inline and line_goes_on and not is_glued:
            return grounds.MID_SENTENCE
        # A later call may depend on this one, so it must not be taken for an example on a mere guess.
        is_step = self._is_usual or not self.group.is_last
        is_made_up = not is_step and first.introduced and self.calls[0].arguments and not self._has_known_values()
        if is_made_up or self.history.wants_example or phrases.ADVISES.search(first.sentence):
            return grounds.EXAMPLE
        return grounds.MARKED

    def _unmarked(self, commits: bool) -> Ground:
        first = self.group.first
        if self._is_in_program():
            return grounds.IN_PROGRAM
        if first.opens:
            return self._opening()
        if commits and (self._has_keys or not self.after or self._has_known_values()):
            return grounds.ANNOUNCED
        if _SENTENCE_GOES_ON.match(self.after):
            return grounds.MID_SENTENCE
        if self._is_usual:
            return grounds.HABITUAL
        ground = self._unannounced()
        if ground is grounds.IN_DOUBT and first.rule.name in self.history.habit_elsewhere:
            return grounds.UNCOMMITTED
        return ground

    def _by_habit(self, ground: Ground) -> Ground:
        """Weigh the model's habit against an unmarked group that would run on this ground."""
        if self._is_usual:
            return grounds.HABITUAL
        if not self.history.habit:
            return ground
        if self.history.recounts(self.calls):
            return grounds.RECAP
        is_whole_reply = self.group.first.opens and not self.after
        if is_whole_reply and all(_PLAIN_ENVELOPE.match(found.text) for found in self.group.found):
            return ground
        return grounds.UNUSUAL_FORM

    def _is_in_program(self) -> bool:
        first = self.group.first
        has_more_code = self.group.still_fenced and _MORE_CODE.match(self.after)
        if has_more_code and not (first.opens and self._has_keys):
            return True
        may_be_code = has_more_code or (first.fenced and not self._has_keys and self.calls[0].arguments)
        return bool(may_be_code and phrases.ASKS_FOR_CODE.search(self.history.request))

    def _opening(self) -> Ground:
        """Judge an unmarked group that opens the reply."""
        first = self.group.first
        if _SENTENCE_GOES_ON.match(self.after):
            is_mention = "`" in first.lead or (first.is_code and not self._has_known_values())
            if is_mention:
                return grounds.MID_SENTENCE
        is_unlike_past_calls = first.is_code and self.history.conversation.calls and not self._is_usual
        if is_unlike_past_calls and len(self.calls) > 1 and self.history.recounts(self.calls):
            return grounds.RECAP
        is_heading = first.lead.startswith(("#", "**"))
        is_sample = is_unlike_past_calls and first.fenced and not self._has_known_values()
        return grounds.EXAMPLE if self.after and (is_heading or is_sample) else grounds.OPENS_REPLY

    def _unannounced(self) -> Ground:
        """Judge a group with no habit and no commitment to go by. Any doubt goes against it."""
        first = self.group.first
        sentence = first.sentence
        follows_result = self.history.follows_result
        # After a tool's result, the earlier sentences speak of that result.
        prose = sentence if follows_result else first.before
        paragraph = sentence if follows_result else prose.rstrip().rpartition("\n\n")[2]
        if _QUESTION.search(paragraph) or phrases.REJECTS.search(prose):
            return grounds.IN_DOUBT
        if phrases.ADVISES.search(sentence):
            return grounds.EXAMPLE

        is_grounded = (self._has_keys or not self.after) and self._has_known_values()
        introduction = first.before if is_list_item(first) else sentence
        if phrases.PRESENTS.search(introduction) and not _CONDITION.search(sentence):
            return grounds.PRESENTED if self._has_keys or is_grounded else grounds.IN_DOUBT
        if self.history.made(self.calls[0]):
            return grounds.RECAP
        looks_like_sample = self.after or not self._has_keys or (first.fenced and not follows_result)
        if self._has_doubts(paragraph) or (looks_like_sample and not is_grounded):
            return grounds.IN_DOUBT

        states = (follows_result or not first.introduced) and phrases.STATES.search(sentence)
        is_wordless = not any(map(str.isalpha, sentence)) or _STRAY_TOKEN.fullmatch(first.before)
        if states or is_wordless or phrases.ASSENTS.search(paragraph):
            return grounds.PRESENTED
        return grounds.UNCOMMITTED

    def _has_doubts(self, paragraph: str) -> bool:
        """Say whether the prose around the group, or the user's request, leaves the matter open."""
        negates = phrases.NEGATES.search(f"{paragraph} {self._next_paragraph}")
        asks = _QUESTION.search(self._next_paragraph) or phrases.ASKS_WHETHER.search(self.history.request)
        return bool(negates or asks or phrases.HEDGES.search(paragraph))


def is_list_item(first: Candidate) -> bool:
    """Say whether a numbered item introduces the candidate, as in "2. The second file:"."""
    return _ENDS_IN_LIST_ITEM.search(first.before) is not None
