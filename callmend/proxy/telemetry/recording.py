"""Recordings: one JSON line a turn. docs/recordings.md defines the format."""

import logging
import os
import stat
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from callmend.adapters.engine_apis import CHAT
from callmend.adapters.jsontext import Json, dumps
from callmend.adapters.response.repair import RawChoice, RepairedChoice
from callmend.files import UserError
from callmend.proxy.telemetry.record import AttemptRecord, TurnRecord

log = logging.getLogger("callmend")

VERSION = 1
_KEY_FIELDS = ("api_key", "apikey", "api-key", "authorization", "access_token")


def entry(record: TurnRecord) -> Json:
    return {
        "callmend_recording": VERSION,
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "dialect": record.client_api,
        "model": record.request.model,
        "observe": record.observes,
        "request": {key: value for key, value in record.request.body.items() if key.lower() not in _KEY_FIELDS},
        "attempts": [_attempt(this) for this in record.attempts],
        "result": {"outcome": record.outcome, "choices": [_verdict(v) for _, v in sorted(record.verdicts.items())]},
        "seconds": round(record.seconds, 4),
    }


def _attempt(this: AttemptRecord) -> Json:
    reply = this.reply
    return {
        "reason": this.attempt.reason,
        "quirks": sorted(this.attempt.workarounds),
        "status": reply.status,
        "error": reply.failure.message if reply.failure else None,
        "seconds": round(this.seconds, 4),
        "usage": reply.usage._asdict() if reply.usage else None,
        "choices": [_raw(choice.raw()) for _, choice in sorted(reply.choices.items())],
    }


def _raw(raw: RawChoice) -> Json:
    return asdict(raw) | {"tool_calls": [CHAT.call(call, i, stream=False) for i, call in enumerate(raw.tool_calls)]}


def _verdict(verdict: RepairedChoice) -> Json:
    calls, refusals = ([asdict(item) for item in items] for items in (verdict.calls, verdict.refusals))
    return {"content": verdict.content, "calls": calls, "refusals": refusals, "dropped": verdict.dropped}


class Recorder:
    """Appends entries to a file that only its owner can read. A line that cannot be written is lost, and no more."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_failing = False
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._append(b"")
        except OSError as error:
            raise UserError(f"Cannot record to {path}: {error.strerror}. Give a file that you may write.") from error

    def write(self, entry: Json) -> None:
        try:
            self._append(dumps(entry) + b"\n")
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.error("turns are not being recorded to %s: %s", self._path, error.strerror)
            self._is_failing = True

    def _append(self, line: bytes) -> None:
        """The file is opened each time, so that it may be rotated or deleted while the proxy runs."""
        with open(self._path, "a+b", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            found = os.fstat(file.fileno())
            if stat.S_ISREG(found.st_mode) and found.st_mode & 0o077:
                self._path.chmod(0o600)
            if line and found.st_size:
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line  # a crash may have left half a line
            if line and file.write(line) != len(line):
                raise OSError(0, "the disk is full")
