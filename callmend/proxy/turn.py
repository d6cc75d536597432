"""One chat turn, from the client's request to its last byte: dialect → prepare → engine → scan → fit → dialect."""

import logging
import time
from dataclasses import dataclass
from typing import cast

from callmend.adapters.ask import Ask
from callmend.adapters.chances import Attempt, second_chances
from callmend.adapters.dialects import Dialect
from callmend.adapters.ending import last_frames
from callmend.adapters.faults import find_fault
from callmend.adapters.jsontext import dumps
from callmend.adapters.mending import Mended
from callmend.adapters.quirks import Quirk, Quirks, prepared, refused_for
from callmend.adapters.reply import Reply
from callmend.proxy.client import Client
from callmend.proxy.engine import Engine
from callmend.proxy.intake import take_in
from callmend.proxy.journal import Journal
from callmend.proxy.knowledge import Knowledge
from callmend.proxy.outlet import Outlet
from callmend.proxy.story import Story, Try
from callmend.settings import Settings

log = logging.getLogger("callmend")


@dataclass(frozen=True)
class Services:
    """What turns share."""

    settings: Settings
    engine: Engine
    knowledge: Knowledge
    journal: Journal


class Turn:
    def __init__(self, services: Services, client: Client, dialect: Dialect) -> None:
        body = dialect.request.body
        self._services = services
        self._client = client
        self._dialect = dialect
        self._observes = services.settings.observe
        self._headers = client.headers_for_engine()
        self._ask = Ask(body, services.settings.policy(str(body.get("model") or "")))
        self._story = Story(dialect.name, self._ask, self._observes)
        self._outlet = Outlet(client, dialect)

    async def run(self) -> None:
        try:
            await self._client.attend(self._play(), on_idle=self._outlet.beat)
        finally:
            if not self._story.verdicts:
                self._services.journal.note(self._story, self._client.key())
        if self._story.verdicts:
            await self._services.knowledge.warn_if_cut(self._ask, self._story.tries[-1].reply.usage, self._headers)

    async def _play(self) -> None:
        story = self._story
        attempt, reply = await self._first_reply()
        if better := await self._second_chances(attempt, reply):
            story.verdicts = dict.fromkeys(reply.mended, better)
        else:
            story.verdicts, story.failure = reply.mended, reply.failure
        self._services.journal.note(story, self._client.key())
        if story.failure:
            await self._outlet.fail(reply, story.failure)
        else:
            await self._outlet.finish(reply, last_frames(reply, story.verdicts, story.summed_usage))

    async def _first_reply(self) -> tuple[Attempt, Reply]:
        """The reply that the client sees as it comes. A refusal that reveals a quirk is not yet that reply."""
        knowledge = self._services.knowledge
        quirks = Quirks() if self._observes else await knowledge.quirks(self._ask, self._headers)
        attempt = Attempt(self._ask.body, quirks)
        while True:
            reply = await self._send(attempt, self._outlet)
            revealed = refused_for(reply.failure, self._ask) - attempt.quirks
            if not revealed or self._observes or reply.size:
                return attempt, reply
            knowledge.learn(self._ask, revealed)
            again = Attempt(attempt.body, attempt.quirks | revealed, "+".join(sorted(revealed)))
            if not self._may_ask_again() or await self._request(again) == await self._request(attempt):
                return attempt, reply
            attempt = again

    async def _second_chances(self, attempt: Attempt, first: Reply) -> Mended | None:
        try:
            if not first.passive and (finding := find_fault(first)):
                kind = await self._services.knowledge.kind(self._headers)
                policy = second_chances(first, finding, attempt, kind.is_ollama)
                attempt = next(policy)
                while self._may_ask_again():
                    attempt = policy.send(await self._send(attempt, outlet=None))
        except StopIteration as verdict:
            return cast(Mended | None, verdict.value)
        except Exception:
            log.exception("a second chance failed, so the first reply goes through")
        return None

    def _may_ask_again(self) -> bool:
        return len(self._story.tries) <= self._ask.policy.second_chances

    async def _send(self, attempt: Attempt, outlet: Outlet | None) -> Reply:
        wire = self._dialect.wire
        target = self._client.target if self._client.path == wire.path else wire.path.encode()
        this, began = Try(attempt, Reply(wire, self._ask, passive=self._observes)), time.perf_counter()
        self._story.tries.append(this)
        await take_in(self._services.engine, target, self._headers, await self._request(attempt), this.reply, outlet)
        this.seconds = time.perf_counter() - began
        return this.reply

    async def _request(self, attempt: Attempt) -> bytes:
        """The client's own bytes, unless something has to change."""
        body, original = attempt.body, self._dialect.request
        try:
            is_in_prompt = Quirk.NO_TOOLS in attempt.quirks
            stops = await self._services.knowledge.model_stops(self._ask, self._headers) if is_in_prompt else None
            body = body if self._observes else prepared(self._dialect.wire, self._ask, body, attempt.quirks, stops)
        except Exception:
            log.exception("preparing the request failed, so it goes on unchanged")
        return original.encoded() if body is original.body else dumps(body)
