"""The latest turns, in memory and bounded in bytes, for the inspector. Keeping one is cheap; reading it may not be."""

import pickle
import time
from collections import deque
from itertools import islice
from typing import NamedTuple
from weakref import WeakValueDictionary

from callmend.adapters.wire.jsontext import dumps
from callmend.parsers import answer_in
from callmend.proxy.telemetry.bodies import Bodies, Pieces
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.recording import attempt_facts, turn_facts
from callmend.turn.outcome import CallCounts, Outcome
from callmend.turn.values import Decision

_MOST_TURNS = 2000
_OVERHEAD = 500  # bytes of the objects that hold a turn
_LOOK_BACK = 4  # turns, since agents run side conversations
_LARGEST_SHARE = 0.9  # of the limit, for one turn


class KeptTurn(NamedTuple):
    """`bodies` are the client's request, its translation and each attempt's; an empty one is the client's own."""

    id: str
    packed: bytes  # pickled, so that its size is known and the garbage collector need not walk it
    bodies: list[Pieces]  # none, if they were too large
    keys: list[str]  # to blank in whatever is shown

    @property
    def own_size(self) -> int:
        return _OVERHEAD + len(self.packed) + 8 * sum(map(len, self.bodies))


class RecentTurns:
    """The oldest go first, but a turn that cannot fit pushes none out."""

    def __init__(self, limit: int) -> None:
        self.running: WeakValueDictionary[str, TurnRecord] = WeakValueDictionary()
        self.turns: deque[KeptTurn] = deque()
        self.count = 0  # of all that were ever kept
        self._limit = limit
        self._bodies = Bodies()
        self._own_size = 0

    def in_flight(self) -> list[KeptTurn]:
        """Take a snapshot of each running turn. They cost their streams nothing until this is asked."""
        snapshots = []
        for record in self.running.values():
            packed = _packed(record, _state(record), "", CallCounts())
            bodies: list[Pieces] = [(body,) if body else () for body in _bodies_of(record)]
            snapshots.append(KeptTurn(record.id, packed, bodies, record.keys))
        return snapshots

    def keep(self, record: TurnRecord, outcome: Outcome) -> None:
        self.running.pop(record.id, None)
        packed = _packed(record, outcome.name.value, outcome.why, outcome.counts)
        room = self._limit * _LARGEST_SHARE - _OVERHEAD - len(packed)
        if room < 0:
            return
        bodies = _bodies_of(record)
        is_too_large = sum(map(len, bodies)) >= room
        turn = KeptTurn(record.id, packed, [] if is_too_large else self._stored(bodies), record.keys)
        self.turns.append(turn)
        self.count += 1
        self._own_size += turn.own_size
        while self._own_size + self._bodies.size > self._limit or len(self.turns) > _MOST_TURNS:
            oldest = self.turns.popleft()
            self._own_size -= oldest.own_size
            self._bodies.drop(piece for pieces in oldest.bodies for piece in pieces)

    def _stored(self, bodies: list[bytes]) -> list[Pieces]:
        """Store a turn's bodies. Each shares pieces with one before it, in this turn or in a recent one."""
        earlier = [pieces for kept in islice(reversed(self.turns), _LOOK_BACK) for pieces in kept.bodies]
        stored: list[Pieces] = []
        for body in bodies:
            stored.append(self._bodies.keep(body, filter(None, stored[::-1] + earlier)) if body else ())
        return stored


def _packed(record: TurnRecord, outcome: str, why: str, counts: CallCounts) -> bytes:
    """Pack a turn's facts, each attempt's outputs with their decisions, and the decisions that the client got."""
    request = record.request
    attempts = record.attempts
    facts = turn_facts(record) | {
        "time": time.time() - record.seconds,
        "client": record.user_agent,
        "path": record.path,
        "is_streamed": request.api.streams(request.body),
        "error": record.failure and record.failure.message,
        "outcome": outcome,
        "why": why,
        "counts": counts._asdict(),
        "attempts": list(map(attempt_facts, attempts)),
    }
    replies = [
        [(output, each.decisions[index]) for index, output in each.attempt.outputs.items()]
        for each in record.assessments
    ]
    for unfinished in attempts[len(replies) :]:
        replies.append([(output, Decision.untouched(output)) for output in unfinished.outputs.values()])
    return pickle.dumps((facts, replies, list(record.decisions.values())))


def _bodies_of(record: TurnRecord) -> list[bytes]:
    """List the bodies that a `KeptTurn` holds."""
    translation = b"" if record.request.raw else dumps(record.request.body)
    sent = [b"" if attempt.sent is record.client_body else attempt.sent for attempt in record.attempts]
    return [record.client_body, translation, *sent]


def _state(record: TurnRecord) -> str:
    """Say what a running turn is doing. static/conversation.js has the words for each state."""
    if not record.replies:
        return "waiting"
    reply = record.replies[-1]
    is_resent = len(record.replies) > 1 and not reply.has_output
    if reply.plan.is_second_chance or is_resent:
        return "retrying"
    if not reply.has_output:
        return "waiting"
    choice = next(iter(reply.choices.values()))
    text = choice.output([]).content
    if not (choice.calls or answer_in(text)):
        return "thinking"
    holds_something = choice.calls or text[choice.sent_chars :].strip()
    return "holding" if holds_something and not reply.is_passive else "writing"
