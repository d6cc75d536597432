"""`callmend eval`."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from callmend.adapters.engine_apis import Failure
from callmend.bench.eval.arms import Arm
from callmend.bench.eval.folder import Folder
from callmend.bench.eval.report import describe_run
from callmend.bench.eval.run import Plan, remaining, run
from callmend.bench.eval.scores import grouped, model_figures
from callmend.bench.eval.suites import BUILT_IN, load_suites
from callmend.bench.progress import progress
from callmend.bench.replay.listing import Listing
from callmend.bench.replay.run import replay
from callmend.bench.replay.summary import describe
from callmend.bench.report import counted
from callmend.bench.traces import Traces
from callmend.cli.console import errors, visible
from callmend.cli.report import HtmlOption, JsonOption, publish
from callmend.files import UserError
from callmend.settings import load_settings

_ARM_HELP = f"One of {', '.join(Arm)}. Repeat it for more."
_SUITE_HELP = f"One of {', '.join(BUILT_IN)}, or a TOML file of your own. Repeat it for more."


def command(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Models, as the engine names them.")],
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="The engine's address.", show_default="Ollama's")
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings for the proxy.")] = None,
    arm: Annotated[list[Arm] | None, typer.Option(metavar="NAME", help=_ARM_HELP, show_default="all")] = None,
    suite: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_SUITE_HELP, show_default="all")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Run only so many items of each suite.")] = None,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="How often each item is tried.")] = 3,
    temperature: Annotated[float, typer.Option(min=0, max=2, metavar="T", help="The sampling temperature.")] = 0,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="The first trial's seed. Each further trial adds 1.")
    ] = 42,
    max_tokens: Annotated[int, typer.Option(min=1, metavar="N", help="The longest reply, thinking included.")] = 2048,
    run_code: Annotated[bool, typer.Option("--run-code", help="Run model-written code, with no sandbox.")] = False,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The folder for results. A run found there goes on.")
    ] = Path("callmend-eval"),
    as_json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Measure what the proxy gains on a live model, with a small agent and mock tools."""
    chosen = {name: items[:limit] for name, items in load_suites(suite or BUILT_IN).items()}
    items = {name: [item for item in own if run_code or not item.hidden_test] for name, own in chosen.items()}
    skipped = [f"{name}/{item.id}" for name, own in chosen.items() for item in own if item not in items[name]]
    if not any(items.values()):
        raise UserError("Every chosen item runs code that the model writes. Allow that with --run-code.")
    settings = load_settings(config, {"upstream": upstream})
    sampling = {"temperature": temperature, "seed": seed, "max_tokens": max_tokens}
    plan = Plan(settings, models, [each for each in Arm if each in (arm or Arm)], items, trials, sampling)
    folder = Folder(out)
    _finish(plan, folder)
    _publish(plan, folder, skipped, as_json, html)


def _finish(plan: Plan, folder: Folder) -> None:
    left, total = remaining(plan, folder), len(plan.episodes())
    if len(left) < total:
        _say(f"{folder.path} already holds {total - len(left):,} of {counted(total, 'episode')}.")
    try:
        if left:
            with progress(f"Running {counted(len(left), 'episode')}", len(left)) as advance:
                asyncio.run(run(plan, left, folder, advance))
    except Failure as failure:
        status = f"The engine answered with HTTP {failure.status}: " * (failure.status < 500)
        raise UserError(f"{status}{failure.message}\n{_how_to_go_on(plan, folder)}".strip()) from None
    except KeyboardInterrupt:
        _say(f"Stopped. {_how_to_go_on(plan, folder)}")
        raise typer.Exit(130) from None


def _how_to_go_on(plan: Plan, folder: Folder) -> str:
    total = len(plan.episodes())
    done = total - len(remaining(plan, folder))
    return f"{folder.path} holds {done:,} of {total:,} episodes. Run the same command to go on." if done else ""


def _publish(plan: Plan, folder: Folder, skipped: list[str], as_json: bool, html: Path | None) -> None:
    results = [folder.results[place] for place in plan.episodes()]
    models = {model: model_figures(own) for model, own in grouped(results, "model").items()}
    notes = [f"Skipped, as they run model-written code (see --run-code): {', '.join(skipped)}."] * bool(skipped)
    report = describe_run(models, [*notes, f"To see why replies failed: callmend replay {folder.turns}"])
    if html:
        traces = Traces([folder.recording(result.place) for result in results])
        replies = describe(replay(traces, plan.settings, listing=Listing()))
        report = replace(report, bars=replies.bars, listing=replies.listing)
    figures = {"models": models, "skipped": skipped, "episodes": [vars(result) for result in results]}
    publish(report, figures if as_json else None, html)


def _say(text: str) -> None:
    errors.print(visible(text), soft_wrap=True)
