"""The inspector's routes. Views are built in a thread, so that streams go on meanwhile."""

import asyncio
import secrets
from collections import defaultdict
from urllib.parse import parse_qsl

from callmend.adapters.wire import Failure
from callmend.adapters.wire.jsontext import Json, dumps
from callmend.proxy.client import Client
from callmend.proxy.guard import INSPECTOR
from callmend.proxy.inspector import editor
from callmend.proxy.inspector.listing import MARKS, TurnList
from callmend.proxy.inspector.page import STATIC, assets
from callmend.proxy.inspector.turn import TurnView
from callmend.proxy.routes import Engines
from callmend.proxy.telemetry.recent import KeptTurn, RecentTurns

_FILES = ("inspector.css", "costs.js", "conversation.js", "editor.js", "turn.js", "inspector.js")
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
        self._list = TurnList()
        self._token = secrets.token_hex(24)

    def link(self, url: str) -> str:
        """Give the link to the page of a proxy that listens at `url`, with the token that opens it."""
        return f"{url}{INSPECTOR}?token={self._token}"

    async def answer(self, client: Client) -> None:
        query = dict(parse_qsl(client.target.partition(b"?")[2].decode("latin-1")))
        given_token = query.get("token", "").encode() or client.key()
        has_token = secrets.compare_digest(given_token, self._token.encode())
        if not client.path.startswith(INSPECTOR):
            with_slash = client.target[1:].replace(b"callmend", b"callmend/", 1)  # relative, for reverse proxies
            await client.respond(307, b"", [(b"location", with_slash)])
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
        settings = self._engines.settings
        match client.method, client.path.removeprefix(INSPECTOR).split("/"):
            case "GET", ["turns"]:
                answer = await self._news(turns, _number(query.get("seen", "")))
            case "GET", ["search"]:
                words = query.get("q", "").lower().split()
                answer = await asyncio.to_thread(self._list.search, turns, self._recent.count, words)
            case "GET", ["turns", turn_id]:
                answer = await asyncio.to_thread(_found(turns, turn_id).details)
            case "POST", ["turns", turn_id, "parse" | "case" as wanted]:
                asked, _ = await client.json(settings)
                reread = editor.parsed if wanted == "parse" else editor.as_case
                answer = await asyncio.to_thread(reread, _found(turns, turn_id), asked, settings)
            case _:
                raise Failure(404, f"callmend has no such route. The inspector is at {INSPECTOR}.")
        await client.respond(200, dumps(answer), _PRIVATE)

    async def _news(self, turns: list[KeptTurn], seen: int) -> Json:
        """Tell the page what is new after the first `seen` turns, and how many of those it should `keep`."""
        count = self._recent.count
        totals = dict(self._engines.telemetry.totals)
        ended, running = await asyncio.to_thread(self._list.summaries, turns, count, self._recent.in_flight())
        keep = max(0, len(ended) - count + seen)
        findings = defaultdict[str, list[str]](list)
        for services in self._engines.all.values():
            for model, found in services.engine.findings().items():
                findings[model] += found
        return {
            "seen": count,
            "keep": keep,
            "turns": ended[keep:],
            "running": running,
            "totals": totals,
            "marks": MARKS,
            "upstream": ", ".join(self._engines.all),
            "needs_key": bool(self._engines.settings.api_key),
            "observes": self._engines.settings.observe,
            "findings": findings,
        }


def _found(turns: list[KeptTurn], turn_id: str) -> TurnView:
    for turn in turns:
        if turn.id == turn_id:
            return TurnView(turn)
    raise Failure(404, "This turn is gone. callmend keeps only its latest turns, and none from before a restart.")


def _number(text: str) -> int:
    return int(text[:18]) if text.isdecimal() else 0
