"""`callmend extract`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from callmend.adapters.wire.jsontext import Json
from callmend.bench.cases.extraction import OUTCOMES, Extraction
from callmend.bench.cases.labelling import case_line, read_cases, write_cases
from callmend.bench.replay.source import Advance, TraceSource
from callmend.bench.report import counted
from callmend.cli.bench.progress import progress
from callmend.cli.bench.report import command_line, say
from callmend.cli.bench.traces import (
    LARGEST_MB,
    ConfigOption,
    JobsOption,
    LargestOption,
    MapOption,
    ModelsOption,
    Paths,
    SinceOption,
    ToolsOption,
    selection_of,
    settings_words,
    show_problems,
    traces_at,
)
from callmend.cli.loading import load_settings
from callmend.cli.rules import RuleFilesOption, RulesOption
from callmend.files import UserError, read_tools
from callmend.outputs import CASES, check_output

Several = list[str] | None


def command(
    paths: Paths,
    ids: Annotated[Several, typer.Option("--id", help="A turn's id, as in the log, or a case's or a task's.")] = None,
    outcome: Annotated[Several, typer.Option(help="An outcome of the log, or a bucket or flag of replay.")] = None,
    model: ModelsOption = None,
    since: SinceOption = None,
    row: Annotated[Several, typer.Option(help="A row of the log, such as one-call, or a line's number.")] = None,
    redact: Annotated[bool, typer.Option("--redact", help="Replace all content, not only secrets.")] = False,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Add the cases to this file.")] = None,
    tools: ToolsOption = None,
    mapped: MapOption = None,
    rules: RulesOption = None,
    rule_files: RuleFilesOption = None,
    config: ConfigOption = None,
    jobs: JobsOption = None,
    largest_record: LargestOption = LARGEST_MB,
) -> None:
    """Write turns as labelled cases with their secrets redacted, for a test or a bug report."""
    if unknown := set(outcome or ()) - set(OUTCOMES):
        raise UserError(f"There is no outcome {min(unknown)}. Choose from: {', '.join(OUTCOMES)}.")
    check_output("--out", out, CASES, [*(paths or ()), tools, config])
    earlier = read_cases(out) if out and out.is_file() else []
    settings = load_settings(config, {"rules": rules, "rule_files": rule_files})
    selection = selection_of(model, since)
    extraction = Extraction(ids or (), outcome or (), row or (), redact, settings.secrets)
    with traces_at(paths, False, mapped, largest_record) as traces, progress("Extracting", traces.size) as advance:
        source = TraceSource(traces, read_tools(tools) if tools else None, [settings], jobs, selection)
        found = list(_cases(source, extraction, advance))
    show_problems(source.reading)
    if not found:
        raise UserError(f"None of the {counted(source.origins.total(), 'reply')} fits. The replay command shows them.")

    cases = _added(earlier, found)
    if out:
        write_cases(out, cases)
    else:
        sys.stdout.buffer.writelines(case_line(case).encode() for case in cases)
    added = len(cases) - len(earlier)
    target = f" to {out}" if out else ""
    known = f"; left out {len(found) - added:,} that it has" if added < len(found) else ""
    say(f"Wrote {counted(added, 'case')}{target}{known}.")
    say("A new label is what callmend reads today. Read a case before you share it.")
    if out:
        label = command_line("label", out, *settings_words(config, rules, rule_files))
        say(f"To see the labels, and then correct them:\n  {label}")
    if source.is_estimate:
        say("The trace has no tool schemas, so the cases have assumed ones. Give --tools FILE for the real ones.")


def _cases(source: TraceSource, extraction: Extraction, advance: Advance) -> Iterator[dict[str, Json]]:
    for case, is_faithful in filter(None, source.findings(lambda: extraction, advance)):
        if not is_faithful:
            say(f"{case['id']}: redaction has changed how this reply is read, so the case may not show the fault.")
        yield case


def _added(earlier: list[dict[str, Json]], found: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """Add cases to a file's own, which keep their labels. A different case with the same id gets a number."""
    cases = list(earlier)
    outputs = {str(case.get("id")): case["output"] for case in earlier}
    for case in found:
        name = case["id"]
        number = 1
        while outputs.get(name, case["output"]) != case["output"]:
            number += 1
            name = f"{case['id']}/{number}"
        if name not in outputs:
            outputs[name] = case["output"]
            cases.append(case | {"id": name})
    return cases
