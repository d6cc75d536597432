"""One chat turn: plan, send, decide, until the policy has no further plan. Then the client gets the outcome."""

import asyncio
import logging
from dataclasses import dataclass

from callmend.adapters.clients import ClientApi
from callmend.adapters.wire import EngineApi, Failure
from callmend.adapters.wire.jsontext import Json
from callmend.proxy.client import Client
from callmend.proxy.reader import read_reply
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.sinks import Telemetry
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.engine import Engine
from callmend.proxy.writer import ResponseWriter
from callmend.settings import Settings
from callmend.turn.habit import as_judged
from callmend.turn.plan import first_plan
from callmend.turn.reply.reply import Reply
from callmend.turn.request.prepare import prepared
from callmend.turn.retry.attempts import Attempt, outcome_of
from callmend.turn.retry.policy import next_plan
from callmend.turn.values import ModelFacts, Plan, Request

log = logging.getLogger("callmend")


@dataclass(frozen=True)
class Services:
    """What turns share."""

    settings: Settings
    engine: Engine
    telemetry: Telemetry


class Turn:
    """Fails open: after a fault of ours the request goes out as it came, or the reply that there is goes through."""

    def __init__(self, services: Services, client: Client, client_api: ClientApi, client_body: bytes) -> None:
        body, settings = client_api.body, services.settings
        policy = settings.policy(str(body.get("model") or ""))
        raw = None if client_api.translates else client_body
        self._services = services
        self._client = client
        self._request = request = Request(body, policy, None, client_api.engine_api, raw, client_api.continues)
        self._facts = ModelFacts()
        self._headers = client.headers_for_engine()
        user_agent = client.header(b"user-agent").decode("latin-1")
        self._record = TurnRecord(client_api.name, request, settings.observe, client.path, user_agent, client_body)
        self._writer = ResponseWriter(client, client_api, request)
        client.added_headers.append((b"x-callmend-turn", self._record.id.encode()))
        client_api.holds_calls = policy.hold_calls

    async def run(self) -> None:
        self._services.telemetry.begin(self._record, self._client.key())
        try:
            await self._client.attend(self._play(), on_idle=self._writer.beat)
        except asyncio.CancelledError:
            await self._writer.break_off(Failure(503, "callmend is shutting down."))
            raise
        finally:
            if not self._record.decisions:
                self._services.telemetry.note(self._record)

    async def _play(self) -> None:
        request, record, key = self._request, self._record, self._client.key()
        model = None if record.observes else await self._services.engine.model(request, self._headers)
        self._facts = model.facts(request, key) if model else self._facts
        plan: Plan | None = first_plan(request, self._facts) if model else Plan(request.body)
        while plan:
            attempt = await self._send(plan)
            # The gate may read a long conversation, and other streams must not wait for that.
            is_quick = not request.wants_calls or attempt.reply.is_short_prose
            plan = self._decide(attempt) if is_quick else await asyncio.to_thread(self._decide, attempt)

        outcome = outcome_of(record.attempts)
        record.decisions, record.failure = outcome.decisions, outcome.failure
        if model:
            model.learn(request, key, record.attempts)
        self._services.telemetry.note(record)
        self._warn_of_idle_settings()
        await self._writer.finish(outcome)

    async def _send(self, plan: Plan) -> Attempt:
        if plan.pause:
            await asyncio.sleep(plan.pause)
        request, (api, body) = self._request, self._prepared(plan)
        judged = request if self._record.observes else as_judged(request, self._facts, plan)
        reply = Reply(api, judged, plan, self._facts.engine, self._record.observes)
        attempt = Attempt(plan, request.encoded(body), reply)
        self._record.attempts.append(attempt)
        target = self._client.target if request.raw and api is request.api else api.path.encode()
        writer = None if plan.is_second_chance else self._writer
        await read_reply(self._services.engine.connection, target, self._headers, attempt, writer)
        await probes.spell_out(self._services.engine.connection, self._headers, self._facts.engine, attempt.reply)
        return attempt

    def _prepared(self, plan: Plan) -> tuple[EngineApi, Json]:
        try:
            if not self._record.observes:
                return prepared(self._request, self._facts, plan)
        except Exception:
            log.exception("preparing the request failed, so it goes on unchanged")
        return self._request.api, plan.body

    def _decide(self, attempt: Attempt) -> Plan | None:
        try:
            attempt.conclude()
            return None if self._record.observes else next_plan(self._request, self._facts, self._record.attempts)
        except Exception:
            log.exception("planning a second chance failed, so the reply goes through")
            return None

    def _warn_of_idle_settings(self) -> None:
        if self._request.policy.marked_only and self._request.tools:
            for name in self._request.context.unmatched_marked_only():
                advice = "Check its spelling."
                self._services.telemetry.warn_once(
                    f"marked_only names {name!r}, which matches no tool of this request. {advice}"
                )
