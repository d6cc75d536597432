"""Whether a reply without a call stops just where its call should have come.

These tests only decide whether the model is asked again. A wrong yes could turn an offer into a deed, so any sign
that the next move is the user's makes it a no.
"""

import re

from ..conversation import Conversation, is_result
from ..scan.candidates import last_sentence
from ..scan.content import text_of
from . import phrases

_ENDING_LENGTH = 600
_QUESTION_REACH = 200
_OPENING_LENGTH = 300
_RECENT_MESSAGES = 8
_QUESTION_MARK = re.compile(r"\?[*_\"”)]*(?!\S)|[？؟]")
_LIST_ITEM_OR_QUOTE = re.compile(r"""\s*(?:[-*>|] |\d+[.)] |["“])""")
_CODE_SPAN = re.compile(r"`[^`\n]*`")


def asks_or_offers(answer: str) -> bool:
    """Say whether an answer ends by asking the user something, offering something, or setting a condition."""
    ending = _ending(answer)
    if _QUESTION_MARK.search(ending[-_QUESTION_REACH:]):
        return True
    last_paragraphs = " ".join(ending.split("\n\n")[-2:])
    if phrases.WAITS.search(last_paragraphs) or phrases.INVITES.search(last_paragraphs):
        return True
    sentence = last_sentence(ending)
    if phrases.ADDRESSES_USER.search(sentence):
        return True
    if inquiry := phrases.FINDS_OUT.search(sentence):  # its own "if" ends at the next comma
        sentence = sentence[: inquiry.start()] + sentence[inquiry.end() :].partition(",")[2]
    return bool(phrases.SETS_CONDITION.search(sentence))


def commits_to_step(answer: str, conversation: Conversation) -> bool:
    """Say whether an answer commits to a step and stops, so that it may get another draw."""
    line = _ending(answer).rpartition("\n")[2]
    sentence = last_sentence(line)
    if _ends_in_colon(sentence):
        commits = bool(phrases.COMMITS.search(sentence) or phrases.NEXT_STEP.search(sentence))
        commits = commits or _commits_abroad(sentence)
    else:
        commits = bool(phrases.NEXT_STEP.search(sentence)) and not _LIST_ITEM_OR_QUOTE.match(line)
        commits = commits and not phrases.FOR_LATER.search(sentence)
    if not commits or phrases.DECLINES.search(sentence) or phrases.SHOWS.search(sentence):
        return False
    return not asks_or_offers(answer) and not _is_told_to_stop(conversation)


def ends_before_step(answer: str, conversation: Conversation) -> bool:
    """Say whether an answer follows a result, commits to a step and ends in a colon, so it may be continued."""
    return conversation.ends_in_result and _ends_in_colon(answer) and commits_to_step(answer, conversation)


def _commits_abroad(sentence: str) -> bool:
    """Say whether a sentence in another language commits. A second clause may be a condition in unknown words."""
    clauses = [clause for clause in sentence.split(", ") if " " in clause.strip()]
    return len(clauses) < 2 and phrases.COMMITS_ABROAD.search(sentence) is not None


def _ending(answer: str) -> str:
    """Return the end of an answer, without what it quotes as code, whose signs are no punctuation."""
    return _CODE_SPAN.sub("`code`", answer[-_ENDING_LENGTH:]).rstrip()


def _ends_in_colon(text: str) -> bool:
    return text.rstrip().rstrip("*").endswith((":", "："))


def _is_told_to_stop(conversation: Conversation) -> bool:
    """Say whether the user's last words forbid acting, or the user has just rejected a call."""
    request = conversation.last_user_text
    for part in (request[:_ENDING_LENGTH], request[-_ENDING_LENGTH:]):
        if phrases.FORBIDS.search(part) or phrases.HOLDS_BACK.search(part) or phrases.REJECTED.search(part):
            return True
    spoke_at = conversation.last_user_position or 0
    later = conversation.messages[max(spoke_at + 1, len(conversation.messages) - _RECENT_MESSAGES) :]
    results = (text_of(message.get("content")) for message in later if is_result(message))
    return any(phrases.REJECTED.search(result[:_OPENING_LENGTH]) for result in results)
