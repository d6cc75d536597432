"""`callmend doctor`."""

import asyncio
import json
import shlex
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from callmend.adapters.wire import Failure
from callmend.bench.doctor.checkup import TRIAL_TOKENS, Checkup, Health, Trial
from callmend.bench.doctor.proof import proof_of, render_command
from callmend.bench.doctor.template import Template
from callmend.bench.doctor.visit import TEMPLATE_STAGE, Doctor, visiting
from callmend.bench.report import short
from callmend.cli.console import console, errors, visible
from callmend.cli.engines import engines_of, explained, surveyed
from callmend.cli.loading import load_settings
from callmend.files import UserError
from callmend.settings import Settings
from callmend.turn.values.template import DefectKind

_LONGEST_QUOTE = 200
_LOG_SECONDS = 15
_STAGE_WORDS = {"direct": "directly", TEMPLATE_STAGE: "with sample tasks for its template"}
_UNKNOWN = "unknown: the engine does not tell"


def command(
    models: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...", help="By default, all of them.")] = None,
    upstream: Annotated[str | None, typer.Option(help="One engine. By default, all in the settings.")] = None,
    upstream_key: Annotated[str | None, typer.Option(help="The key to send to the engine.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The longest reply of a trial.")] = TRIAL_TOKENS,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find out why a model's tool calls fail, and what fixes them."""
    settings = load_settings(config, {"upstream": upstream, "upstream_key": upstream_key})
    given = {"--upstream": upstream and settings.upstream, "--config": config and config.absolute()}
    options = "".join(f" {option} {shlex.quote(str(value))}" for option, value in given.items() if value)
    if upstream:
        settings = settings.by_engine()[0]
    try:
        is_well = asyncio.run(_examine(settings, models or [], max_tokens, options, as_json))
    except Failure as failure:
        raise explained(failure.message, settings) from None
    raise typer.Exit(0 if is_well else 1)


async def _examine(settings: Settings, named: list[str], max_tokens: int, options: str, as_json: bool) -> bool:
    survey = await surveyed(settings)
    for note in () if as_json else survey.faults + survey.shared_names:
        console.print(visible(note), style="yellow", soft_wrap=True)
    engines = await engines_of(settings, named or [name for each in survey.answering for name in await _models(each)])
    if not engines:
        addresses = " or ".join(each.upstream for each in settings.by_engine())
        raise UserError(f"The engine at {addresses} has no chat model. Pull or load one first.")
    visits: list[tuple[Doctor, Checkup]] = []
    for number, (model, engine) in enumerate(engines.items(), 1):
        async with visiting(engine) as doctor:
            is_same_engine = visits and visits[-1][0].settings is engine
            if not as_json and not is_same_engine:
                if visits:
                    console.print()
                console.print(_introduction(doctor), soft_wrap=True)
            checkup = await _with_progress(doctor, model, max_tokens, f"{number} of {len(engines)}")
        visits.append((doctor, checkup))
        if not as_json:
            _show(checkup, options)
            _show_proof(doctor, checkup)
    if as_json:
        models = [checkup.as_json(options) | _engine_json(doctor) for doctor, checkup in visits]
        report = {"models": models, "faults": survey.faults, "shared_names": survey.shared_names}
        typer.echo(json.dumps(_engine_json(visits[0][0]) | report, indent=2))
    return bool(named or not survey.faults) and all(checkup.verdict != Health.ERROR for _, checkup in visits)


async def _models(engine: Settings) -> list[str]:
    async with visiting(engine) as doctor:
        return await doctor.chat_models()


def _engine_json(doctor: Doctor) -> dict[str, object]:
    return {
        "upstream": doctor.engine.url,
        "upstream_is_callmend": doctor.is_behind_callmend,
        "engine": doctor.profile.name,
    }


async def _with_progress(doctor: Doctor, model: str, max_tokens: int, place: str) -> Checkup:
    """Examine the model, and say meanwhile which trial is under way: live in a terminal, and now and then in a log."""
    stages = ["direct"]
    began = time.monotonic()
    work = asyncio.create_task(doctor.examine(model, max_tokens, stages.append))

    def line() -> str:
        stage = stages[-1]
        way = _STAGE_WORDS.get(stage, f'through callmend with tools = "{stage}"')
        return f"Trying {visible(model)} ({place}) {way}: {time.monotonic() - began:.0f} s so far"

    with errors.status(Text(line())) as status:
        while True:
            await asyncio.wait([work], timeout=0.5 if errors.is_terminal else _LOG_SECONDS)
            if work.done():
                return work.result()
            if errors.is_terminal:
                status.update(Text(line()))
            else:
                errors.print(line(), soft_wrap=True)


def _introduction(doctor: Doctor) -> str:
    if not doctor.is_behind_callmend:
        return f"The engine at {doctor.engine.url} is {doctor.profile.name}."
    return (
        f"{doctor.engine.url} is itself a callmend, in front of {doctor.profile.name}, so what follows is already"
        " mended.\nTo examine the engine, give its own address with --upstream."
    )


def _show(checkup: Checkup, options: str) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    rows = [
        *([] if checkup.verdict == Health.ERROR else _setup_rows(checkup)),
        ("Directly", _trial_text(checkup.direct)),
        ("Through callmend", _trial_text(checkup.mended)),
        *((f'tools = "{mode}"', _trial_text(trial)) for mode, trial in checkup.modes.items()),
        ("Verdict", f"{checkup.verdict}. {checkup.diagnosis}"),
    ]
    for label, text in rows:
        table.add_row(f"  {label}", Text(visible(text)))
    console.print(f"\n{visible(checkup.model)}", style="bold green" if checkup.mended.is_right else "bold red")
    console.print(table)
    for fix in checkup.fixes(options):  # outside the table, which would break a command into lines
        console.print(Text.assemble((f"  {'Fix':<18}", "dim"), visible(fix)), soft_wrap=True)


def _setup_rows(checkup: Checkup) -> list[tuple[str, str]]:
    template = checkup.template
    raised = f"; callmend raises it as needed, up to {checkup.most_context}" if checkup.most_context else ""
    context = ("Context", f"{checkup.context} tokens loaded{raised}" if checkup.context else _UNKNOWN)
    form = ("Prompt form", f"{checkup.prompting.form.name}, because {checkup.prompting.why}")
    if template is None:
        return [("Template", _UNKNOWN), form, context]
    return [("Template", _template_text(template)), ("Call wrapper", _wrapper_text(template)), form, context]


def _template_text(template: Template) -> str:
    if template.refuses_tools:
        return "has no tools"
    if not template.problems:
        return f"shows the whole task in all {len(template.tasks)} shapes that were tried"
    return "; ".join(problem for problem in DefectKind if problem in template.problems)


def _wrapper_text(template: Template) -> str:
    if template.wrapper is None:
        return "unknown: no call could be read from a prompt"
    return template.wrapper or "none: a call opens the reply"


def _show_proof(doctor: Doctor, checkup: Checkup) -> None:
    """Print each flawed task outside the table, which would break the lines of a prompt or a command."""
    tasks = checkup.template.flawed_tasks if checkup.template else []
    if not tasks:
        return
    command_for = partial(render_command, doctor.engine.url, doctor.profile.rendering, checkup.model)
    lines = [
        "",
        f"  A task of several steps was sent to {checkup.model} on {doctor.profile.name}, as each agent would send it.",
        "  Each word such as sample-result-10 stands for a part of that task.",
        "  A defect is shown only for the simplest task that has it.",
    ]
    if checkup.settings.tools != "auto":
        lines.append(f'  The rewrites below are those of tools = "auto". Your settings say "{checkup.settings.tools}".')
    for task in tasks:
        lines += ["", f"  For {task.agents}:"]
        lines += [f"    {line}" for line in proof_of(task, command_for)]
    console.print(visible("\n".join(lines)), soft_wrap=True)


def _trial_text(trial: Trial) -> str:
    if trial.failure:
        return f"HTTP {trial.status}: {_quote(trial.failure.message)}"
    if trial.calls:
        calls = (f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}" for call in trial.calls)
        return f"{'call' if trial.is_right else 'wrong call'}: {_quote('; '.join(calls))}"
    if trial.raw.content.strip():
        return f"text: {_quote(trial.raw.content)}"
    return f"only thinking: {_quote(trial.raw.reasoning)}" if trial.raw.reasoning.strip() else "an empty reply"


def _quote(text: str) -> str:
    return short(" ".join(text.split()), _LONGEST_QUOTE)
