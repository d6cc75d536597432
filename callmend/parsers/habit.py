"""How a model makes its calls, as the ids of a conversation's calls show it.

The id of a call that came as text ends in a mark of the rule that read it, and any other id is the engine's. Clients
send ids back, so a conversation carries its model's habit over a restart and to any replica.
"""

import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from .conversation import Conversation
from .ids import ID_LENGTH, as_letters, is_well_formed
from .results import ENGINE, Habit

NO_EVIDENCE = "none"  # marks the id of a call whose form was not the model's choice; no rule can have this name
RECENT_TURNS = 12  # a model drifts in a long conversation, so older calls say little

_MARK_LENGTH = 3
_START_LENGTH = ID_LENGTH - _MARK_LENGTH
# `call_12_0` numbers a message and a call in it. An engine does not know that place, so the client made this id.
_PLACE_AS_ID = re.compile(r"[A-Za-z_-]*\d{1,4}[_.-]\d{1,3}")


def marked_id(rule: str, seed: str | None = None) -> str:
    """Make an id for a call that this rule has read. It is random, or always the same for the same `seed`."""
    noise = secrets.token_bytes(_START_LENGTH) if seed is None else _digest(seed, _START_LENGTH)
    start = as_letters(noise)
    return start + _mark(start, rule)


def form_behind(call_id: str, rules: tuple[str, ...]) -> str:
    """Return the rule whose mark an id bears, or `NO_EVIDENCE`, or `ENGINE` if the id is not ours."""
    if not is_well_formed(call_id):
        return ENGINE
    return _marking_rule(call_id, rules)


def recent_forms(conversation: Conversation, rules: tuple[str, ...]) -> list[str]:
    """Return the form of each of the latest turns with calls, oldest first, where their ids are evidence."""
    first_ids: dict[int, str] = {}
    for call in reversed(conversation.calls):
        if call.position not in first_ids and len(first_ids) == RECENT_TURNS:
            break
        first_ids[call.position] = call.id
    ids = [call_id for call_id in reversed(first_ids.values()) if call_id and not _PLACE_AS_ID.fullmatch(call_id)]
    forms = [form_behind(call_id, rules) for call_id in ids]
    # A client may have written the opening call itself, as a worked example or as the start of a task.
    return [] if forms == [ENGINE] else forms


def habit_of(forms: Sequence[str]) -> Habit:
    """Return the forms that are usual among these, so that one slip changes nothing.

    The commonest form is usual, and so is any that came at least twice and in a quarter of the turns.
    """
    counts = Counter(form for form in forms if form != NO_EVIDENCE)
    most = max(counts.values(), default=0)
    usual = {form for form, count in counts.items() if count >= max(2, counts.total() / 4)}
    commonest = {form for form, count in counts.items() if count == most}
    if ENGINE in commonest:  # a habit of text lets more text run, so a tie does not grant one
        commonest = {ENGINE}
    return Habit(usual | commonest)


def habit_in(conversation: Conversation, rules: tuple[str, ...]) -> Habit:
    """Return the habit that the conversation's latest calls show, taken together."""
    return habit_of(recent_forms(conversation, rules)) if conversation.calls else Habit()


@lru_cache(1024)  # an agent sends the same ids on every turn
def _marking_rule(call_id: str, rules: tuple[str, ...]) -> str:
    start = call_id[:_START_LENGTH]
    mark = call_id[_START_LENGTH:]
    return next((rule for rule in (NO_EVIDENCE, *rules) if _mark(start, rule) == mark), ENGINE)


def _mark(start: str, rule: str) -> str:
    return as_letters(_digest(start + rule, _MARK_LENGTH))


def _digest(text: str, length: int) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=length).digest()
