"""The sessions in Hermes' and OpenCode's databases, in the shape that their `export` commands write."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from callmend.adapters.wire.jsontext import Json
from callmend.bench.traces.reply import Problem, Record


def read_database(path: Path, name: str) -> Iterator[Record | Problem]:
    """Read the database in place, since recent messages may be in the write-ahead log alone."""
    path = path.resolve()
    # With no log to read, `immutable` keeps SQLite from leaving new files beside the database.
    has_log = any(path.with_name(path.name + suffix).exists() for suffix in ("-wal", "-journal"))
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={int(not has_log)}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="replace")
            tables = {row["name"] for row in database.execute("SELECT name FROM sqlite_master")}
            if {"sessions", "messages"} <= tables:
                yield from _hermes(database, name)
            elif {"session", "message", "part"} <= tables:
                yield from _opencode(database, name)
            else:
                yield Problem(name, "a database of neither Hermes nor OpenCode")
    except sqlite3.Error as error:
        yield Problem(name, f"the database cannot be read ({error})")


def _hermes(database: sqlite3.Connection, name: str) -> Iterator[Record]:
    for session in database.execute("SELECT id, source, model, started_at FROM sessions ORDER BY started_at"):
        rows = database.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", (session["id"],))
        messages = [message | {"tool_calls": _loaded(message.get("tool_calls"))} for message in map(dict, rows)]
        yield Record(dict(session) | {"messages": messages}, f"{name}:{session['id']}")


def _opencode(database: sqlite3.Connection, name: str) -> Iterator[Record]:
    def parts(message: str) -> list[Json]:
        rows = database.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", (message,))
        return [_loaded(data) for (data,) in rows]

    for (session,) in database.execute("SELECT id FROM session ORDER BY time_created"):
        rows = database.execute(
            "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", (session,)
        )
        messages = [{"info": _loaded(data), "parts": parts(message)} for message, data in rows]
        yield Record({"info": {"id": session}, "messages": messages}, f"{name}:{session}")


def _loaded(cell: Json) -> Json:
    try:
        return json.loads(cell)
    except (TypeError, ValueError, RecursionError):
        return None
