"""The known formats, and which of them each record is in."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

from callmend.adapters.wire.jsontext import Json
from callmend.bench.report import some
from callmend.bench.traces.fields import Fields
from callmend.bench.traces.reply import NO_REPLY, Item, Problem, Record

from . import claude_code, har, inspect, leaderboard, logs, own, rows, sessions, trajectories

_WRAPPERS = 4
_KEYS_SHOWN = 20


class Format(NamedTuple):
    """`read` is given each run of records that `matches`. A run may be cut after a record that `stands_alone`."""

    name: str
    matches: Callable[[Json], bool]
    read: Callable[[Iterable[Record]], Iterable[Item]]
    stands_alone: Callable[[Json], bool] = lambda _: False


def _each(name: str, matches: Callable[[Json], bool], read: Callable[[Record], Iterable[Item]]) -> Format:
    """Make a format whose records stand alone. One that gives nothing is reported, so that none vanishes."""

    def read_all(records: Iterable[Record]) -> Iterator[Item]:
        for record in records:
            items = iter(read(record))
            yield next(items, None) or Problem(record.where, NO_REPLY)
            yield from items

    return Format(name, matches, read_all, stands_alone=lambda _: True)


BOOKKEEPING = Format("", sessions.is_bookkeeping, lambda _: ())
FORMATS = (
    _each("callmend recordings", own.is_recording, own.read_recording),
    _each("labelled cases", own.is_case, own.read_case),
    _each("Berkeley leaderboard results", leaderboard.is_result, leaderboard.read_result),
    _each("Berkeley leaderboard scores", leaderboard.is_score, leaderboard.read_score),
    _each("localagentbench rows", rows.is_localagentbench, rows.read_localagentbench),
    _each("Inspect logs", inspect.is_log, inspect.read_log),
    _each("ATIF trajectories", trajectories.is_atif, trajectories.read_atif),
    _each("mini-swe-agent trajectories", trajectories.is_mini, trajectories.read_mini),
    _each("SWE-agent trajectories", trajectories.is_swe_agent, trajectories.read_swe_agent),
    _each("tau-bench episodes", trajectories.is_tau_bench, trajectories.read_tau_bench),
    _each("OpenHands logs", trajectories.is_openhands, trajectories.read_openhands),
    _each("HAR captures", har.is_capture, har.read_capture),
    _each("Hermes sessions", sessions.is_hermes, sessions.read_whole),
    _each("OpenCode sessions", sessions.is_opencode, sessions.read_opencode),
    _each("Cline sessions", sessions.is_cline, sessions.read_whole),
    _each("Continue sessions", sessions.is_continue, sessions.read_continue),
    Format("Codex sessions", sessions.is_codex, sessions.read_codex),
    Format("Qwen Code sessions", sessions.is_qwen, sessions.read_qwen),
    Format("Claude Code sessions", claude_code.is_line, claude_code.read_session),
    Format("Pi sessions", sessions.is_pi, sessions.read_pi),
    _each("harness rows", rows.is_plainly_row, rows.read_row),
    Format("chat logs and transcripts", logs.is_log, logs.read_log, logs.stands_alone),
    Format("chat logs and transcripts", logs.is_message, logs.read_messages),
    _each("harness rows", rows.may_be_row, rows.read_row),
    BOOKKEEPING,
)
CAVEATS = {
    "Hermes sessions": "Hermes deletes <tool_call> blocks before it saves a session, so its sessions undercount.",
    "Berkeley leaderboard results": (
        "The leaderboard's single-turn results do not say whether its harness decoded a reply, so there every call "
        "in text counts as missed. Its score files say so for the wrong answers."
    ),
}
KNOWN = (
    f"The known formats are: {', '.join(dict.fromkeys(known.name for known in FORMATS if known.name))}. Any other rows "
    "of JSON or CSV can be read by naming their keys, as in: --map answer=reply.text --map model=llm "
    f"(the fields are {', '.join(rows.FIELDS)})."
)


def format_of(value: Json, keys: Mapping[str, str]) -> Format | None:
    """Find the format of a record. `keys` are the user's names for the fields of a harness row."""
    if not isinstance(value, dict):
        return None
    if keys:
        return _mapped(tuple(keys.items())) if rows.is_mapped(value, keys) else None
    return next((known for known in FORMATS if known.matches(value)), None)


@cache
def _mapped(keys: tuple[tuple[str, str], ...]) -> Format:
    return _each("harness rows", bool, partial(rows.read_mapped, dict(keys)))


def unknown(record: Record) -> Problem:
    keys = [key[:40] for key in record.value if isinstance(key, str)] if isinstance(record.value, dict) else []
    hint = f" (its keys are {some(keys, _KEYS_SHOWN)})" if keys else ""
    return Problem(record.where, f"in no known format{hint}")


def identified(record: Record, keys: Mapping[str, str], depth: int = _WRAPPERS) -> list[tuple[Format | None, Record]]:
    """Pair the record with its format, or else the records inside it, as in `{"results": [...]}`."""
    if found := format_of(record.value, keys):
        return [(found, record)]
    return (list(_unwrapped(record, keys, depth - 1)) if depth else []) or [(None, record)]


def _unwrapped(record: Record, keys: Mapping[str, str], depth: int) -> Iterator[tuple[Format | None, Record]]:
    """Yield the records inside a wrapper. An unknown one in a list of known ones is kept, to be reported."""
    value, where, _, path = record
    if isinstance(value, list):
        items = (Record(item, f"{where}[{position}]", where, path) for position, item in enumerate(value))
        found = [pair for item in items for pair in identified(item, keys, depth)]
        yield from found if any(known for known, _ in found) else ()
    elif isinstance(value, dict):
        shared = Fields(value).shared()
        for key, inner in value.items():
            found = identified(Record(inner, f"{where} {key}", 0, path), keys, depth)
            if any(known for known, _ in found):
                for known, item in found:
                    yield known, item._replace(value=shared | item.value) if known else item
