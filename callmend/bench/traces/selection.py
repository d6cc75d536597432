"""Chooses replies by their model and their time, for `--model` and `--since`."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from callmend.bench.traces.reply import TraceReply
from callmend.files import UserError
from callmend.settings import matches

OTHER_MODEL = "of other models than --model names"
TOO_EARLY = "from before --since"
NO_TIME = "with no time, or none in ISO 8601, to compare with --since"
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGE = re.compile(r"(\d{1,4}) ?([mhdw])")


class Selection(NamedTuple):
    """`models` are names or globs, and `since` is in seconds since 1970. An empty selection takes every reply."""

    models: Sequence[str] = ()
    since: float | None = None

    def objection(self, reply: TraceReply) -> str:
        """Say why a reply is left out, in words that can follow "3 replies", or nothing if it is chosen."""
        if self.models and not any(reply.model == glob or matches(reply.model, glob) for glob in self.models):
            return OTHER_MODEL
        if self.since is None:
            return ""
        if reply.time is None:
            return NO_TIME
        return TOO_EARLY if reply.time < self.since else ""


def moment_of(text: str) -> float:
    """Read an age such as `2d`, or an ISO 8601 date or time. Without a zone, that is in local time."""
    if age := _AGE.fullmatch(text.strip()):
        return (datetime.now() - timedelta(**{_UNITS[age[2]]: int(age[1])})).timestamp()
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise UserError(
            f"--since cannot read {text}. Give a date such as 2026-03-01, a time such as 2026-03-01T14:30, "
            "or an age such as 30m, 12h, 2d or 1w."
        ) from None
