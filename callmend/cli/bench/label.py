"""`callmend label`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from callmend.adapters.wire.jsontext import Json, objects
from callmend.bench.cases.labelling import calls_in, read_cases, write_cases
from callmend.bench.replay.replayed import replay_reply
from callmend.bench.report import short, some
from callmend.bench.traces.formats.own import read_case
from callmend.bench.traces.reply import Problem, Record, TraceReply
from callmend.cli.bench.report import line_of
from callmend.cli.console import console
from callmend.cli.loading import load_settings
from callmend.cli.rules import ConfigOption, RuleFilesOption, RulesOption
from callmend.files import UserError
from callmend.proxy.telemetry.case import labelled_case
from callmend.settings import Settings

Several = list[str] | None
_EXCERPT = 300


def command(
    file: Annotated[Path, typer.Argument(help="Labelled cases, as from extract.")],
    case_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A case's id or number, if there are several.")
    ] = None,
    call: Annotated[
        Several, typer.Option(help='A call that it should give, such as get_weather(city="Paris").')
    ] = None,
    no_call: Annotated[bool, typer.Option("--no-call", help="It should give no call, and pass unchanged.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="It should give what callmend reads now.")] = False,
    keeps: Annotated[Several, typer.Option(metavar="TEXT", help="Text that must reach the client.")] = None,
    drops: Annotated[Several, typer.Option(metavar="TEXT", help="Text that must not.")] = None,
    rules: RulesOption = None,
    rule_files: RuleFilesOption = None,
    config: ConfigOption = None,
) -> None:
    """Set the label of a case. With no option, show the cases and whether they pass."""
    if bool(call) + no_call + accept > 1:
        raise UserError("Give only one of --call, --no-call and --accept.")
    settings = load_settings(config, {"rules": rules, "rule_files": rule_files})
    cases = read_cases(file)
    names = [str(case.get("id") or number) for number, case in enumerate(cases, 1)]
    is_set = call or no_call or accept or keeps or drops
    chosen = [_position(file, names, case_id)] if case_id or is_set else range(len(cases))
    if is_set:
        (position,) = chosen
        case = cases[position]
        if call:
            tools = objects(case.get("tools"))
            case = _relabelled(case, {"calls": [each for written in call for each in calls_in(written, tools)]})
        elif no_call:
            case = _relabelled(case, {"calls": [], "unchanged": True})
        elif accept:
            case = _relabelled(case, _as_read(case, settings))
        texts = {key: value for key, value in (("keeps", keeps), ("drops", drops)) if value}
        cases[position] = case | {"expected": _reply(case, names[position]).label | texts}
        write_cases(file, cases)
    for position in chosen:
        _show(_reply(cases[position], names[position]), settings)


def _position(file: Path, names: list[str], wanted: str | None) -> int:
    found = [position for position, name in enumerate(names) if wanted in (None, name)]
    found = found or [position for position in range(len(names)) if wanted == str(position + 1)]
    if len(found) != 1:
        listed = some(names, 10)
        raise UserError(f"Name one case of {file}, by its id or by its number from 1. It has: {listed or 'none'}.")
    return found[0]


def _relabelled(case: dict[str, Json], label: Json) -> dict[str, Json]:
    """Replace the case's label, even one under a mistyped key."""
    others = {key: value for key, value in case.items() if not (isinstance(value, dict) and "calls" in value)}
    return others | {"expected": label}


def _as_read(case: dict[str, Json], settings: Settings) -> Json:
    reply = _reply(case | {"expected": {"calls": []}}, "the case")
    return labelled_case({}, reply.raw, replay_reply(reply, settings.policy(reply.model)).decision)["expected"]


def _reply(case: dict[str, Json], name: str) -> TraceReply:
    (item,) = read_case(Record(case, f"case {name}"))
    if isinstance(item, Problem):
        raise UserError(f"{item.where}: {item.cause}.")
    item.id = name
    return item


def _show(reply: TraceReply, settings: Settings) -> None:
    replayed = replay_reply(reply, settings.policy(reply.model))
    console.print(line_of(f"{reply.id}: {replayed.fault or 'passes'}", "red" if replayed.fault else "green"))
    said = reply.raw.content or reply.raw.reasoning
    lines = {"said": said, "label": _listed(reply.label["calls"]), "gives": _listed(replayed.calls)}
    lines |= {key: ", ".join(reply.label[key]) for key in ("keeps", "drops") if key in reply.label}
    for key, text in lines.items():
        console.print(line_of(f"  {key + ':':<7}{short(text, _EXCERPT)}"), soft_wrap=True)


def _listed(calls: list[Json]) -> str:
    shown = (
        f"{call['name']} {json.dumps(call.get('allowed', call.get('arguments')), ensure_ascii=False)}" for call in calls
    )
    return "; ".join(shown) or "no call"
