"""Replies to show: a few for the terminal and the JSON, and all of them for the page."""

import json
import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dumps
from callmend.bench.replay.reasons import LOSSES
from callmend.bench.replay.replayed import Replayed
from callmend.bench.report import short
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE
from callmend.proxy.inspector.reply import reply_view
from callmend.proxy.telemetry.grouping import own_words

_FIRST_EXAMPLES = 500
_EXAMPLES_PER_KIND = 10
_MOST_EXAMPLES = 1000
_MOST_RESULTS = 20
_TEXT_CHARS = 4000
_PROMPT_CHARS = 2000
_TITLE_CHARS = 80
_BLOCK_BYTES = 2**20


class ExampleKind(NamedTuple):
    """How a reply is listed. `outcome` is its badge, and `reason` is a key of LOSSES if its call was lost."""

    outcome: str
    bucket: str
    flags: Sequence[str] = ()
    reason: str = ""
    rules_off: Sequence[str] = ()
    shape: str = ""  # of its call in an unknown syntax, by which it finds its draft rule


class Shown(NamedTuple):
    """One reply: its `row` in a list, its `example` if one is wanted, and the JSON of its `view` if there is a page."""

    kind: ExampleKind
    row: dict[str, Json]
    example: dict[str, Json] | None
    view: bytes | None


class Wanted(NamedTuple):
    """What to make of each reply. No more examples are wanted of the kinds in `enough`."""

    enough: frozenset[ExampleKind]
    is_listed: bool

    def shown(self, reply: TraceReply, sides: dict[str, Replayed], kind: ExampleKind) -> Shown | None:
        """Describe a reply. `sides` has one reading of it, or two with their names."""
        if kind in self.enough and not self.is_listed:
            return None
        why, advice = LOSSES.get(kind.reason, ("", ""))
        if kind.rules_off:
            advice += f" Switched off: {', '.join(kind.rules_off)}."
        rules = list(dict.fromkeys(verdict.rule for side in sides.values() for verdict in side.verdicts))
        row = {"outcome": kind.outcome, "bucket": kind.bucket, "flags": kind.flags, "reason": why, "rules": rules}
        row |= {"where": reply.where, "model": reply.model, "shape": kind.shape}
        facts = {"prompt": short(_question(sides), _PROMPT_CHARS), "advice": advice}
        example = None if kind in self.enough else row | facts | _example(reply, sides)
        if not self.is_listed:
            return Shown(kind, row, example, None)
        return Shown(kind, row | _title(reply, sides), example, dumps(facts | _view(reply, sides)))


def _question(sides: dict[str, Replayed]) -> str:
    """Return the user's last words, without what an agent wraps them in."""
    conversation = next(iter(sides.values())).request.conversation
    position = conversation.last_user_position
    return "" if position is None else own_words(conversation.messages[position])


def _example(reply: TraceReply, sides: dict[str, Replayed]) -> dict[str, Json]:
    """Give the text and what came of it. A long text is shown from shortly before its first candidate."""
    text = reply.raw.content if reply.raw.content.strip() else reply.raw.reasoning
    starts = [verdict.span[0] for side in sides.values() for verdict in side.verdicts if verdict.rule != ENGINE]
    start = min(starts, default=0) - _TEXT_CHARS // 4
    if len(text) > _TEXT_CHARS and start > 0:
        text = "…" + text[start:]
    lines = []
    for name, side in sides.items():
        lines += [f"{name}: {line}" if name else line for line in _results(reply, side)[:_MOST_RESULTS]]
    return {"text": short(text, _TEXT_CHARS), "results": [short(line, _TEXT_CHARS) for line in lines]}


def _results(reply: TraceReply, replayed: Replayed) -> list[str]:
    decision = replayed.decision
    lines = [f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}" for call in replayed.calls]
    lines += [f"repaired {call.name}: {', '.join(call.repairs)}" for call in decision.calls if call.repairs]
    for refusal in decision.refusals:
        lines.append(f"{refusal.name} does not run ({refusal.reason}): {refusal.detail}".removesuffix(": "))
    if reply.error:
        lines.append(f"error: {reply.error}")
    lines = lines or ["no call"]
    if replayed.fault:
        lines.append(f"against its label: {replayed.fault}")
    return lines


def _title(reply: TraceReply, sides: dict[str, Replayed]) -> dict[str, Json]:
    *_, last_side = sides.values()
    tools = ", ".join(call["name"] for call in last_side.calls)
    start = reply.raw.content.strip() or reply.raw.reasoning.strip() or reply.error
    return {"time": reply.time, "seconds": reply.seconds, "tools": tools[:_TITLE_CHARS], "start": start[:_TITLE_CHARS]}


def _view(reply: TraceReply, sides: dict[str, Replayed]) -> dict[str, Json]:
    views = [
        {"name": name, "reply": reply_view(reply.raw, side.decision), "fault": side.fault, "sent": _sent_later(side)}
        for name, side in sides.items()
    ]
    label = reply.label and json.dumps(reply.label, ensure_ascii=False)
    return {"id": reply.id, "error": reply.error, "label": label, "sides": views}


def _sent_later(replayed: Replayed) -> list[Json]:
    """List the calls that the client got after a second chance."""
    if replayed.delivered is replayed.decision:
        return []
    calls = replayed.delivered.calls
    return [{"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)} for call in calls]


class Examples:
    """Keeps the first replies, and then a few of each kind, so that a rare fault late in a trace is seen.

    With `is_listed`, it also keeps every reply in compressed blocks, which page.js opens only when it needs them.
    """

    def __init__(self, is_listed: bool) -> None:
        self.kept: list[Json] = []
        self._is_listed = is_listed
        self._kinds: Counter[ExampleKind] = Counter()
        self._blocks: list[str] = []
        self._entries: list[tuple[bytes, bytes]] = []
        self._size = 0

    def wanted(self) -> Wanted:
        common = [kind for kind, count in self._kinds.items() if count >= _EXAMPLES_PER_KIND]
        return Wanted(frozenset(common if len(self.kept) >= _FIRST_EXAMPLES else ()), self._is_listed)

    def add(self, shown: Shown) -> None:
        is_rare = self._kinds[shown.kind] < _EXAMPLES_PER_KIND
        if shown.example and len(self.kept) < (_MOST_EXAMPLES if is_rare else _FIRST_EXAMPLES):
            self.kept.append(shown.example)
        self._kinds[shown.kind] += 1
        if shown.view:
            self._entries.append((dumps(shown.row), shown.view))
            self._size += len(shown.view)
            if self._size > _BLOCK_BYTES:
                self.blocks()

    def blocks(self) -> list[str]:
        """Return the blocks. Each is an array of rows and one of views, deflated and in base64, and a space between."""
        if self._entries:
            arrays = (b"[%b]" % b",".join(column) for column in zip(*self._entries, strict=True))
            self._blocks.append(" ".join(b64encode(zlib.compress(array, 4)).decode() for array in arrays))
            self._entries = []
            self._size = 0
        return self._blocks
