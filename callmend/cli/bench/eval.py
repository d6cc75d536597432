"""`callmend eval`."""

import asyncio
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from callmend.adapters.wire import Failure
from callmend.bench.eval.agent import Task
from callmend.bench.eval.arms import MODES, Arm
from callmend.bench.eval.episodes import episode_block
from callmend.bench.eval.folder import EpisodeKey, RunFolder
from callmend.bench.eval.report import describe_run
from callmend.bench.eval.run import RunPlan, remaining, run, sample, seconds_for, timing_sample
from callmend.bench.eval.saving import save_mode
from callmend.bench.eval.scores import Figures, grouped, model_figures, ranking
from callmend.bench.eval.tasks.recorded import load_turns
from callmend.bench.eval.tasks.suites import BUILT_IN, load_suites
from callmend.bench.report import counted
from callmend.bench.traces import Reading
from callmend.cli.bench.progress import progress
from callmend.cli.bench.report import HtmlOption, JsonOption, command_line, publish, say
from callmend.cli.bench.traces import show_problems
from callmend.cli.engines import engines_of, explained
from callmend.cli.loading import load_settings, settings_file, users_file
from callmend.files import UserError
from callmend.outputs import REPORT, check_output
from callmend.settings import Settings

_ARM_HELP = f"One of {', '.join(Arm)}. Repeat it for more."
_SUITE_HELP = f"One of {', '.join(BUILT_IN)}, or a TOML file of your own. Repeat it for more."
_FILE_OPTIONS = ("--config", "--suite", "--cases", "--out", "--html")
_QUICK_SUITES = ("everyday",)
_QUICK_ARMS = (Arm.DIRECT, Arm.PROMPT, Arm.GUIDED, Arm.AUTO)


def command(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Models, as the engine names them.")],
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="The engine's address.", show_default="Ollama's")
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings for the proxy.")] = None,
    save: Annotated[bool, typer.Option("--save", help="Write each model's best mode to the settings file.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Run every suite and arm. It takes hours on a CPU.")] = False,
    arm: Annotated[
        list[Arm] | None,
        typer.Option(
            metavar="NAME", help=_ARM_HELP, show_default=f"{', '.join(_QUICK_ARMS)}; all with --full or --suite"
        ),
    ] = None,
    suite: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_SUITE_HELP, show_default="everyday")] = None,
    cases: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A recording or labelled cases, to test on your own work.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Sample so many items of each suite.")] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="How often each item is tried.", show_default="1; 3 with --full or --suite"
        ),
    ] = None,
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
    """Rank live models, measure what the proxy gains on each, and find its best mode."""
    is_thorough = full or suite
    usual_arms = list(Arm) if is_thorough else _QUICK_ARMS
    usual_trials = 3 if is_thorough else 1
    arms = [each for each in Arm if each in (arm or usual_arms)]
    if save and sum(each in MODES for each in arms) < 2:
        raise UserError(f"--save needs modes to compare. Give --arm two or more of: {', '.join(MODES)}.")
    check_output("--html", html, REPORT, [*(cases or ()), config])
    items, skipped = _items(suite or _usual_suites(full, cases), cases, run_code)
    file = settings_file(config)
    creates_file = save and file and not file.exists()
    settings = load_settings(Path(os.devnull) if creates_file else config, {"upstream": upstream})
    sampling = {"temperature": temperature, "seed": seed, "max_tokens": max_tokens}
    sampled = {name: sample(own, limit) for name, own in items.items()}
    plan = RunPlan(asyncio.run(engines_of(settings, models)), arms, sampled, trials or usual_trials, sampling)
    folder = RunFolder(out)
    _finish(plan, folder, settings)
    figures = _publish(plan, folder, config, skipped, as_json, html)
    best = {model: own["best"] and own["best"]["mode"] for model, own in figures.items()}
    if save:
        _save(best, file or users_file())
    elif not as_json and any(mode and mode != settings.for_model(model).tools for model, mode in best.items()):
        say(f"To keep the best mode in {file or users_file()}:\n  {command_line(*_same_command(out), '--save')}")


def _usual_suites(full: bool, cases: list[Path] | None) -> Sequence[str]:
    if full:
        return BUILT_IN
    return () if cases else _QUICK_SUITES


