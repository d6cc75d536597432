"""The known formats, and which of them each record is in."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from callmend.adapters.jsontext import Json
from callmend.bench.traces import logs, own, rows, sessions
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.reply import Problem, Record, TraceReply

Reader = Callable[[Iterable[Record]], Iterable[TraceReply | Problem]]
_WRAPPERS = 4


class Format(NamedTuple):
    """`read` is given each run of records that `matches`."""

    name: str
    matches: Callable[[Json], bool]
    read: Reader


def _each(read: Callable[[Record], Iterable[TraceReply | Problem]]) -> Reader:
    return lambda records: (reply for record in records for reply in read(record))


FORMATS = (
    Format("callmend recordings", own.is_recording, _each(own.read_recording)),
    Format("labelled cases", own.is_case, _each(own.read_case)),
    Format("Hermes sessions", sessions.is_hermes, _each(sessions.read_whole)),
    Format("OpenCode sessions", sessions.is_opencode, _each(sessions.read_opencode)),
    Format("Cline sessions", sessions.is_cline, _each(sessions.read_whole)),
    Format("Codex sessions", sessions.is_codex, sessions.read_codex),
    Format("Qwen Code sessions", sessions.is_qwen, sessions.read_qwen),
    Format("Pi sessions", sessions.is_pi, sessions.read_pi),
    Format("harness rows", rows.is_plainly_row, _each(rows.read_row)),
    Format("chat logs and transcripts", logs.is_log, logs.read_log),
    Format("chat logs and transcripts", logs.is_message, logs.read_messages),
    Format("harness rows", rows.may_be_row, _each(rows.read_row)),
)
KNOWN = (
    "The known formats, as JSON or JSON Lines, are: callmend recordings; labelled cases; Chat Completions and Ollama "
    "request/response logs; `messages` transcripts; harness rows with `answer`, `trace` and `error`; and the saved "
    "sessions of Hermes, Codex, OpenCode, Qwen Code, Pi and Cline."
)


def identified(record: Record, depth: int = _WRAPPERS) -> Iterator[tuple[Format | None, Record]]:
    """The record with its format, or else the records inside it, as in `{"model": ..., "results": [...]}`."""
    found = next((known for known in FORMATS if isinstance(record.value, dict) and known.matches(record.value)), None)
    inside = list(_unwrapped(record, depth - 1)) if depth and not found else []
    yield from inside or [(found, record)]


def _unwrapped(record: Record, depth: int) -> Iterator[tuple[Format | None, Record]]:
    """In a list that holds known records the others are faults. Anywhere else they are the wrapper's own data."""
    if isinstance(record.value, list):
        items = (Record(item, f"{record.where}[{i}]", record.where) for i, item in enumerate(record.value))
        found = [pair for item in items for pair in identified(item, depth)]
        yield from found if any(known for known, _ in found) else ()
    elif isinstance(record.value, dict):
        shared = Fields(record.value).shared()
        for key, value in record.value.items():
            found = list(identified(Record(value, f"{record.where} {key}"), depth))
            if any(known for known, _ in found):
                yield from ((known, i._replace(value=shared | i.value) if known else i) for known, i in found)
