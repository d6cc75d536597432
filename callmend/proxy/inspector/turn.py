"""A kept turn as the page shows it: a row for its conversation, and the whole of it."""

import json
import pickle
from zlib import crc32

from callmend.adapters.wire.jsontext import Json, dumps, loads, objects, without
from callmend.adapters.wire.messages import reasoning_in
from callmend.parsers import text_of
from callmend.proxy.inspector.diff import diff
from callmend.proxy.inspector.reply import calls_view, reply_view
from callmend.proxy.telemetry.keys import blanked, map_texts, without_key_fields
from callmend.proxy.telemetry.recent import KeptTurn, excerpt
from callmend.turn.retry.policy import why_again
from callmend.turn.values import Decision


class TurnView:
    def __init__(self, kept: KeptTurn) -> None:
        self.kept = kept
        self.facts, self.replies, decisions = pickle.loads(kept.packed)
        self._outputs = [output for replies in self.replies[-1:] for output, _ in replies]
        self._got = decisions if decisions and not self.facts["observe"] else map(Decision.untouched, self._outputs)

    def row(self, most: int = 500, with_prints: bool = True) -> Json:
        """No text is longer than `most`. From `prints`, static/grouping.js tells conversations and lost caches."""
        facts, got = self.facts, next(iter(self._got), Decision(""))
        row = without(facts, "result") | without(facts["result"], "choices")
        row["attempts"] = [
            without(it, "choices", "written") | {"why": why_again(it["reason"])} for it in row["attempts"]
        ]
        row |= {"said": got.content.strip(), "calls": calls_view(got.tool_calls[:20])}
        row["thought"] = self._outputs[0].reasoning.strip() if self._outputs else ""
        row["answer"] = _print(_part({"role": "assistant", "content": got.content, "tool_calls": got.tool_calls}))
        if with_prints:  # of the request and then of each attempt, unless that is the same
            own = (at == 1 or self.kept.bodies[at] for at in range(1, len(self.kept.bodies)))
            row["prints"] = [
                list(map(_print, self.parts(at))) if differs else None for at, differs in enumerate(own, 1)
            ]
        return map_texts(blanked(row, self.kept.keys), lambda text: excerpt(text, most))

    def mentions(self, words: list[str]) -> bool:
        """Whether all the words, in lower case, stand in its facts, its new messages, its replies or their verdicts."""
        texts: list[str] = []
        verdicts = [reply_view(*reply)["candidates"] for replies in self.replies for reply in replies]
        map_texts([self.facts, verdicts], texts.append)
        return all(map(blanked("\n".join(texts), self.kept.keys).lower().__contains__, words))

    def whole(self) -> Json:
        asked, request, *sent = (self.body(position) for position in range(2 + len(self.replies)))
        attempts = zip(self.facts["attempts"], self.replies, map(diff, [request, *sent], sent), strict=True)
        details = {
            "request": request
            and {
                "body": json.dumps(asked, ensure_ascii=False, indent=2),
                "is_blanked": json.dumps(asked) != json.dumps(loads(b"".join(self.kept.bodies[0]))),
                "messages": [_message(message) for message in objects(request.get("messages"))],
                "tools": objects(request.get("tools")),
            },
            "attempts": [
                it | {"choices": [reply_view(*reply) for reply in replies], "diff": lines}
                for it, replies, lines in attempts
            ],
            "got": [{"content": got.content, "calls": calls_view(got.tool_calls)} for got in self._got],
            "error": self.facts["error"],
        }
        return blanked(details, self.kept.keys)

    def body(self, position: int) -> Json:
        """One of the kept `bodies`, or None if they were too large."""
        bodies = self.kept.bodies
        body = loads(b"".join(bodies[position] or bodies[0])) if position < len(bodies) else None
        return blanked(without_key_fields(body), self.kept.keys)

    def parts(self, position: int) -> list[str]:
        """A request's prompt, in the order in which templates write it."""
        body = self.body(position) or {}
        return [f"Tools: {dumps(body.get('tools') or []).decode()}", *map(_part, objects(body.get("messages")))]


def _message(message: Json) -> Json:
    text, calls = text_of(message.get("content")), calls_view(objects(message.get("tool_calls")))
    return {"role": str(message.get("role")), "text": text or reasoning_in(message), "calls": calls}


def _part(message: Json) -> str:
    """Without what a template leaves out or writes in its own way, such as ids, cache marks and the spaces in JSON."""
    calls = "".join(f"\n{it['name']} {it['arguments'].replace(' ', '')}" for it in _message(message)["calls"])
    return f"{message.get('role')}: {text_of(message.get('content')).strip()}{calls}"


def _print(part: str) -> str:
    return f"{part[0]}{crc32(part.encode(errors='replace')):x}"
