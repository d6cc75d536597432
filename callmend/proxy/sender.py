"""One turn's requests to the engine. Each that is refused goes down the ladder."""

import logging
import time

from callmend.adapters.client_apis import ClientApi
from callmend.adapters.engine_apis import EngineApi
from callmend.adapters.jsontext import Json, dumps
from callmend.adapters.request import ChatRequest
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.retry import ladder
from callmend.adapters.retry.faults import is_parser_error
from callmend.adapters.rewrite.prepare import Target, prepared
from callmend.adapters.rewrite.workarounds import Attempt, Workaround, Workarounds
from callmend.proxy.reader import read_reply
from callmend.proxy.telemetry.record import AttemptRecord, TurnRecord
from callmend.proxy.upstream.connection import Headers, Upstream
from callmend.proxy.upstream.model import Model
from callmend.proxy.writer import ResponseWriter

log = logging.getLogger("callmend")


class Sender:
    """Without a `model`, the turn is only observed, and its request goes out as it came."""

    def __init__(
        self,
        engine: Upstream,
        model: Model | None,
        target: bytes,
        headers: Headers,
        client_api: ClientApi,
        record: TurnRecord,
    ) -> None:
        self._engine = engine
        self._model = model
        self._target = target
        self._headers = headers
        self._client_api = client_api
        self._record = record

    @property
    def requests_left(self) -> int:
        chances = self._record.request.policy.second_chances
        return (max(ladder.MOST_REQUESTS, 1 + chances) if chances else 1) - len(self._record.attempts)

    async def ask(
        self, request: ChatRequest, attempt: Attempt, writer: ResponseWriter | None = None
    ) -> tuple[Attempt, EngineReply]:
        """The attempt that the engine took, and its reply. If it took none, the first and its error."""
        first = attempt, await self._send(request, attempt, writer)
        (attempt, reply), cure, model = first, Workarounds(), self._model
        if model is None or is_parser_error(reply):
            return first
        while ladder.is_refusal(reply) and self.requests_left > 0 and (simpler := self._simpler(model, attempt, reply)):
            cure = simpler.workarounds - attempt.workarounds
            attempt, reply = simpler, await self._send(request, simpler, writer)
        if reply.failure and not reply.has_output and not (attempt.context and reply.failure.is_overflow):
            return first
        model.note_context(attempt)
        if not reply.failure:
            model.note_success(request, attempt, cure)
        return attempt, reply

    def _simpler(self, model: Model, attempt: Attempt, reply: EngineReply) -> Attempt | None:
        request = reply.request
        refused = self._prepared(request, attempt)[1]

        def changes(other: Attempt) -> bool:
            return bool(self._prepared(request, other)[1] != refused)

        return ladder.step_down(attempt, reply, model.window(request), changes, is_last=self.requests_left == 1)

    def _prepared(self, request: ChatRequest, attempt: Attempt) -> tuple[EngineApi, Json]:
        api, model = self._client_api.engine_api, self._model
        try:
            if model:
                return prepared(
                    request, attempt, Target(api, model.profile, model.card.value, self._client_api.translates)
                )
        except Exception:
            log.exception("preparing the request failed, so it goes on unchanged")
        return api, attempt.body

    async def _send(self, request: ChatRequest, attempt: Attempt, writer: ResponseWriter | None) -> EngineReply:
        (api, body), original = self._prepared(request, attempt), self._client_api.request
        reply = EngineReply(api, request, passive=self._model is None, guided=attempt.has(Workaround.ENVELOPE))
        this = AttemptRecord(attempt, reply, sent=original.encoded() if body is original.body else dumps(body))
        self._record.attempts.append(this)
        is_same_route = api is self._client_api.engine_api and not self._client_api.translates
        began = time.perf_counter()
        await read_reply(
            self._engine,
            self._target if is_same_route else api.path.encode(),
            self._headers,
            this.sent,
            reply,
            writer,
        )
        this.seconds = time.perf_counter() - began
        return reply
