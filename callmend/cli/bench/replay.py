from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.replay.diagnosis import AGAINST_LABEL, LOST, NOT_SALVAGEABLE
from callmend.bench.replay.run import Summary
from callmend.bench.replay.source import Source
from callmend.bench.replay.summary import describe
from callmend.bench.report import counted
from callmend.cli.bench.progress import progress
from callmend.cli.bench.report import HtmlOption, JsonOption, command_line, publish, say, show_examples
from callmend.cli.bench.traces import (
    LARGEST_MB,
    ConfigOption,
    JobsOption,
    LargestOption,
    MapOption,
    Paths,
    SampleOption,
    ToolsOption,
    WrongOption,
    fail_with,
    show_problems,
    traces_at,
    wrong_cases,
)
from callmend.cli.loading import load_settings
from callmend.cli.rules import RuleFilesOption, RulesOption
from callmend.files import STANDARD_INPUT, UserError, read_tools, write_text
from callmend.outputs import DRAFTS, REPORT, check_output, with_checksum

_SHOWN = {NOT_SALVAGEABLE: "Still lost", AGAINST_LABEL: "Against their labels", LOST: "Lost since the recording"}


def command(
    paths: Paths = None,
    sample: SampleOption = False,
    tools: ToolsOption = None,
    mapped: MapOption = None,
    rules: RulesOption = None,
    rule_files: RuleFilesOption = None,
    config: ConfigOption = None,
    drafts: Annotated[Path | None, typer.Option(metavar="FILE", help="Save draft rules for unknown syntaxes.")] = None,
    fail_on_wrong: WrongOption = False,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if a recorded turn now gives fewer calls.")
    ] = False,
    jobs: JobsOption = None,
    largest_record: LargestOption = LARGEST_MB,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Find the calls that an engine missed in saved traces, and say why. Needs no model."""
    settings = load_settings(config, {"rules": rules, "rule_files": rule_files})
    inputs = [*(paths or ()), tools, config, *settings.rule_files]
    check_output("--html", html, REPORT, inputs)
    check_output("--drafts", drafts, DRAFTS, [*inputs, html])
    given = read_tools(tools) if tools else None
    with traces_at(paths, sample, mapped, largest_record) as traces, progress("Replaying", traces.size) as advance:
        summary = Summary(Source(traces, given, [settings], jobs), bool(html), advance)
    show_problems(summary.source.reading)
    report, drafted = describe(summary), [draft.rule for draft in summary.syntaxes.drafts if draft.rule]
    if drafts:
        _save_drafts(drafted, drafts)
    if drafted:
        options = {"--tools": tools, "--config": config, "--rule-files": rule_files}
        words = [word for option, value in options.items() if value for word in (option, value)]
        words += ["--sample"] * sample + [f"--map={pair}" for pair in mapped or ()]
        report = replace(report, notes=[*report.notes, *_next_step(paths or [], words, drafts)])
    publish(report, {"answer": report.answer} | summary.figures() if as_json else None, html, summary.examples.blocks())
    for flag, title in () if as_json else _SHOWN.items():
        show_examples(title, [example for example in summary.examples.kept if flag in example["flags"]])
    fail_with(
        wrong_cases(summary.score, summary.source.reading) if fail_on_wrong else "",
        _lost_turns(summary) if fail_on_regression else "",
    )


def _save_drafts(rules: list[str], path: Path) -> None:
    if rules:
        write_text(path, with_checksum("\n".join(rules)))
    say(f"Wrote {counted(len(rules), 'rule')} to {path}" if rules else f"There is no draft rule to write to {path}")


def _next_step(paths: list[Path], options: list[str | Path], drafts: Path | None) -> list[str]:
    """How to save the draft rules, or to try those just saved, on the same traces."""
    if any(path == STANDARD_INPUT or path.is_fifo() for path in paths):
        return ["To try the draft rules below, save the traces in a file and replay that, as a pipe is read only once."]
    if drafts:
        return ["To see what the draft rules would gain:", command_line("ab", *paths, *options, "--b", drafts)]
    unused = next(path for n in count(1) if not (path := Path(f"drafts-{n}.toml")).exists())
    return [
        "To save the draft rules for unknown syntaxes:",
        command_line("replay", *paths, *options, "--drafts", unused),
    ]


def _lost_turns(summary: Summary) -> str:
    if not summary.counts("other")["recorded"]:
        raise UserError("--fail-on-regression needs a recording. For other traces, give it to the ab command.")
    lost = summary.total.by("flags")[LOST]
    return f"{counted(lost, 'recorded reply')} would now give fewer calls." if lost else ""
