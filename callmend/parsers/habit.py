"""How a model makes its calls, as the ids of a conversation's calls show it.

The id of a call that came as text ends in a mark of the rule that read it. Clients send ids back, so a conversation
carries its model's habit over a restart and to any replica, and to no other conversation.
"""

import hashlib
import secrets
import string
from collections.abc import Collection

from .conversation import Conversation
from .results import Habit

_LETTER_FOR_BYTE = ((string.ascii_letters + string.digits) * 5)[:256].encode()
# Mistral's templates accept only ids of nine letters and digits.
_RANDOM_LENGTH = 6
_MARK_LENGTH = 3
_RECENT_CALLS = 12  # a model drifts in a long conversation, so older calls say little


def marked_id(rule: str) -> str:
    """Make a new id for a call that this rule has read."""
    start = _as_letters(secrets.token_bytes(_RANDOM_LENGTH))
    return start + _mark(start, rule)


def habit_in(conversation: Conversation, rules: Collection[str]) -> Habit:
    """Return the rules that read the conversation's latest calls, as far as their ids show."""
    ids = [call.id for call in conversation.calls[-_RECENT_CALLS:] if call.id.isascii()]
    return Habit(r for each in ids for r in rules if each[_RANDOM_LENGTH:] == _mark(each[:_RANDOM_LENGTH], r))


def _mark(start: str, rule: str) -> str:
    return _as_letters(hashlib.blake2b(f"{start}{rule}".encode(), digest_size=_MARK_LENGTH).digest())


def _as_letters(noise: bytes) -> str:
    return noise.translate(_LETTER_FOR_BYTE).decode()
