"""The inspector's routes. Views are built in a thread, so that streams go on meanwhile."""

import asyncio
import secrets
from collections import defaultdict
from dataclasses import replace
from urllib.parse import parse_qsl

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dumps
from callmend.proxy.client import Client
from callmend.proxy.guard import INSPECTOR
from callmend.proxy.inspector.page import STATIC, assets
from callmend.proxy.inspector.reply import reply_view
from callmend.proxy.inspector.turn import TurnView
from callmend.proxy.routes import Engines
from callmend.proxy.telemetry.case import labelled_case
from callmend.proxy.telemetry.keys import blanked
from callmend.proxy.telemetry.recent import KeptTurn, RecentTurns
from callmend.proxy.telemetry.redaction import without_secrets
from callmend.turn.gate import decide
from callmend.turn.values import Request

_RUNNING_TEXT = 8000  # characters
_FILES = ("inspector.css", "grouping.js", "bill.js", "conversation.js", "turn.js", "inspector.js")
_PRIVATE = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"strict-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Inspector:
    def __init__(self, engines: Engines, recent: RecentTurns) -> None:
        self._engines = engines
        self._recent = recent
        self._token = secrets.token_hex(24)

    def link(self, url: str) -> str:
        """The page of a proxy that listens at `url`, with the token that opens it."""
        return f"{url}{INSPECTOR}?token={self._token}"

    async def answer(self, client: Client) -> None:
        query = dict(parse_qsl(client.target.partition(b"?")[2].decode("latin-1")))
        has_token = secrets.compare_digest(query.get("token", "").encode() or client.key(), self._token.encode())
        if not client.path.startswith(INSPECTOR):
            await client.respond(307, b"", [(b"location", client.target[1:].replace(b"callmend", b"callmend/", 1))])
        elif client.path == INSPECTOR:  # it holds no data, and the browser may have kept the token
            await self._page(client, 200 if has_token else 401)
        elif has_token:
            await self._data(client, query)
        else:
            raise Failure(401, "The inspector needs its token. Open the link that callmend printed at its start.")

    async def _page(self, client: Client, status: int) -> None:
        own = assets(*(STATIC / name for name in _FILES))
        page = (STATIC / "inspector.html").read_text(encoding="utf-8").replace("<!-- assets -->", own.tags)
        policy = f"{own.policy}; connect-src 'self'; frame-ancestors 'none'".encode()
        headers = [(b"content-type", b"text/html; charset=utf-8"), (b"content-security-policy", policy), *_PRIVATE]
        await client.respond(status, page.encode(), headers)

    async def _data(self, client: Client, query: dict[str, str]) -> None:
        turns = list(self._recent.turns)
        match client.method, client.path.removeprefix(INSPECTOR).split("/"):
            case "GET", ["turns"]:
                answer = await self._news(turns, query)
            case "GET", ["search"]:
                words = query.get("q", "").lower().split()
                answer = await asyncio.to_thread(lambda: [t.id for t in turns if TurnView(t).mentions(words)])
            case "GET", ["turns", turn_id]:
                answer = await asyncio.to_thread(_found(turns, turn_id).whole)
            case "GET", ["turns", turn_id, "parts", body, part]:
                parts = await asyncio.to_thread(_found(turns, turn_id).parts, _number(body))
                answer = "".join(parts[_number(part) :][:1])
            case "POST", ["turns", turn_id, "parse" | "case" as wanted]:
                asked = (await client.json(self._engines.settings))[0]
                answer = await asyncio.to_thread(self._reread, _found(turns, turn_id), asked, wanted)
            case _:
                raise Failure(404, f"callmend has no such route. The inspector is at {INSPECTOR}.")
        await client.respond(200, dumps(answer), _PRIVATE)

    async def _news(self, turns: list[KeptTurn], query: dict[str, str]) -> Json:
        """What is new after the first `seen` turns. The page names the running ones whose prints it `has`."""
        seen, running, settings = self._recent.count, self._recent.in_flight(), self._engines.settings
        keep = max(0, len(turns) - seen + _number(query.get("seen", "")))
        findings = defaultdict[str, list[str]](list)
        for services in self._engines.all.values():
            for model, found in services.engine.findings().items():
                findings[model] += found

        def running_row(turn: TurnView) -> Json:
            return turn.row(_RUNNING_TEXT, f"{turn.kept.id}.{len(turn.replies)}" not in query.get("has", "").split())

        return {
            "seen": seen,
            "keep": keep,
            "turns": await asyncio.to_thread(lambda: [TurnView(turn).row() for turn in turns[keep:]]),
            "running": await asyncio.to_thread(lambda: [running_row(TurnView(turn)) for turn in running]),
            "totals": self._engines.telemetry.totals,
            "upstream": ", ".join(self._engines.all),
            "needs_key": bool(settings.api_key),
            "observes": settings.observe,
            "findings": findings,
        }

    def _reread(self, turn: TurnView, asked: Json, wanted: str) -> Json:
        """One reply of the turn, or an edited text in its place, put through the parser again."""
        try:
            attempt = turn.facts["attempts"][position := asked.get("attempt", 0)]
            output = turn.replies[position][asked.get("choice", 0)][0]
        except (IndexError, TypeError):
            raise Failure(400, "The turn has no such reply. Count `attempt` and `choice` from 0.") from None
        if (body := turn.body(1)) is None:
            raise Failure(404, "This turn's request was too large to keep. Raise max_inspector_bytes.")
        if isinstance(asked.get("text"), str):
            output = replace(output, content=asked["text"], hidden="")
        request = Request(body, self._engines.settings.policy(turn.facts["model"]), frozenset(attempt["habit"]))
        decision = decide(request, output, attempt["second_chance"])
        if wanted == "parse":
            return blanked(reply_view(output, decision), turn.kept.keys)
        case = blanked(labelled_case(body, output, decision, request.habit), turn.kept.keys)
        return {"id": turn.kept.id} | without_secrets(case)


def _found(turns: list[KeptTurn], turn_id: str) -> TurnView:
    for turn in turns:
        if turn.id == turn_id:
            return TurnView(turn)
    raise Failure(404, "This turn is gone. callmend keeps only its latest turns, and none from before a restart.")


def _number(text: str) -> int:
    return int(text[:18]) if text.isdecimal() else 0
