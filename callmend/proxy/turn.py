"""One chat turn, from the client's request to its last byte: client API → rewrite → engine → parser → client API."""

import logging
import time
from dataclasses import dataclass
from typing import cast

from callmend.adapters.client_apis import ClientApi
from callmend.adapters.jsontext import dumps
from callmend.adapters.request import ChatRequest
from callmend.adapters.response.ending import last_frames
from callmend.adapters.response.repair import RepairedChoice
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.retry.chances import second_chances
from callmend.adapters.retry.faults import find_fault
from callmend.adapters.rewrite.workarounds import Attempt, Workaround, Workarounds, prepared, refused_for
from callmend.proxy.client import Client
from callmend.proxy.reader import read_reply
from callmend.proxy.telemetry.record import AttemptRecord, TurnRecord
from callmend.proxy.telemetry.sinks import Telemetry
from callmend.proxy.upstream.capabilities import CapabilityCache
from callmend.proxy.upstream.connection import Upstream
from callmend.proxy.writer import ResponseWriter
from callmend.settings import Settings

log = logging.getLogger("callmend")


@dataclass(frozen=True)
class Services:
    """What turns share."""

    settings: Settings
    engine: Upstream
    capabilities: CapabilityCache
    telemetry: Telemetry


class Turn:
    def __init__(self, services: Services, client: Client, client_api: ClientApi, client_body: bytes) -> None:
        body = client_api.request.body
        self._services = services
        self._client = client
        self._client_api = client_api
        self._observes = services.settings.observe
        self._headers = client.headers_for_engine()
        self._request = ChatRequest(body, services.settings.policy(str(body.get("model") or "")))
        user_agent = client.header(b"user-agent").decode("latin-1")
        self._record = TurnRecord(client_api.name, self._request, self._observes, client.path, user_agent, client_body)
        client.added_headers.append((b"x-callmend-turn", self._record.id.encode()))
        self._writer = ResponseWriter(client, client_api)

    async def run(self) -> None:
        try:
            await self._client.attend(self._play(), on_idle=self._writer.beat)
        finally:
            if not self._record.verdicts:
                self._services.telemetry.note(self._record, self._client.key())
        if self._record.verdicts:
            await self._services.capabilities.warn_if_cut(
                self._request, self._record.attempts[-1].reply.usage, self._headers
            )

    async def _play(self) -> None:
        record = self._record
        attempt, reply = await self._first_reply()
        if better := await self._second_chances(attempt, reply):
            record.verdicts = dict.fromkeys(reply.repaired, better)
        else:
            record.verdicts, record.failure = reply.repaired, reply.failure
        self._services.telemetry.note(record, self._client.key())
        if record.failure:
            await self._writer.fail(reply, record.failure)
        else:
            await self._writer.finish(reply, last_frames(reply, record.verdicts, record.summed_usage))

    async def _first_reply(self) -> tuple[Attempt, EngineReply]:
        """The reply that the client sees as it comes. A refusal that calls for a workaround is not yet that reply."""
        capabilities = self._services.capabilities
        workarounds = Workarounds() if self._observes else await capabilities.workarounds(self._request, self._headers)
        attempt = Attempt(self._request.body, workarounds)
        while True:
            reply = await self._send(attempt, self._writer)
            revealed = refused_for(reply.failure, self._request) - attempt.workarounds
            if not revealed or self._observes or reply.size:
                return attempt, reply
            capabilities.learn(self._request, revealed)
            again = Attempt(attempt.body, attempt.workarounds | revealed, "+".join(sorted(revealed)))
            if not self._may_ask_again() or await self._encoded(again) == await self._encoded(attempt):
                return attempt, reply
            attempt = again

    async def _second_chances(self, attempt: Attempt, first: EngineReply) -> RepairedChoice | None:
        try:
            if not first.passive and (finding := find_fault(first)):
                engine = await self._services.capabilities.profile(self._headers)
                policy = second_chances(first, finding, attempt, engine)
                attempt = next(policy)
                while self._may_ask_again():
                    attempt = policy.send(await self._send(attempt, writer=None))
        except StopIteration as verdict:
            return cast(RepairedChoice | None, verdict.value)
        except Exception:
            log.exception("a second chance failed, so the first reply goes through")
        return None

    def _may_ask_again(self) -> bool:
        return len(self._record.attempts) <= self._request.policy.second_chances

    async def _send(self, attempt: Attempt, writer: ResponseWriter | None) -> EngineReply:
        engine_api = self._client_api.engine_api
        target = self._client.target if self._client.path == engine_api.path else engine_api.path.encode()
        reply = EngineReply(engine_api, self._request, passive=self._observes)
        this, began = AttemptRecord(attempt, reply, sent=await self._encoded(attempt)), time.perf_counter()
        self._record.attempts.append(this)
        await read_reply(self._services.engine, target, self._headers, this.sent, reply, writer)
        this.seconds = time.perf_counter() - began
        return this.reply

    async def _encoded(self, attempt: Attempt) -> bytes:
        """The client's own bytes, unless something has to change."""
        body, original = attempt.body, self._client_api.request
        try:
            is_in_prompt = Workaround.NO_TOOLS in attempt.workarounds
            stops = (
                await self._services.capabilities.model_stops(self._request, self._headers) if is_in_prompt else None
            )
            body = (
                body
                if self._observes
                else prepared(self._client_api.engine_api, self._request, body, attempt.workarounds, stops)
            )
        except Exception:
            log.exception("preparing the request failed, so it goes on unchanged")
        return original.encoded() if body is original.body else dumps(body)
