"""The ways to reach a model: directly, or through the real proxy with more or less of it switched on."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path

from callmend.adapters.engine_apis import CHAT, Failure
from callmend.adapters.jsontext import Json, dumps, loads
from callmend.adapters.policy import Policy, ToolsMode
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
    NATIVE = "native"
    PROMPT = "prompt"
    GUIDED = "guided"
    AUTO = "auto"


# The arms that are values of the `tools` setting. Of two that do equally well, the earlier is advised.
MODES: tuple[ToolsMode, ...] = ("auto", "native", "guided", "prompt")
OUTAGES = {401, 403, 404, 405, 429, 502, 503, 504}  # these say nothing about the model
_LONGEST_TURN = 86_400  # the proxy's own timeout ends a silent turn, and names the engine


def mending_of(arm: Arm, settings: Settings, model: str) -> dict[str, Json]:
    """How the proxy treats the model in this arm, where that differs from the defaults."""
    if arm == Arm.DIRECT:
        return {}
    own = {"tools": "native", "second_chances": 0} if arm == Arm.PARSE else {"tools": arm.value}
    chosen = settings.for_model(model).model_copy(update=own)
    return chosen.model_dump(mode="json", exclude_defaults=True)


@asynccontextmanager
async def reaching(arm: Arm, settings: Settings, model: str, engine: Upstream) -> AsyncIterator[Chat]:
    if arm == Arm.DIRECT:
        yield partial(_directly, engine, settings.policy(model))
        return
    with tempfile.TemporaryDirectory(prefix="callmend-") as scratch:
        record = Path(scratch, "turn.jsonl")
        async with private_proxy(settings, mending_of(arm, settings, model), record) as proxy:
            yield partial(_through, proxy, record)


@asynccontextmanager
async def private_proxy(settings: Settings, mending: Json, record: Path | None = None) -> AsyncIterator[Upstream]:
    """A proxy on a free port, which treats every model as `mending` says."""
    shared = settings.model_dump(exclude={"host", "api_key", "observe", "models", *ModelSettings.model_fields})
    async with serving(Settings.model_validate(shared | mending | {"port": 0, "record": record})) as url:
        proxy = Upstream(Settings(upstream=url, timeout=_LONGEST_TURN))
        try:
            yield proxy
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
    if reply.failure and reply.failure.status in OUTAGES:
        raise reply.failure
    return reply
