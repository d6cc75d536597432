"""The options that `replay` and `ab` share, and the traces that they name."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from callmend.bench.samples import SAMPLES
from callmend.bench.traces import Reading, Traces
from callmend.cli.console import errors, visible
from callmend.files import STANDARD_INPUT, UserError

Paths = Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Trace files, folders, or - for stdin.")]
SampleOption = Annotated[bool, typer.Option("--sample", help="Use the labelled cases that ship with callmend.")]
ToolsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Tools for traces that lack them: a list, a captured request or an MCP result."),
]
ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A settings file, as for serve.")]
_PROBLEMS_SHOWN = 20


@contextmanager
def traces_at(paths: list[Path] | None, sample: bool) -> Iterator[Traces]:
    """A pipe is copied to a temporary file, since assuming tools takes a second pass."""
    if not paths and not sample:
        raise UserError("Name the traces to read, or try --sample.")
    names = {path: name for name, path in SAMPLES.items() if sample}
    files = list(names)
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
        yield Traces(files, names)


def check_page(page: Path | None, paths: list[Path | None]) -> None:
    """Before the work is done, not after."""
    if page and page.exists() and any(path and path.exists() and page.samefile(path) for path in paths):
        raise UserError(f"--html would overwrite the input {page}. Name another file.")
    if page and not page.parent.is_dir():
        raise UserError(f"Cannot write {page}: there is no folder {page.parent}.")


def show_problems(reading: Reading) -> None:
    for where, cause in reading.problems[:_PROBLEMS_SHOWN]:
        errors.print(visible(f"{where}: skipped: {cause}"), style="yellow", soft_wrap=True)
    if reading.skipped > _PROBLEMS_SHOWN:
        errors.print(f"and {reading.skipped - _PROBLEMS_SHOWN:,} more", style="yellow")
