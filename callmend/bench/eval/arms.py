"""The ways to reach a model: directly, or through the real proxy with more or less of it switched on."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path

from callmend.adapters.wire import CHAT, Failure
from callmend.adapters.wire.jsontext import Json, dumps, loads
from callmend.bench.eval.agent import AgentTurn, Chat
from callmend.bench.eval.engine import connected
from callmend.proxy.reader import read_reply
from callmend.proxy.server import serving
from callmend.proxy.telemetry.record import TurnRecord
from callmend.proxy.telemetry.recording import entry
from callmend.proxy.upstream.connection import JSON_TYPE, Upstream
from callmend.settings import ModelSettings, Settings
from callmend.turn.reply.reply import Reply
from callmend.turn.retry.assessment import assess
from callmend.turn.retry.conclusion import conclude
from callmend.turn.values import Attempt, Plan, Request
from callmend.turn.values.policy import Policy, ToolsMode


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


def proxy_settings(arm: Arm, settings: Settings, model: str) -> dict[str, Json]:
    """Return the model's settings in this arm, as far as they differ from the defaults."""
    if arm == Arm.DIRECT:
        return {}
    own = {"tools": "native", "second_chances": 0} if arm == Arm.PARSE else {"tools": arm.value}
    chosen = settings.for_model(model).model_copy(update=own)
    return chosen.model_dump(mode="json", exclude_defaults=True)


@asynccontextmanager
async def reaching(arm: Arm, settings: Settings, model: str, engine: Upstream) -> AsyncIterator[Chat]:
    """Yield the function that asks the model in this arm. Each arm but the direct one starts a proxy for that."""
    if arm == Arm.DIRECT:
        yield partial(_directly, engine, settings.policy(model))
        return
    shared = settings.model_dump(exclude={"host", "api_key", "observe", "models", *ModelSettings.model_fields})
    with tempfile.TemporaryDirectory(prefix="callmend-") as scratch:
        record = Path(scratch, "turn.jsonl")
        fields = shared | proxy_settings(arm, settings, model) | {"port": 0, "record": record}
        own = Settings.model_validate(fields)
        async with serving(own) as url, connected(Settings(upstream=url, timeout=_LONGEST_TURN)) as proxy:
            yield partial(_through, proxy, record)


async def _directly(engine: Upstream, policy: Policy, request: Json) -> AgentTurn:
    """Ask the engine, and return its reply as it is. The record is that of a proxy that only observes."""
    turn = TurnRecord(CHAT.name, Request(request, policy), observes=True)
    attempt = await _attempt(engine, turn.request)
    turn.assessments.append(assess(attempt))
    turn.conclusion = conclude(turn.assessments)
    return AgentTurn(attempt.outputs[0], turn.failure, entry(turn))


async def _through(proxy: Upstream, record: Path, request: Json) -> AgentTurn:
    """Ask the proxy. It records a turn before it answers, so the emptied file then holds that turn alone."""
    record.write_bytes(b"")
    attempt = await _attempt(proxy, Request(request, Policy()))
    if not (line := record.read_bytes()):
        raise attempt.failure or Failure(500, f"The proxy could not record a turn in {record}.")
    return AgentTurn(attempt.outputs[0], attempt.failure, loads(line))


async def _attempt(server: Upstream, request: Request) -> Attempt:
    reply = Reply(CHAT, request, Plan(request.body), dumps(request.body), is_passive=True)
    await read_reply(server, CHAT.path.encode(), [JSON_TYPE], reply)
    if reply.failure and reply.failure.status in OUTAGES:
        raise reply.failure
    return reply.attempt()
