from typing import Annotated

import typer

from callmend.bench.progress import progress
from callmend.bench.replay.listing import Listing
from callmend.bench.replay.run import NOT_SALVAGEABLE, replay
from callmend.bench.replay.summary import describe
from callmend.cli.report import HtmlOption, JsonOption, publish, show_examples
from callmend.cli.traces import ConfigOption, Paths, SampleOption, ToolsOption, check_page, show_problems, traces_at
from callmend.files import read_tools
from callmend.settings import load_settings


def command(
    paths: Paths = None,
    sample: SampleOption = False,
    tools: ToolsOption = None,
    rules: Annotated[str | None, typer.Option(help="The rules to use, such as all,-python-call.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Find the calls that an engine missed in saved traces, and say why. Needs no model."""
    check_page(html, [*(paths or ()), tools, config])
    settings, given = load_settings(config, {"rules": rules}), read_tools(tools) if tools else None
    with traces_at(paths, sample) as traces, progress("Replaying", traces.size) as advance:
        summary = replay(traces, settings, given, advance, Listing() if html else None)
    show_problems(summary.source.reading)
    report = describe(summary)
    publish(report, {"answer": report.answer} | summary.figures() if as_json else None, html)
    if not as_json:
        show_examples("Not salvageable", [e for e in report.examples if NOT_SALVAGEABLE in e.flags])
