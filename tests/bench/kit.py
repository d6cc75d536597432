"""Small traces for the tests of replay."""

import base64
import json
import re
import sys
import zlib

from callmend.bench.replay.run import Summary
from callmend.bench.replay.source import TraceSource
from callmend.bench.traces import Reading, Traces
from callmend.cli import main
from callmend.settings import Settings

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
CALL = {"name": "get_weather", "arguments": {"city": "Zürich"}}
BARE = json.dumps(CALL, ensure_ascii=False)
TAGGED = f"<tool_call>\n{BARE}\n</tool_call>"
NATIVE = {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
ASK = {"role": "user", "content": "What is the weather in Zürich?"}


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def saved(folder, *records, name="trace.jsonl"):
    (folder / name).write_text(lines(*records), encoding="utf-8", errors="backslashreplace")
    return folder / name


def read(*paths):
    reading = Reading()
    return list(Traces(paths).replies(reading)), reading


def replayed(path, tools=None, **settings):
    return Summary(TraceSource(Traces([path]), tools, [Settings(**settings)]))


def figures(path, tools=None, **settings):
    return replayed(path, tools, **settings).figures()


def case(output, *calls, **more):
    return {"tools": TOOLS, "messages": [ASK], "output": output, "expected": {"calls": list(calls)}} | more


def run(monkeypatch, capsys, *words):
    """The real command line: its exit code, standard output and standard error."""
    monkeypatch.setattr(sys, "argv", ["callmend", *map(str, words)])
    try:
        main()
    except SystemExit as end:
        return end.code, *capsys.readouterr()
    raise AssertionError("the command did not exit")


def listed(page):
    """The rows of a report's list of replies."""
    blocks = re.findall(r'class="block">(\S+) ', page.read_text(encoding="utf-8"))
    return [row for block in blocks for row in json.loads(zlib.decompress(base64.b64decode(block)))]


def parsed(name, **arguments):
    """A case in which the engine parsed a call."""
    return case("", engine_calls=[{"name": name, "arguments": json.dumps(arguments)}])
