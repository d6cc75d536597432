"""Assigns turns to conversations. Where the evidence is unclear, a turn starts a conversation of its own."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from callmend.proxy.telemetry.grouping.footprint import Footprint, ReplyKey

_REMEMBERED_REPLIES = 10_000
_TURNS_PER_REPLY = 20  # many conversations begin with the same call
_RECENT_CONVERSATIONS = 50


class Membership(NamedTuple):
    """A turn's conversation, which is named by the id of its first turn."""

    conversation: str
    is_side_request: bool = False  # it asks about the conversation, as for a title or a summary, and is no step of it
    is_compacted: bool = False  # the agent has replaced or dropped earlier messages


@dataclass(eq=False)
class _Known:
    footprint: Footprint
    membership: Membership
    number: int
    is_continued: bool = False


class Grouper:
    """Give it turns in the order in which they ended. It remembers a bounded number of them."""

    def __init__(self) -> None:
        self._count = 0
        self._by_reply: LRUCache[int | str, deque[_Known]] = LRUCache(_REMEMBERED_REPLIES)
        self._latest_steps: LRUCache[str, _Known] = LRUCache(_RECENT_CONVERSATIONS)
        self._text_answers: deque[_Known] = deque(maxlen=_RECENT_CONVERSATIONS)

    def add(self, footprint: Footprint) -> Membership:
        """Place a turn that has ended, and remember it for the turns to come."""
        parent = self._parent(footprint)
        membership = self._membership(footprint, parent)
        self._count += 1
        known = _Known(footprint._replace(opening_text=""), membership, self._count)
        for key in _index_keys(footprint.answer):
            self._by_reply.setdefault(key, deque(maxlen=_TURNS_PER_REPLY)).append(known)
        if footprint.answer_quotes and (footprint.past_replies or membership.is_side_request):
            self._text_answers.append(known)
        if not membership.is_side_request:
            self._latest_steps[membership.conversation] = known
            if parent:
                parent.is_continued = True
        return membership

    def preview(self, footprint: Footprint) -> Membership:
        """Place a turn that is still running, without remembering it."""
        return self._membership(footprint, self._parent(footprint))

    def _membership(self, turn: Footprint, parent: _Known | None) -> Membership:
        if parent:
            conversation = parent.membership.conversation
            if _is_side_request(turn, parent.footprint):
                return Membership(conversation, is_side_request=True)
            return Membership(conversation, is_compacted=_has_shrunk(turn, parent.footprint))

        first_half = _only({known.membership.conversation for known in self._summaries_in(turn)})
        if first_half:
            return Membership(first_half, is_compacted=True)
        if turn.past_replies:
            return Membership(turn.turn_id)

        steps = dict(self._latest_steps)
        resent = _only({name for name, step in steps.items() if _is_sent_again(turn, step.footprint)})
        if resent:
            return Membership(resent)
        quoted = _only({name for name, step in steps.items() if _holds_a_transcript(turn, step.footprint)})
        if quoted:
            return Membership(quoted, is_side_request=True)
        return Membership(turn.turn_id)

    def _parent(self, turn: Footprint) -> _Known | None:
        """Find the earlier turn whose answer this one holds as history."""
        for reply in turn.past_replies:
            givers = {known for key in _index_keys(reply) for known in self._by_reply.get(key, ())}
            evidence = {known: _evidence(turn, reply, known.footprint) for known in givers}
            strongest = max(filter(None, evidence.values()), default=None)
            if not strongest:
                continue
            best = [known for known in givers if evidence[known] == strongest]
            if len({known.footprint.opening for known in best}) > 1:
                return None
            # These are runs of one task that have gone alike so far, so any that still waits will do.
            return max(best, key=lambda known: (not known.is_continued, known.number))
        return None

    def _summaries_in(self, turn: Footprint) -> list[_Known]:
        """Find the turns whose answer stands at the start of this one, in place of their history."""
        found = []
        for known in self._text_answers:
            step = self._latest_steps.get(known.membership.conversation)
            if not step or not turn.tools or turn.tools != step.footprint.tools:
                continue
            is_latest = known.number >= step.number
            is_shorter = turn.answer.position < step.footprint.answer.position
            if is_latest and is_shorter and _quotes_most(turn.opening_text, known.footprint.answer_quotes):
                found.append(known)
        return found


def _index_keys(reply: ReplyKey) -> list[int | str]:
    return [reply.content, *reply.call_ids] if reply.content else []


def _evidence(turn: Footprint, reply: ReplyKey, giver: Footprint) -> tuple[bool, ...] | None:
    """Weigh the signs that `giver` gave this reply, the strongest first. An equal reply alone proves nothing."""
    has_its_id = not reply.call_ids.isdisjoint(giver.answer.call_ids)
    # An agent's reminder may end the first request, and be gone from the next.
    has_its_task = turn.opening <= giver.opening and bool(turn.opening) == bool(giver.opening)
    if not (has_its_id or has_its_task):
        return None
    return (
        has_its_id,
        has_its_task,
        turn.opening == giver.opening,
        reply.lead_in == giver.answer.lead_in,
        turn.system == giver.system,
        reply.position == giver.answer.position,
    )


def _is_side_request(turn: Footprint, parent: Footprint) -> bool:
    """Say whether the agent asks about the conversation: with no tools, or with another prompt and other tools."""
    if turn.ends_in_result or not parent.tools:
        return False
    keeps_most_tools = len(turn.tools & parent.tools) > len(parent.tools) / 2
    return not turn.tools or (turn.system != parent.system and not keeps_most_tools)


def _has_shrunk(turn: Footprint, parent: Footprint) -> bool:
    return turn.answer.position < parent.answer.position


def _is_sent_again(turn: Footprint, earlier: Footprint) -> bool:
    """Say whether this repeats a first request that got no answer."""
    if earlier.answer.content or earlier.past_replies or not turn.opening:
        return False
    return (turn.opening, turn.system, turn.tools) == (earlier.opening, earlier.system, earlier.tools)


def _holds_a_transcript(turn: Footprint, step: Footprint) -> bool:
    """Say whether a request without tools quotes both the task of a conversation and its latest results."""
    if turn.tools or not step.opening:
        return False
    has_task = any(words in turn.opening_text for words in step.opening)
    return has_task and _quotes_most(turn.opening_text, step.result_quotes)


def _quotes_most(text: str, quotes: tuple[str, ...]) -> bool:
    return bool(quotes) and sum(quote in text for quote in quotes) >= len(quotes) / 2


def _only(names: set[str]) -> str | None:
    return names.pop() if len(names) == 1 else None
