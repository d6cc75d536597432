"""Was it meant? Calls that stand side by side are judged by the model's habit, their place and the words nearby."""

import re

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
    """The ground, if any, that makes a candidate text by what precedes it. A stream releases such a one at once."""
    if first.buried or first.quoted or first.in_program:
        return grounds.IN_DOCUMENT if first.buried else grounds.IN_QUOTATION if first.quoted else grounds.IN_PROGRAM
    if first.opens:
        return grounds.EXAMPLE_REQUESTED if not first.marked and history.wants_example else None
    sentence, is_usual = first.sentence, first.marked or first.rule.name in history.habit
    commits = phrases.COMMITS.search(sentence)
    if not first.marked and first.inline and not (commits and (is_usual or _LEADS_IN.search(sentence))):
        return grounds.MID_SENTENCE
    if not (first.marked or first.fenced or commits) and first.follows_code:
        return grounds.IN_PROGRAM
    if (declines := phrases.DECLINES.search(sentence)) and not phrases.COMMITS.search(sentence[declines.end() :]):
        return grounds.WITHHELD
    clauses = _CLAUSE_END.split(sentence)[-2:]
    clauses = clauses[-1:] if phrases.ASSENTS.search(clauses[-1]) else clauses  # "they have not run, so now:"
    if any(phrases.RUNS.search(clause) and phrases.NEGATES.search(clause) for clause in clauses):
        return grounds.WITHHELD
    if is_usual and not first.introduced:  # a sentence with a full stop may be about anything
        return None
    if phrases.SHOWS.search(sentence) and (not commits or history.wants_example):
        return grounds.EXAMPLE
    if not commits and (history.wants_example or phrases.REPORTS.search(sentence)):
        return grounds.EXAMPLE_REQUESTED if history.wants_example else grounds.RECAP
    return None


def judge(group: Group, calls: list[Call], after: str, history: History) -> Ground:
    """The ground for a group that nothing before it rules out. `after` is the text that follows, or "" at the end."""
    first, sentence, is_usual = group.first, group.first.sentence, group.first.rule.name in history.habit
    commits = bool(phrases.COMMITS.search(sentence))
    if " " in sentence and not commits and sentence.rstrip(":,")[-1:].isalpha() and _SENTENCE_RESUMES.match(after):
        return grounds.MID_SENTENCE
    # A call that holds a question may be the very way in which the model asks the user.
    asks = phrases.WAITS.search(sentence) or (not first.marked and _ENDS_IN_QUESTION.search(sentence))
    if asks and "?" not in group.found[0].text:
        return grounds.WITHHELD
    if first.marked and (not after or first.opens or commits):
        return grounds.MARKED
    if not first.opens and (phrases.DISOWNS.search(after) or phrases.WAITS.search(after.strip().partition("\n\n")[0])):
        return grounds.WITHHELD
    if first.marked:  # a later call may depend on this one, so it must not be taken for an example on a mere guess
        return _marked_amid_prose(first, calls, after, history, is_usual or not group.is_last)
    ground = _unmarked(group, calls, after, history, commits, is_usual)
    if ground.reason or not history.habit or is_usual:
        return grounds.HABITUAL if is_usual and not ground.reason else ground
    if history.recounts(calls):
        return grounds.RECAP
    is_plain = first.opens and not after and all(_PLAIN_ENVELOPE.match(each.text) for each in group.found)
    return ground if is_plain else grounds.UNUSUAL_FORM


def may_be_data(first: Candidate, history: History) -> bool:
    """Say whether a candidate that names no offered tool may be JSON that the user wanted, and no attempt at a call."""
    if first.marked:
        return False
    has_other_habit = bool(history.habit) and first.rule.name not in history.habit
    return has_other_habit or bool(phrases.ASKS_FOR_JSON.search(history.request))


