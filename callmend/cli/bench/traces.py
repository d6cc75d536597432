"""The options that `replay`, `ab` and `extract` share, and the traces that they name."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.replay.tally import Score
from callmend.bench.report import counted
from callmend.bench.samples import SAMPLES
from callmend.bench.traces import LARGEST_RECORD, Reading, Traces
from callmend.bench.traces.formats.rows import FIELDS
from callmend.bench.traces.selection import Selection, moment_of
from callmend.cli.console import errors, visible
from callmend.files import STANDARD_INPUT, UserError
from callmend.settings import as_list

Paths = Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Trace files, folders, or - for stdin.")]
SampleOption = Annotated[bool, typer.Option("--sample", help="Use the labelled cases that ship with callmend.")]
ToolsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Tools for traces that lack them: a list, a captured request or an MCP result."),
]
ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A settings file, as for serve.")]
MapOption = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=KEY", help="Where rows of your own have a field, as in answer=reply.text."),
]
ModelsOption = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model's replies. It may be a glob.")
]
SinceOption = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only replies since a date, a time, or an age such as 2d.")
]
LargestOption = Annotated[int, typer.Option(metavar="MB", min=1, help="The size from which a record is skipped.")]
JobsOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=256, help="Processes. A large input gets one for each core.")
]
WrongOption = Annotated[bool, typer.Option("--fail-on-wrong", help="Exit with 1 if a labelled case does not pass.")]
LARGEST_MB = LARGEST_RECORD // 2**20
_PROBLEMS_SHOWN = 20


@contextmanager
def traces_at(paths: list[Path] | None, sample: bool, mapped: list[str] | None, largest_mb: int) -> Iterator[Traces]:
    """Open the traces. A pipe is copied to a temporary file, since assuming tools takes a second pass."""
    if not paths and not sample:
        raise UserError("Name the traces to read, or try --sample.")
    names = {path: name for name, path in SAMPLES.items() if sample}
    files = list(names)
    keys = dict(map(_field_and_key, mapped or ()))
    with tempfile.TemporaryDirectory() as folder:
        for path in paths or ():
            if path == STANDARD_INPUT or path.is_fifo():
                files.append(Path(folder, str(len(files))))
                names[files[-1]] = "stdin" if path == STANDARD_INPUT else str(path)
                with (
                    files[-1].open("wb") as copy,
                    sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as pipe,
                ):
                    shutil.copyfileobj(pipe, copy)
            else:
                files.append(path)
        yield Traces(files, names, keys, largest_mb * 2**20)


def _field_and_key(pair: str) -> tuple[str, str]:
    field, _, key = (part.strip() for part in pair.partition("="))
    if field not in FIELDS or not key:
        raise UserError(f"--map takes FIELD=KEY, not {pair}. The fields are: {', '.join(FIELDS)}.")
    return field, key


def selection_of(models: list[str] | None, since: str | None) -> Selection:
    return Selection(models or (), None if since is None else moment_of(since))


def settings_words(config: Path | None, rules: str | None, rule_files: str | None) -> list[str | Path]:
    """Repeat the options that choose the settings, for a command that is suggested and may run in another folder."""
    words: list[str | Path] = []
    if config:
        words += ["--config", config]
    if rules:
        words.append(f"--rules={rules}")
    if rule_files:
        words += ["--rule-files", ",".join(str(Path(file).expanduser().absolute()) for file in as_list(rule_files))]
    return words


def show_problems(reading: Reading) -> None:
    for where, cause in reading.problems[:_PROBLEMS_SHOWN]:
        errors.print(visible(f"{where}: skipped: {cause}").replace("\n", "\\n"), style="yellow", soft_wrap=True)
    if reading.skipped > _PROBLEMS_SHOWN:
        errors.print(f"and {reading.skipped - _PROBLEMS_SHOWN:,} more", style="yellow")


def wrong_cases(score: Score, reading: Reading) -> str:
    """Say why --fail-on-wrong fails, or nothing. It cannot pass on cases that were never read."""
    if not score.cases:
        raise UserError("--fail-on-wrong needs labelled cases, and there are none. The extract command makes some.")
    if wrong := score.faults.total():
        return f"{wrong:,} of {counted(score.cases, 'labelled case')} did not pass."
    return f"{counted(reading.skipped, 'line')} could not be read." if reading.skipped else ""


def fail_with(*reasons: str) -> None:
    for reason in filter(None, reasons):
        errors.print(f"Failed: {reason}", style="red", soft_wrap=True)
    if any(reasons):
        raise typer.Exit(1)
