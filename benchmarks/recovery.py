"""How many calls callmend and two peers recover from the same labelled cases, and how many they invent.

usage: python -m benchmarks.recovery [FILE...]     the default is the bundled samples

The peers are not dependencies: docs/results.md shows how to install them in an environment of their own.
"""

import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from agent_tool_parser import ToolParser
from forge import rescue_tool_call

from callmend.adapters.wire.jsontext import Json
from callmend.adapters.wire.messages import name_of
from callmend.bench.replay.labels import fault_in
from callmend.bench.replay.replayed import replay_reply
from callmend.bench.samples import SAMPLES
from callmend.bench.stats import percent, rate
from callmend.bench.traces import Reading, TraceReply, Traces
from callmend.turn.values.policy import Policy


def callmend(reply: TraceReply) -> list[Json]:
    return replay_reply(reply, Policy()).calls


def forge(reply: TraceReply) -> list[Json]:
    calls = rescue_tool_call(reply.raw.content, list(map(name_of, reply.request["tools"])))
    return [{"name": call.tool, "arguments": call.args} for call in calls]


def agent_tool_parser(reply: TraceReply) -> list[Json]:
    """At its best: its own aliases, which rename tools and parameters, are off, and its lower-casing is undone."""
    names = {name.lower(): name for name in map(name_of, reply.request["tools"])}
    keys = {
        key: key for key in ("cmd", "file", "filepath", "file_path", "target_file", "filename", "query", "old", "new")
    }
    parser = ToolParser(allowed_tools=set(names), tool_aliases={name: name for name in names}, param_aliases=keys)
    calls = parser.try_parse_all(reply.raw.content)
    return [{"name": names.get(call.name.lower(), call.name), "arguments": call.args} for call in calls]


CONTENDERS = {"callmend": callmend, "forge-guardrails": forge, "agent-tool-parser": agent_tool_parser}


def rows(path: Path) -> dict[bool, str]:
    """A row for the cases that hold calls, and one for those that hold none."""
    cases: Counter[bool] = Counter()
    right: Counter[tuple[bool, str]] = Counter()
    for reply in Traces([path]).replies(Reading()):
        if not reply.label or reply.raw.tool_calls or reply.raw.reasoning:  # the peers take text alone
            continue
        wanted = reply.label["calls"]
        cases[bool(wanted)] += 1
        for name, read in CONTENDERS.items():
            try:
                calls = read(reply)
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # a panic in a Rust extension is no Exception
                print(
                    f"{name} raised {type(error).__name__} on {reply.where}, which counts as no call", file=sys.stderr
                )
                calls = []
            right[bool(wanted), name] += not fault_in({"calls": wanted}, "", "", calls)

    def row(has_calls: bool, total: int) -> str:
        ours, *peers = (right[has_calls, name] if has_calls else total - right[False, name] for name in CONTENDERS)
        cells = path.name.partition(".")[0], f"{total:,}", rate(ours, total), *(percent(n / total) for n in peers)
        return f"| {' | '.join(cells)} |"

    return {has_calls: row(has_calls, total) for has_calls, total in cases.items()}


def main() -> None:
    files = [rows(path) for path in [Path(word) for word in sys.argv[1:]] or SAMPLES.values()]
    names = " | ".join(name if name == "callmend" else f"{name} {version(name)}" for name in CONTENDERS)
    for has_calls, title in ((True, "Calls recovered"), (False, "False calls")):
        print(f"| {title} | Cases | {names} |\n{'|---' * (2 + len(CONTENDERS))}|")
        print(*(file[has_calls] for file in files if has_calls in file), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