def _marked_amid_prose(first: Candidate, calls: list[Call], after: str, history: History, is_step: bool) -> Ground:
    is_glued = first.lead.startswith(("<|", "<｜")) or (first.before[-1:] + after[:1]).isalnum()
    if first.inline and after.partition("\n")[0].strip() and not is_glued:
        return grounds.MID_SENTENCE
    is_made_up = not is_step and first.introduced and calls[0].arguments and not history.supplies(calls)
    is_example = is_made_up or history.wants_example or phrases.ADVISES.search(first.sentence)
    return grounds.EXAMPLE if is_example else grounds.MARKED


def _unmarked(group: Group, calls: list[Call], after: str, history: History, commits: bool, is_usual: bool) -> Ground:
    first = group.first
    keyed = not first.is_code or any(call.arguments and "positional" not in call.repairs for call in calls)
    has_more_code = group.still_fenced and _MORE_CODE.match(after)
    may_be_code = has_more_code or (first.fenced and not keyed and calls[0].arguments)
    is_code = has_more_code and not (first.opens and keyed)
    if is_code or (may_be_code and phrases.ASKS_FOR_CODE.search(history.request)):
        return grounds.IN_PROGRAM
    if first.opens:
        return _opening(first, calls, after, history, is_usual)
    if commits and (keyed or not after or history.supplies(calls)):
        return grounds.ANNOUNCED
    if _SENTENCE_GOES_ON.match(after):
        return grounds.MID_SENTENCE
    if is_usual:
        return grounds.HABITUAL
    ground = _unannounced(first, calls, after, history, keyed)
    if ground is grounds.IN_DOUBT and first.rule.name in history.habit_elsewhere:
        return grounds.UNCOMMITTED
    return ground


def _opening(first: Candidate, calls: list[Call], after: str, history: History, is_usual: bool) -> Ground:
    if _SENTENCE_GOES_ON.match(after) and ("`" in first.lead or (first.is_code and not history.supplies(calls))):
        return grounds.MID_SENTENCE
    is_odd = (
        first.is_code and history.conversation.calls and not is_usual
    )  # the conversation's other calls were not written so
    if is_odd and len(calls) > 1 and history.recounts(calls):
        return grounds.RECAP
    is_shown = first.lead.startswith(("#", "**")) or (is_odd and first.fenced and not history.supplies(calls))
    return grounds.EXAMPLE if after and is_shown else grounds.OPENS_REPLY


def _unannounced(first: Candidate, calls: list[Call], after: str, history: History, keyed: bool) -> Ground:
    """With no habit and no commitment to go by, any doubt goes against the call."""
    sentence, is_midway = first.sentence, history.follows_result
    # After a tool result, the earlier sentences speak of that result.
    paragraph = sentence if is_midway else first.before.rstrip().rpartition("\n\n")[2]
    if _QUESTION.search(paragraph) or phrases.REJECTS.search(sentence if is_midway else first.before):
        return grounds.IN_DOUBT
    if phrases.ADVISES.search(sentence):
        return grounds.EXAMPLE
    is_grounded = (keyed or not after) and history.supplies(calls)
    presents = phrases.PRESENTS.search(first.before if _ENDS_IN_LIST_ITEM.search(first.before) else sentence)
    if presents and not _CONDITION.search(sentence):
        return grounds.PRESENTED if keyed or is_grounded else grounds.IN_DOUBT
    if history.made(calls[0]):
        return grounds.RECAP
    next_paragraph = after.strip().partition("\n\n")[0]
    doubts = phrases.NEGATES.search(f"{paragraph} {next_paragraph}") or phrases.HEDGES.search(paragraph)
    if doubts or _QUESTION.search(next_paragraph) or phrases.ASKS_WHETHER.search(history.request):
        return grounds.IN_DOUBT
    if not is_grounded and (after or not keyed or (first.fenced and not is_midway)):
        return grounds.IN_DOUBT
    states = (is_midway or not first.introduced) and phrases.STATES.search(sentence)
    is_wordless = not any(map(str.isalpha, sentence)) or _STRAY_TOKEN.fullmatch(first.before)
    return grounds.PRESENTED if states or is_wordless or phrases.ASSENTS.search(paragraph) else grounds.UNCOMMITTED
