"""`callmend replay`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.drafts.rules import Draft
from callmend.bench.replay.kinds import AGAINST_LABEL, LOST, NOT_SALVAGEABLE
from callmend.bench.replay.run import Summary
from callmend.bench.replay.source import TraceSource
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
    ModelsOption,
    Paths,
    SampleOption,
    SinceOption,
    ToolsOption,
    WrongOption,
    fail_with,
    selection_of,
    settings_words,
    show_problems,
    traces_at,
    wrong_cases,
)
from callmend.cli.loading import load_settings
from callmend.cli.rules import RuleFilesOption, RulesOption
from callmend.files import STANDARD_INPUT, UserError, read_text, read_tools, write_text
from callmend.outputs import DRAFTS, REPORT, check_output, with_checksum, without_checksum

_SHOWN = {NOT_SALVAGEABLE: "Still lost", AGAINST_LABEL: "Against their labels", LOST: "Lost since the recording"}


def command(
    paths: Paths = None,
    sample: SampleOption = False,
    model: ModelsOption = None,
    since: SinceOption = None,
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
    selection = selection_of(model, since)
    inputs = [*(paths or ()), tools, config, *settings.rule_files]
    check_output("--html", html, REPORT, inputs)
    check_output("--drafts", drafts, DRAFTS, [*inputs, html])
    given_tools = read_tools(tools) if tools else None
    with traces_at(paths, sample, mapped, largest_record) as traces, progress("Replaying", traces.size) as advance:
        summary = Summary(TraceSource(traces, given_tools, [settings], jobs, selection), bool(html), advance)
    show_problems(summary.source.reading)
    if drafts:
        _save_drafts(summary.drafts, drafts)

    report = describe(summary)
    notes = list(report.notes)
    own_settings = settings_words(config, rules, rule_files)
    if own_settings and summary.total.count("salvageable"):
        notes += ["To run the proxy with the settings that gave these figures:", command_line("serve", *own_settings)]
    if any(draft.rule for draft in summary.drafts):
        own_reading = _reading_words(sample, model, since, tools, mapped, largest_record)
        notes += _next_step(paths or [], [*own_reading, *own_settings], drafts)
    figures = {"answer": report.answer} | summary.figures() if as_json else None
    publish(replace(report, notes=notes), figures, html, summary.examples.blocks())
    if not as_json:
        _show_examples(summary)
    fail_with(
        wrong_cases(summary.score, summary.source.reading) if fail_on_wrong else "",
        _lost_turns(summary) if fail_on_regression else "",
    )


def _save_drafts(drafts: Sequence[Draft], path: Path) -> None:
    """Add the drafts to those that the file holds, so that none of an earlier run is lost."""
    if not any(draft.rule for draft in drafts):
        say(f"There is no draft rule to write to {path}")
        return
    earlier = without_checksum(read_text(path)) if path.is_file() else ""
    added = [draft.rule.strip() for draft in drafts if draft.rule and f'name = "{draft.name}"' not in earlier]
    write_text(path, with_checksum("\n\n".join([earlier, *added])))
    kept = ", beside the drafts that it had" if earlier else ""
    say(f"Wrote {counted(len(added), 'rule')} to {path}{kept}")


def _reading_words(
    sample: bool,
    models: list[str] | None,
    since: str | None,
    tools: Path | None,
    mapped: list[str] | None,
    largest: int,
) -> list[str | Path]:
    """Repeat the options that say how the traces are read, for a command that is suggested."""
    words: list[str | Path] = [f"--model={model}" for model in models or ()]
    words += [f"--map={pair}" for pair in mapped or ()]
    if sample:
        words.append("--sample")
    if since:
        words += ["--since", since]
    if tools:
        words += ["--tools", tools]
    if largest != LARGEST_MB:
        words += ["--largest-record", str(largest)]
    return words


def _next_step(paths: list[Path], options: list[str | Path], drafts: Path | None) -> list[str]:
    """Say how to save the draft rules, or how to try those just saved, on the same traces."""
    if any(path == STANDARD_INPUT or path.is_fifo() for path in paths):
        return ["To try the draft rules below, save the traces in a file and replay that, as a pipe is read only once."]
    if drafts:
        return ["To see what the draft rules would gain:", command_line("ab", *paths, *options, "--b", drafts)]
    numbered = (Path(f"drafts-{number}.toml") for number in count(1))
    unused = next(path for path in numbered if not path.exists())
    return [
        "To save the draft rules for unknown syntaxes:",
        command_line("replay", *paths, *options, "--drafts", unused),
    ]


def _show_examples(summary: Summary) -> None:
    """Show a few replies of each kind of trouble. One in an unknown syntax names its draft rule."""
    names = {draft.shape: draft.name for draft in summary.drafts}
    for example in summary.examples.kept:
        if example["shape"]:
            name = names.get(example["shape"])
            example["advice"] = f"Try the rule {name}." if name else "No draft rule reads it, so write one by hand."
    for flag, title in _SHOWN.items():
        show_examples(title, [example for example in summary.examples.kept if flag in example["flags"]])


def _lost_turns(summary: Summary) -> str:
    if not summary.counts("other")["recorded"]:
        raise UserError("--fail-on-regression needs a recording. For other traces, give it to the ab command.")
    lost = summary.total.by("flags")[LOST]
    return f"{counted(lost, 'recorded reply')} would now give fewer calls." if lost else ""
