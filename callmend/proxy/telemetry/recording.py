"""Recordings: one JSON line a turn. docs/recordings.md defines the format."""

import logging
import os
import stat
from datetime import UTC, datetime
from pathlib import Path

from callmend.adapters.wire import CHAT
from callmend.adapters.wire.jsontext import Json, dumps, present
from callmend.files import UserError
from callmend.outputs import RECORDING, check_output
from callmend.proxy.telemetry.ending import Ending, ending_of
from callmend.proxy.telemetry.keys import without_key_fields
from callmend.proxy.telemetry.record import TurnRecord
from callmend.turn.values import Attempt, Decision

log = logging.getLogger("callmend")


def entry(record: TurnRecord, ending: Ending | None = None) -> Json:
    head = {"callmend_recording": 1, "time": datetime.now(UTC).isoformat(timespec="milliseconds")}
    return head | summary(record, ending or ending_of(record)) | {"request": without_key_fields(record.request.body)}


def summary(record: TurnRecord, ending: Ending) -> dict[str, Json]:
    """What happened, without the request."""
    outcome, why, counts = ending
    choices = [_decision(decision) for _, decision in sorted(record.decisions.items())]
    return {
        "id": record.id,
        "dialect": record.client_api,
        "model": record.request.model,
        "observe": record.observes,
        "attempts": [_attempt(attempt) for attempt in record.attempts],
        "result": {"outcome": outcome, "why": why, "counts": counts._asdict(), "choices": choices},
        "seconds": round(record.seconds, 4),
    }


def _attempt(attempt: Attempt) -> Json:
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
        "choices": [
            vars(it) | {"tool_calls": [CHAT.call(call, at, stream=False) for at, call in enumerate(it.tool_calls)]}
            for it in attempt.outputs.values()
        ],
        "second_chance": plan.is_second_chance,
        "habit": sorted(attempt.request.habit),
        **present({"written": attempt.envelopes or None, "context": plan.context}),
    }


def _decision(decision: Decision) -> Json:
    """`asdict` would copy every argument."""
    calls, refusals = (
        [{name: getattr(verdict, name) for name in verdict.__match_args__} for verdict in verdicts]
        for verdicts in (decision.calls, decision.refusals)
    )
    return {"content": decision.content, "calls": calls, "refusals": refusals, "dropped": decision.dropped}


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
