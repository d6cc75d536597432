from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.progress import progress
from callmend.bench.replay.compare import CHANGES, Ablation, Comparison
from callmend.bench.replay.run import Source
from callmend.bench.replay.summary import source_notes
from callmend.bench.report import Report
from callmend.cli.report import HtmlOption, JsonOption, publish, show_examples
from callmend.cli.traces import ConfigOption, Paths, SampleOption, ToolsOption, check_page, show_problems, traces_at
from callmend.files import UserError, read_tools
from callmend.settings import Settings, load_settings

Side = Annotated[str | None, typer.Option(metavar="RULES", help="Rules, such as all,-python-call, or a .toml file.")]


def command(
    paths: Paths = None,
    a: Side = None,
    b: Side = None,
    ablate: Annotated[bool, typer.Option("--ablate", help="Show what each rule contributes.")] = False,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if B is worse than A on any reply.")
    ] = False,
    sample: SampleOption = False,
    tools: ToolsOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Compare two sets of rules or settings on the same traces. A side that is not given uses the usual settings."""
    if a is None and b is None and (fail_on_regression or not ablate):
        raise UserError("Give the two sides with --a and --b, such as --a all --b marked, or use --ablate alone.")
    check_page(html, [*(paths or ()), tools, config])
    is_compared = b is not None or (a is not None and (fail_on_regression or not ablate))
    sides = [_settings(side, config) for side in ((a, b) if is_compared else (a,))]
    with traces_at(paths, sample) as traces, progress("Comparing", traces.size) as advance:
        source = Source(traces, read_tools(tools) if tools else None, sides)
        comparison, ablation = Comparison(source, (a or "default", b or "default")), Ablation()
        for reply, policies in source.replies(advance):
            if is_compared:
                comparison.add(reply, *policies)
            if ablate:
                ablation.add(reply, policies[-1])
    show_problems(source.reading)

    report = comparison.report() if is_compared else Report("callmend ab", ablation.answer(), [*source_notes(source)])
    figures = {"answer": report.answer} | source.figures() | (comparison.figures() if is_compared else {})
    if ablate:
        report = replace(report, tables=[*report.tables, ablation.table()])
        figures["ablation"] = ablation.figures()
    publish(report, figures if as_json else None, html)
    for change in () if as_json else CHANGES:
        examples = [example for example in report.examples if example.bucket == change]
        show_examples(change.capitalize(), sorted(examples, key=lambda example: "worse" not in example.flags))
    if fail_on_regression and comparison.counts["worse"]:
        raise typer.Exit(1)


def _settings(side: str | None, config: Path | None) -> Settings:
    if side is not None and (side.lower().endswith(".toml") or "/" in side):
        return load_settings(Path(side), {})
    return load_settings(config, {"rules": side})
