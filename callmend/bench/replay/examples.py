"""Replies to show: a few for the terminal and the JSON, and all of them for the page."""

import json
import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json, dumps
from callmend.bench.replay.outcome import Outcome
from callmend.bench.replay.reasons import AS_TEXT, LOSSES
from callmend.bench.report import short
from callmend.bench.traces import TraceReply
from callmend.parsers import ENGINE, Conversation
from callmend.proxy.inspector.reply import reply_view

_FIRST, _PER_KIND, _MOST = 500, 10, 1000  # examples
_TEXT, _PROMPT, _TITLE = 4000, 2000, 80  # characters
_BLOCK = 2**20


class Shown(NamedTuple):
    """One reply: as an `example` if one is wanted, and as the JSON of its row and its view if there is a page."""

    kind: Hashable
    example: Json
    entry: tuple[bytes, bytes] | None


class Wanted(NamedTuple):
    """What to make of each reply. No more examples are wanted of the kinds in `enough`."""

    enough: frozenset[Hashable]
    is_listed: bool

    def shown(
        self, reply: TraceReply, sides: dict[str, Outcome], kind: tuple[str, str, Sequence[str], str]
    ) -> Shown | None:
        """`kind` is its outcome, bucket, flags and the reason for a lost call. Two `sides` have names."""
        if kind in self.enough and not self.is_listed:
            return None
        asked = Conversation(reply.request.get("messages")).last_user_text
        rules = list(dict.fromkeys(verdict.rule for outcome in sides.values() for verdict in outcome.verdicts))
        why, advice = LOSSES.get(kind[3], ("", ""))
        row = {"outcome": kind[0], "bucket": kind[1], "flags": kind[2], "reason": why, "rules": rules}
        row |= {"where": reply.where, "model": reply.model}
        facts = {"prompt": short(asked, _PROMPT), "advice": advice}
        if kind[3] not in ("", AS_TEXT) and kind[0] != "failed":
            facts["advice"] = "Nothing. Its other calls run, and the model can make this one in its next turn."
        example = None if kind in self.enough else row | facts | _example(reply, sides)
        return Shown(kind, example, _entry(reply, sides, row, facts) if self.is_listed else None)


def _example(reply: TraceReply, sides: dict[str, Outcome]) -> dict[str, Json]:
    """A long text is shown from shortly before its first candidate."""
    text = reply.raw.content if reply.raw.content.strip() else reply.raw.reasoning
    starts = [verdict.span[0] for outcome in sides.values() for verdict in outcome.verdicts if verdict.rule != ENGINE]
    start = max(0, min(starts, default=0) - _TEXT // 4) if len(text) > _TEXT else 0
    lines = [(side and f"{side}: ") + line for side in sides for line in _results(reply, sides[side])[:20]]
    return {"text": "…" * bool(start) + short(text[start:], _TEXT), "results": [short(line, _TEXT) for line in lines]}


def _results(reply: TraceReply, outcome: Outcome) -> list[str]:
    decision = outcome.repaired
    lines = [f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}" for call in outcome.calls]
    lines += [f"repaired {call.name}: {', '.join(call.repairs)}" for call in decision.calls if call.repairs]
    lines += [f"{r.name} does not run ({r.reason})" + (r.detail and f": {r.detail}") for r in decision.refusals]
    lines += [f"error: {reply.error}"] if reply.error else []
    return (lines or ["no call"]) + ([f"against its label: {outcome.fault}"] if outcome.fault else [])


def _entry(reply: TraceReply, sides: dict[str, Outcome], row: Json, facts: Json) -> tuple[bytes, bytes]:
    tools = ", ".join(call["name"] for call in [*sides.values()][-1].calls)
    start = reply.raw.content.strip() or reply.raw.reasoning.strip() or reply.error
    row = row | {"time": reply.time, "seconds": reply.seconds, "tools": tools[:_TITLE], "start": start[:_TITLE]}
    views = [
        {"name": name, "reply": reply_view(reply.raw, own.repaired), "fault": own.fault} for name, own in sides.items()
    ]
    label = reply.label and json.dumps(reply.label, ensure_ascii=False)
    return dumps(row), dumps(facts | {"id": reply.id, "error": reply.error, "label": label, "sides": views})


class Examples:
    """Keeps the first replies, and then a few of each kind, so that a rare fault late in a trace is seen.

    With `is_listed`, it also keeps every reply in compressed blocks, which page.js opens only when it needs them.
    """

    def __init__(self, is_listed: bool) -> None:
        self.kept: list[Json] = []
        self._is_listed = is_listed
        self._kinds: Counter[Hashable] = Counter()
        self._blocks: list[str] = []
        self._entries: list[tuple[bytes, bytes]] = []
        self._size = 0

    def wanted(self) -> Wanted:
        enough = (kind for kind, count in self._kinds.items() if len(self.kept) >= _FIRST and count >= _PER_KIND)
        return Wanted(frozenset(enough), self._is_listed)

    def add(self, shown: Shown) -> None:
        if shown.example and len(self.kept) < (_MOST if self._kinds[shown.kind] < _PER_KIND else _FIRST):
            self.kept.append(shown.example)
        self._kinds[shown.kind] += 1
        if shown.entry:
            self._entries.append(shown.entry)
            self._size += len(shown.entry[1])
            if self._size > _BLOCK:
                self.blocks()

    def blocks(self) -> list[str]:
        """Each is an array of rows and one of views, deflated and in base64, with a space between them."""
        if self._entries:
            arrays = (b"[%b]" % b",".join(column) for column in zip(*self._entries, strict=True))
            self._blocks.append(" ".join(b64encode(zlib.compress(array, 4)).decode() for array in arrays))
            self._entries, self._size = [], 0
        return self._blocks
