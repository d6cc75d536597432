"""One chat turn: plan, send, decide, until the policy has no further plan. Then the client gets the outcome."""

import asyncio
import logging
from dataclasses import dataclass, field

from callmend.adapters.clients import ClientApi
from callmend.adapters.wire import EngineApi, Failure
from callmend.adapters.wire.jsontext import Json
from callmend.proxy.client import Client
from callmend.proxy.reader import read_reply
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.sinks import Telemetry
from callmend.proxy.upstream import probes
from callmend.proxy.upstream.engine import Engine
from callmend.proxy.usage import UsageEstimates
from callmend.proxy.writer import ResponseWriter
from callmend.settings import Settings
from callmend.turn.gate import deliver, unread_batch
from callmend.turn.habit import as_judged
from callmend.turn.plan import first_plan
from callmend.turn.reply.reply import Reply
from callmend.turn.request.notes import with_notes
from callmend.turn.request.prepare import prepared
from callmend.turn.retry.assessment import assess
from callmend.turn.retry.conclusion import Conclusion, conclude
from callmend.turn.retry.policy import next_plan
from callmend.turn.values import Attempt, ModelFacts, Plan, Request

log = logging.getLogger("callmend")


@dataclass(frozen=True)
class Services:
    """What turns share."""

    settings: Settings
    engine: Engine
    telemetry: Telemetry
    usage_estimates: UsageEstimates = field(default_factory=UsageEstimates)


class Turn:
    """Fails open: after a fault of ours the request goes out as it came, or the reply that there is goes through."""

    def __init__(self, services: Services, client: Client, client_api: ClientApi, client_body: bytes) -> None:
        settings = services.settings
        policy = settings.policy(str(client_api.body.get("model") or ""))
        request = Request.of(client_api, policy, raw=client_body)
        user_agent = client.header(b"user-agent").decode("latin-1")
        self._services = services
        self._client = client
        self._request = request
        self._facts = ModelFacts()
        self._headers = client.headers_for_engine()
        self._record = TurnRecord(client_api.name, request, settings.observe, client.path, user_agent, client_body)
        self._writer = ResponseWriter(client, client_api, request)
        client.added_headers.append((b"x-callmend-turn", self._record.id.encode()))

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
        request = self._request
        record = self._record
        model = None if record.observes else await self._services.engine.model(request, self._headers)
        plan: Plan | None = Plan(request.body)
        if model:
            self._facts = model.facts(request, self._client.key())
            plan = self._first_plan()
        while plan:
            reply = await self._send(plan)
            # The gate may read a long conversation, and other streams must not wait for that.
            is_quick = not request.wants_calls or reply.is_quick_to_judge
            plan = self._judge(reply) if is_quick else await asyncio.to_thread(self._judge, reply)
            if plan and model:
                self._facts = await model.facts_for(request, plan, self._headers, self._client.key())
                plan = plan.adding(*self._facts.template.fixes)

        conclusion = self._with_usage(conclude(record.assessments))
        record.conclusion = conclusion
        if model:
            model.learn(request, self._client.key(), record.assessments, conclusion)
        outcome = self._services.telemetry.note(record)
        self._warn_of_idle_settings()
        if record.observes:
            conclusion = _as_observed(record.attempts[0])
        elif outcome:
            self._writer.announce(outcome)
        await self._writer.finish(record.replies[conclusion.shown], conclusion)

    def _first_plan(self) -> Plan:
        plan = first_plan(self._request, self._facts)
        try:
            return with_notes(self._request, plan)
        except Exception:
            log.exception("looking for loops and failed edits failed, so no result gets a note")
            return plan

    async def _send(self, plan: Plan) -> Reply:
        if plan.pause:
            await asyncio.sleep(plan.pause)
        request = self._request
        observes = self._record.observes
        api, body = self._prepared(plan)
        judged = request if observes else as_judged(request, self._facts, plan)
        reply = Reply(api, judged, plan, request.encoded(body), self._facts.engine, is_passive=observes)
        self._record.replies.append(reply)
        target = self._client.target if request.raw and api is request.api else api.path.encode()
        writer = None if plan.is_second_chance else self._writer
        connection = self._services.engine.connection
        await read_reply(connection, target, self._headers, reply, writer)
        await probes.spell_out(connection, self._headers, self._facts.engine, reply)
        return reply

    def _prepared(self, plan: Plan) -> tuple[EngineApi, Json]:
        try:
            if not self._record.observes:
                return prepared(self._request, self._facts, plan)
        except Exception:
            log.exception("preparing the request failed, so it goes on unchanged")
        return self._request.api, plan.body

    def _judge(self, reply: Reply) -> Plan | None:
        """Put a reply through the gate, and return the next plan if there is one."""
        self._record.assessments.append(assess(reply.attempt()))
        try:
            return None if self._record.observes else next_plan(self._request, self._facts, self._record.assessments)
        except Exception:
            log.exception("planning a second chance failed, so the reply goes through")
            return None

    def _with_usage(self, conclusion: Conclusion) -> Conclusion:
        """Estimate the usage of a reply that we stopped before the engine could report it."""
        attempt = self._record.assessments[conclusion.shown].attempt
        estimates = self._services.usage_estimates
        estimates.learn(attempt)
        if attempt.was_stopped and not conclusion.usage:
            return conclusion._replace(usage=estimates.estimate(attempt))
        return conclusion

    def _warn_of_idle_settings(self) -> None:
        if self._request.policy.marked_only and self._request.tools:
            for name in self._request.context.unmatched_marked_only():
                advice = "Check its spelling."
                self._services.telemetry.warn_once(
                    f"marked_only names {name!r}, which matches no tool of this request. {advice}"
                )


def _as_observed(attempt: Attempt) -> Conclusion:
    """Give the client the reply as the engine gave it, whatever the gate would have made of it."""
    decisions = {index: deliver(attempt.request, unread_batch(output)) for index, output in attempt.outputs.items()}
    return Conclusion(0, decisions, attempt.failure)
