"""Recordings: one JSON line a turn. docs/recordings.md defines the format."""

import logging
import os
import stat
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

from callmend.adapters.wire import CHAT
from callmend.adapters.wire.jsontext import Json, dumps, present
from callmend.adapters.wire.messages import name_of
from callmend.files import UserError
from callmend.outputs import RECORDING, check_output
from callmend.parsers import Call, Refusal
from callmend.proxy.telemetry.keys import without_key_fields
from callmend.proxy.telemetry.record import TurnRecord
from callmend.turn.outcome import Outcome
from callmend.turn.values import Attempt, Decision, Output

log = logging.getLogger("callmend")


def entry(record: TurnRecord, outcome: Outcome | None = None) -> Json:
    """Write a turn as it is recorded."""
    outcome = outcome or record.outcome()
    attempts = [
        attempt_facts(attempt) | {"choices": list(map(_output, attempt.outputs.values()))}
        for attempt in record.attempts
    ]
    result = {
        "outcome": outcome.name.value,
        "why": outcome.why,
        "counts": outcome.counts._asdict(),
        "second_chance": record.conclusion.second_chance if record.conclusion else "",
        "choices": [_decision(decision) for _, decision in sorted(record.decisions.items())],
    }
    return {
        "callmend_recording": 1,
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        **turn_facts(record),
        "attempts": attempts,
        "result": result,
        "request": without_key_fields(record.request.body),
    }


def turn_facts(record: TurnRecord) -> dict[str, Json]:
    return {
        "id": record.id,
        "dialect": record.client_api,
        "model": record.request.model,
        "observe": record.observes,
        "seconds": round(record.seconds, 4),
    }


def attempt_facts(attempt: Attempt) -> dict[str, Json]:
    """Describe one request to the engine, without its body and its replies."""
    plan = attempt.plan
    return {
        "reason": plan.reason,
        "quirks": sorted(map(str, plan.fixes)),
        "route": attempt.route,
        "status": attempt.status,
        "error": attempt.failure and attempt.failure.message,
        "seconds": round(attempt.seconds, 4),
        "first_token_seconds": attempt.first_token_seconds and round(attempt.first_token_seconds, 4),
        "usage": attempt.usage and attempt.usage._asdict(),
        "second_chance": plan.is_second_chance,
        "habit": sorted(attempt.request.habit),
        **present({"written": attempt.envelopes or None, "context": plan.context}),
    }


def _output(output: Output) -> Json:
    return {
        "content": output.content,
        "reasoning": output.reasoning,
        "tool_calls": [CHAT.call(call, position, stream=False) for position, call in enumerate(output.tool_calls)],
        "finish_reason": output.finish_reason,
        "hidden": output.hidden,
        "is_prose": output.is_prose,
    }


def _decision(decision: Decision) -> Json:
    delivered = [
        {"id": call.entry.get("id"), "name": name_of(call.entry), "fits": call.fits} for call in decision.delivered
    ]
    return {
        "content": decision.content,
        "calls": list(map(_verdict, decision.calls)),
        "refusals": list(map(_verdict, decision.refusals)),
        "dropped": decision.dropped,
        "delivered": delivered,
        "finish_reason": decision.finish_reason,
    }


def _verdict(verdict: Call | Refusal) -> Json:
    """Take a verdict's fields as they are, where `asdict` would copy every argument."""
    return {field.name: getattr(verdict, field.name) for field in fields(verdict)}


class Recorder:
    """Appends entries to a file that only its owner can read. A line that cannot be written is lost, and no more."""

    def __init__(self, path: Path, limit: int) -> None:
        self._path = path
        self._limit: float = limit
        self._is_failing = False
        check_output("--record", path, RECORDING)
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise UserError(f"Cannot record to {path}: {error.strerror}. Give a file that you may write.") from error

    def write(self, entry: Json) -> None:
        line = dumps(entry) + b"\n"
        try:
            self._make_room(len(line))
            self._append(line)
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.error("turns are not being recorded to %s: %s", self._path, error.strerror)
            self._is_failing = True

    def _make_room(self, size: int) -> None:
        """A full file gets the time in its name. Nothing is ever deleted, and a link or a device is left alone."""
        path = self._path
        try:
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and found.st_size and found.st_size + size > self._limit:
                full = path.rename(path.with_stem(f"{path.stem}-{datetime.now(UTC):%Y%m%dT%H%M%S-%f}"))
                log.info("the recording reached max_record_bytes, so its turns so far are now in %s", full)
        except FileNotFoundError:
            pass
        except OSError as error:
            log.warning("%s cannot be renamed, so it grows past max_record_bytes: %s", path, error.strerror)
            self._limit = float("inf")

    def _append(self, line: bytes) -> None:
        """The file is opened each time, so that it may be moved or deleted while the proxy runs."""
        with open(self._path, "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            found = os.fstat(file.fileno())
            if stat.S_ISREG(found.st_mode) and found.st_mode & 0o077:
                self._path.chmod(0o600)
            if line and found.st_size:
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line  # a crash may have left half a line
            if line and file.write(line) != len(line):
                raise OSError(0, "the disk is full")
