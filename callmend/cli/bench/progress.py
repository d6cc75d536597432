"""A progress bar on standard error, drawn only on a terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_FRAME = 0.1


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by some part of `total`. The bar is erased at the end."""
    console = Console(stderr=True, markup=False)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    # No thread redraws it, since workers may be forked while it is shown.
    with Progress(
        *columns,
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        drawn = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal drawn
            bar.advance(task, amount)
            if time.monotonic() - drawn > _FRAME:
                bar.refresh()
                drawn = time.monotonic()

        yield advance
