"""The ways to reach a model: directly, or through the real proxy with more or less of it switched on."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

from callmend.adapters.engine_apis import CHAT, Failure
from callmend.adapters.jsontext import Json, dumps, loads
from callmend.adapters.policy import Policy
from callmend.adapters.request import ChatRequest
from callmend.adapters.response.reply import EngineReply
from callmend.adapters.rewrite.workarounds import Attempt
from callmend.bench.eval.agent import Chat, Turn
from callmend.proxy.reader import read_reply
from callmend.proxy.server import serving
from callmend.proxy.telemetry.record import AttemptRecord, TurnRecord
from callmend.proxy.telemetry.recording import entry
from callmend.proxy.upstream.connection import JSON_TYPE, Upstream
from callmend.settings import ModelSettings, Settings


class Arm(StrEnum):
    DIRECT = "direct"
    PARSE = "parse"
    PROMPT = "prompt"
    AUTO = "auto"


_OVERRIDES: dict[Arm, dict[str, Any]] = {
    Arm.PARSE: {"tools": "native", "second_chances": 0},
    Arm.PROMPT: {"tools": "prompt"},
    Arm.AUTO: {},
}
# These say nothing about the model, so they stop the run and are never scored.
_OUTAGES = {401, 403, 404, 405, 429, 502, 503, 504}


def mending_of(arm: Arm, settings: Settings, model: str) -> dict[str, Json]:
    """How the proxy treats the model in this arm, where that differs from the defaults."""
    if arm == Arm.DIRECT:
        return {}
    chosen = settings.for_model(model).model_copy(update=_OVERRIDES[arm])
    return chosen.model_dump(mode="json", exclude_defaults=True)


@asynccontextmanager
async def reaching(arm: Arm, settings: Settings, model: str, engine: Upstream) -> AsyncIterator[Chat]:
    if arm == Arm.DIRECT:
        yield partial(_directly, engine, settings.policy(model))
        return
    with tempfile.TemporaryDirectory(prefix="callmend-") as scratch:
        record = Path(scratch, "turn.jsonl")
        shared = settings.model_dump(exclude={"host", "api_key", "observe", "models", *ModelSettings.model_fields})
        own = Settings.model_validate(shared | mending_of(arm, settings, model) | {"port": 0, "record": record})
        async with serving(own) as url:
            # The proxy's own timeout applies to each of a turn's requests, and says what to do about it.
            proxy = Upstream(
                Settings.model_validate({"upstream": url, "timeout": own.timeout * (own.second_chances + 2)})
            )
            try:
                yield partial(_through, proxy, record)
            finally:
                await proxy.close()


async def _directly(engine: Upstream, policy: Policy, request: Json) -> Turn:
    """The agent gets the engine's reply as it is. The record is that of a proxy that only observes."""
    turn = TurnRecord(CHAT.name, ChatRequest(request, policy), observes=True)
    reply = await _reply(engine, turn.request)
    turn.attempts.append(AttemptRecord(Attempt(request), reply, turn.seconds))
    turn.verdicts, turn.failure = reply.repaired, reply.failure
    return Turn(reply.raw[0], reply.failure, entry(turn))


async def _through(proxy: Upstream, record: Path, request: Json) -> Turn:
    """The proxy records a turn before it answers, so the file then holds that turn alone."""
    record.write_bytes(b"")
    reply = await _reply(proxy, ChatRequest(request, Policy()))
    if not (line := record.read_bytes()):
        raise reply.failure or Failure(500, f"The proxy could not record a turn in {record}.")
    return Turn(reply.raw[0], reply.failure, loads(line))


async def _reply(server: Upstream, chat_request: ChatRequest) -> EngineReply:
    reply = EngineReply(CHAT, chat_request, passive=True)
    await read_reply(server, CHAT.path.encode(), [JSON_TYPE], dumps(chat_request.body), reply, writer=None)
    if reply.failure and reply.failure.status in _OUTAGES:
        raise reply.failure
    return reply
