"""`callmend ab`."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.ab import CHANGES, UNCHANGED, Comparison, describe_ablation
from callmend.bench.replay.source import TraceSource
from callmend.bench.replay.summary import what_was_read
from callmend.bench.report import Report, counted
from callmend.cli.bench.progress import progress
from callmend.cli.bench.report import HtmlOption, JsonOption, publish, show_examples
from callmend.cli.bench.sides import UsualSettings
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
    show_problems,
    traces_at,
    wrong_cases,
)
from callmend.cli.rules import RuleFilesOption, RulesOption
from callmend.files import UserError, read_tools
from callmend.outputs import REPORT, check_output

Side = Annotated[
    str | None, typer.Option(metavar="RULES", help="Rules, such as all,-python-call; a rule file; or a settings file.")
]
_TITLES = {change: change.capitalize() for change in CHANGES} | {UNCHANGED: "Wrong on both sides"}


def command(
    paths: Paths = None,
    a: Side = None,
    b: Side = None,
    ablate: Annotated[bool, typer.Option("--ablate", help="Show what each rule contributes.")] = False,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if B is worse than A on any reply.")
    ] = False,
    fail_on_wrong: WrongOption = False,
    sample: SampleOption = False,
    model: ModelsOption = None,
    since: SinceOption = None,
    tools: ToolsOption = None,
    mapped: MapOption = None,
    rules: RulesOption = None,
    rule_files: RuleFilesOption = None,
    config: ConfigOption = None,
    jobs: JobsOption = None,
    largest_record: LargestOption = LARGEST_MB,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Compare two sets of rules or settings on the same traces. A side that is not given uses the usual settings."""
    is_compared = b is not None or fail_on_regression or fail_on_wrong or not ablate
    lacks_sides = is_compared and a is None and b is None
    only_checks_labels = fail_on_wrong and not fail_on_regression
    if lacks_sides and not (rule_files or only_checks_labels):
        raise UserError("Give the two sides with --a and --b, such as --a all --b marked, or use --ablate alone.")
    selection = selection_of(model, since)
    given_tools = read_tools(tools) if tools else None

    with tempfile.TemporaryDirectory() as scratch:
        usual = UsualSettings(config, rules, rule_files, Path(scratch))
        names = (a or "default", b or "default")
        sides = [usual.with_side(a), usual.with_side(b)] if is_compared else [usual.with_side(a)]
        if lacks_sides and rule_files:  # the files are all that there is to compare
            names = ("default", rule_files)
            sides[0] = usual._replace(rule_files=None).with_side(None)
        check_output("--html", html, REPORT, [*(paths or ()), tools, config])
        with traces_at(paths, sample, mapped, largest_record) as traces, progress("Comparing", traces.size) as advance:
            source = TraceSource(traces, given_tools, sides, jobs, selection)
            comparison = Comparison(source, names, ablate, bool(html), advance)
    show_problems(source.reading)
    _publish(comparison, is_compared, ablate, as_json, html)

    worse = comparison.count("worse") if fail_on_regression else 0
    _, score_of_b = comparison.scores.values()
    fail_with(
        f"B is worse than A on {counted(worse, 'reply')}." if worse else "",
        wrong_cases(score_of_b, source.reading) if fail_on_wrong else "",
    )


def _publish(comparison: Comparison, is_compared: bool, ablate: bool, as_json: bool, html: Path | None) -> None:
    source = comparison.source
    ablation = comparison.ablation(source.settings[-1].policy("").rules.names)
    answer, table = describe_ablation(ablation)
    report = comparison.report() if is_compared else Report("callmend ab", answer, opening=what_was_read(source))
    figures = {"answer": report.answer} | source.figures()
    if is_compared:
        figures |= comparison.figures()
    if ablate:
        report = replace(report, tables=[*report.tables, table])
        figures["ablation"] = ablation
    publish(report, figures if as_json else None, html, comparison.examples.blocks())
    if as_json:
        return
    worst_first = sorted(comparison.examples.kept, key=lambda example: "worse" not in example["flags"])
    for change, title in _TITLES.items():
        show_examples(title, [example for example in worst_first if example["bucket"] == change])
