"""Every reply, for the page. They are compressed in blocks, which page.js opens only when it needs them."""

import json
import zlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from callmend.adapters.jsontext import dumps, objects
from callmend.bench.replay.outcome import Outcome
from callmend.bench.traces import TraceReply
from callmend.parsers import text_of
from callmend.proxy.inspector.reply import reply_view

_BLOCK = 2**20
_PROMPT = 2000
_TITLE = 80


class Entry(NamedTuple):
    """As JSON: what the list needs, and the rest."""

    row: bytes
    view: bytes


def entry_of(reply: TraceReply, bucket: str, flags: Sequence[str], outcomes: Mapping[str, Outcome]) -> Entry:
    """`outcomes` are by side, where there are two."""
    asked = next((m for m in reversed(objects(reply.request.get("messages"))) if m.get("role") == "user"), {})
    row = {
        "bucket": bucket,
        "model": reply.model,
        "time": reply.time,
        "seconds": reply.seconds,
        "where": reply.where,
        "tools": ", ".join(call["name"] for call in [*outcomes.values()][-1].calls)[:_TITLE],
        "start": (reply.raw.content.strip() or reply.raw.reasoning.strip() or reply.error)[:_TITLE],
        "rules": list(dict.fromkeys(verdict.rule for outcome in outcomes.values() for verdict in outcome.verdicts)),
        "flags": list(flags),
    }
    sides = [
        {"name": side.rstrip(": "), "reply": reply_view(reply.raw, outcome.repaired), "fault": outcome.fault}
        for side, outcome in outcomes.items()
    ]
    label = reply.label and json.dumps(reply.label, ensure_ascii=False)
    view = {"prompt": text_of(asked.get("content"))[:_PROMPT], "error": reply.error, "label": label, "sides": sides}
    return Entry(dumps(row), dumps(view))


class Listing:
    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._entries: list[Entry] = []
        self._size = 0

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._size += len(entry.view)
        if self._size > _BLOCK:
            self.blocks()

    def blocks(self) -> list[str]:
        """Each is an array of rows and one of views, deflated and in base64, with a space between them."""
        if self._entries:
            arrays = (b"[%b]" % b",".join(column) for column in zip(*self._entries, strict=True))
            self._blocks.append(" ".join(b64encode(zlib.compress(array, 4)).decode() for array in arrays))
            self._entries, self._size = [], 0
        return self._blocks
