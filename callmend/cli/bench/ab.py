import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.ab import CHANGES, WRONG, Comparison, describe_ablation
from callmend.bench.replay.source import Source
from callmend.bench.replay.summary import what_was_read
from callmend.bench.report import Report, counted
from callmend.cli.bench.progress import progress
from callmend.cli.bench.report import HtmlOption, JsonOption, publish, show_examples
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
from callmend.cli.rules import RuleFilesOption
from callmend.files import UserError, read_text, read_tools
from callmend.outputs import REPORT, check_output
from callmend.settings import Settings

Side = Annotated[
    str | None, typer.Option(metavar="RULES", help="Rules, such as all,-python-call; a rule file; or a settings file.")
]
_RULE_TABLE = re.compile(r"^\s*\[\[\s*rule\s*\]\]", re.MULTILINE)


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
    tools: ToolsOption = None,
    mapped: MapOption = None,
    rule_files: RuleFilesOption = None,
    config: ConfigOption = None,
    jobs: JobsOption = None,
    largest_record: LargestOption = LARGEST_MB,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Compare two sets of rules or settings on the same traces. A side that is not given uses the usual settings."""
    is_compared = b is not None or fail_on_regression or fail_on_wrong or not ablate
    if is_compared and a is None and b is None and not rule_files and (fail_on_regression or not fail_on_wrong):
        raise UserError("Give the two sides with --a and --b, such as --a all --b marked, or use --ablate alone.")
    sides, names = [_settings(side, config, rule_files) for side in (a, b)], (a or "default", b or "default")
    if is_compared and a is None and b is None and rule_files:  # the files are all that there is to compare
        sides[0], names = _settings(None, config, None), ("default", rule_files)
    files = [*(Path(side) for side in (a, b) if side), *(path for side in sides for path in side.rule_files)]
    check_output("--html", html, REPORT, [*(paths or ()), tools, config, *files])
    with traces_at(paths, sample, mapped, largest_record) as traces, progress("Comparing", traces.size) as advance:
        source = Source(traces, read_tools(tools) if tools else None, sides if is_compared else sides[:1], jobs)
        comparison = Comparison(source, names, ablate, bool(html), advance)
    show_problems(source.reading)

    ablation = comparison.ablation(sides[is_compared].policy("").rules.names)
    answer, table = describe_ablation(ablation)
    report = comparison.report() if is_compared else Report("callmend ab", answer, opening=what_was_read(source))
    figures = {"answer": report.answer} | source.figures() | (comparison.figures() if is_compared else {})
    if ablate:
        report = replace(report, tables=[*report.tables, table])
        figures["ablation"] = ablation
    publish(report, figures if as_json else None, html, comparison.examples.blocks())
    for change in () if as_json else (*CHANGES, WRONG):
        examples = [example for example in comparison.examples.kept if example["bucket"] == change]
        show_examples(change.capitalize(), sorted(examples, key=lambda example: example["outcome"] != "worse"))
    worse = comparison.counts["", "worse"] * fail_on_regression
    fail_with(
        f"B is worse than A on {counted(worse, 'reply')}." if worse else "",
        wrong_cases([*comparison.scores.values()][1], source.reading) if fail_on_wrong else "",
    )


def _settings(side: str | None, config: Path | None, rule_files: str | None) -> Settings:
    if side is None or not (side.lower().endswith(".toml") or "/" in side):
        return load_settings(config, {"rules": side, "rule_files": rule_files})
    if not _RULE_TABLE.search(read_text(Path(side))):
        return load_settings(Path(side), {"rule_files": rule_files})
    usual = load_settings(config, {"rule_files": rule_files}).rule_files
    return load_settings(config, {"rule_files": list(dict.fromkeys([*usual, Path(side)]))})