def _items(suites: Sequence[str], cases: list[Path] | None, run_code: bool) -> tuple[dict[str, list[Task]], list[str]]:
    """Load the items by suite, and name those that are skipped."""
    loaded = load_suites(suites)
    skipped = [f"{name}/{item.id}" for name, own in loaded.items() for item in own if item.hidden_test and not run_code]
    items: dict[str, list[Task]] = {
        name: [item for item in own if run_code or not item.hidden_test] for name, own in loaded.items()
    }
    if cases:
        reading = Reading()
        turns = load_turns(cases, reading)
        items.setdefault("cases", []).extend(turns)
        show_problems(reading)
        say(f"{len(turns):,} of {counted(reading.formats.total(), 'reply')} offered tools and show a right next step.")
    if not any(items.values()):
        raise UserError("Every chosen item runs code that the model writes. Allow that with --run-code.")
    return items, skipped


def _save(modes: dict[str, str | None], file: Path) -> None:
    for model, mode in modes.items():
        if not mode:
            say(f"Nothing was saved for {model}, as no mode passed an item. The doctor command may tell why.")
            continue
        if file == users_file():
            with suppress(OSError):  # writing the file then names the fault
                file.parent.mkdir(parents=True, exist_ok=True)
        save_mode(file, model, mode)
        say(f'Saved tools = "{mode}" for {model} in {file}.')
    if any(modes.values()) and file != users_file():
        say(f"To use it:\n  {command_line('serve', '--config', file)}")


def _finish(plan: RunPlan, folder: RunFolder, settings: Settings) -> None:
    """Run the episodes that the folder lacks. A few go first, to tell the user how long the rest will take."""
    left = remaining(plan, folder)
    total = len(plan.episodes())
    if len(left) < total:
        say(f"{folder.path} already holds {total - len(left):,} of {counted(total, 'episode')}.")
    try:
        timed = timing_sample(left)
        _run("Timing", plan, timed, folder)
        if rest := remaining(plan, folder):
            seconds = seconds_for(rest, [folder.results[key] for key in timed])
            say(f"{counted(len(rest), 'more episode')} will take {_roughly(seconds)}. Ctrl-C keeps what is finished.")
        _run("Running", plan, rest, folder)
    except Failure as failure:
        status = f"The engine answered with HTTP {failure.status}: " if failure.status < 500 else ""
        raise explained(f"{status}{failure.message}\n{_how_to_go_on(plan, folder)}".strip(), settings) from None
    except KeyboardInterrupt:
        say(f"Stopped. {_how_to_go_on(plan, folder)}")
        raise typer.Exit(130) from None


def _run(verb: str, plan: RunPlan, episodes: dict[EpisodeKey, Task], folder: RunFolder) -> None:
    if episodes:
        with progress(f"{verb} {counted(len(episodes), 'episode')}", len(episodes)) as advance:
            asyncio.run(run(plan, episodes, folder, advance))


def _roughly(seconds: float) -> str:
    if seconds < 45:
        return "less than a minute"
    if seconds < 90 * 60:
        return f"about {counted(round(seconds / 60), 'minute')}"
    return f"about {round(seconds / 3600)} hours"


def _how_to_go_on(plan: RunPlan, folder: RunFolder) -> str:
    total = len(plan.episodes())
    done = total - len(remaining(plan, folder))
    return f"{folder.path} holds {done:,} of {total:,} episodes. Run the same command to go on." if done else ""


def _publish(
    plan: RunPlan, folder: RunFolder, config: Path | None, skipped: list[str], as_json: bool, html: Path | None
) -> dict[str, Figures]:
    episodes = plan.episodes()
    results = [folder.results[key] for key in episodes]
    models = {model: model_figures(own) for model, own in grouped(results, "model").items()}
    notes = []
    if skipped:
        notes.append(f"Skipped, as they run model-written code (see --run-code): {', '.join(skipped)}.")
    config_option: tuple[str | Path, ...] = ("--config", config) if config and config.exists() else ()
    notes += ["To see which calls were lost, and why:", command_line("replay", folder.turns, *config_option)]
    figures = {
        "models": models,
        "ranking": ranking(results),
        "skipped": skipped,
        "episodes": [vars(result) for result in results],
    }
    blocks = [episode_block(episodes, folder)] if html else []
    publish(describe_run(results, notes), figures if as_json else None, html, blocks)
    return models


def _same_command(out: Path) -> list[str | Path]:
    """Return the words of this command with its files as paths, so that it can be repeated from any folder."""
    words: list[str | Path] = []
    for word in sys.argv[1:]:
        option, _, value = word.partition("=")
        words += [option, value] if option in _FILE_OPTIONS and value else [word]
    for position, (before, argument) in enumerate(pairwise(list(words)), 1):
        is_built_in = before == "--suite" and argument in BUILT_IN
        if before in _FILE_OPTIONS and not is_built_in:
            words[position] = Path(argument)
    return words if "--out" in words else [*words, "--out", out]
