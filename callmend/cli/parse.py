import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from callmend import InputError, Result, parse
from callmend.cli.console import console, visible
from callmend.cli.loading import load_settings
from callmend.cli.rules import ConfigOption, ModelOption, RuleFilesOption, RulesOption
from callmend.files import STANDARD_INPUT, UserError, read_text, read_tools
from callmend.parsers import explain


def command(
    tools: Annotated[
        Path,
        typer.Option(help="A tool list, an MCP tools/list result, or a captured request, whose messages count too."),
    ],
    reply: Annotated[Path, typer.Argument(help="The model's reply; - is standard input.")] = STANDARD_INPUT,
    finish_reason: Annotated[str, typer.Option(help="As the engine gave it; length means cut off.")] = "stop",
    rules: RulesOption = None,
    config: ConfigOption = None,
    model: ModelOption = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    rule_files: RuleFilesOption = None,
) -> None:
    """Show the calls in one reply, with their rules and repairs, and why other candidates were refused.

    Unlike the proxy, it ignores tool_choice, parallel_tool_calls and the form in which the model made earlier calls.
    """
    if tools == STANDARD_INPUT:
        raise UserError("--tools needs a file, as standard input is for the reply.")
    policy = load_settings(config, {"rules": rules, "rule_files": rule_files}).policy(model)
    offered, messages = read_tools(tools), _messages(tools)
    text = read_text(reply, newline="")  # a carriage return inside a value is part of it
    try:
        result = parse(
            text, offered, messages, finish_reason=finish_reason, rules=policy.rules, marked_only=policy.marked_only
        )
    except InputError as error:
        raise UserError(str(error)) from None
    if as_json:
        typer.echo(json.dumps({key: value for key, value in asdict(result).items() if key != "tail"}, indent=2))
    else:
        _show(result)


def _messages(path: Path) -> list[Any]:
    """Return the messages of a captured request, which may stand under the key `request` of a recording."""
    if not path.is_file():  # a pipe can be read only once
        return []
    match json.loads(read_text(path)):
        case {"request": {"messages": list(messages)}} | {"messages": list(messages)}:
            return messages
        case _:
            return []


def _show(result: Result) -> None:
    for call in result.calls:
        _line("call", f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}", "green")
        _line("", f"rule: {call.rule}; repairs: {', '.join(call.repairs) or 'none'}")
        _line("", f"row: {call.row}; {explain(call.row)}")
    for refusal in result.refusals:
        _line("refused", f"{refusal.name or '(no name)'} at character {refusal.span[0]}", "yellow")
        _line("", f"rule: {refusal.rule}; reason: {refusal.reason}")
        _line("", f"row: {refusal.row}; {refusal.detail}")
    if not result.calls:
        if any(refusal.attempt for refusal in result.refusals):
            _line("no call", "The model seems to have meant one, so the proxy may give it a second chance.")
        else:
            _line("no call", "The reply would pass unchanged.")
        return
    for label, text in (("content", result.content), ("dropped", result.dropped)):
        if text.strip():
            _line(label, json.dumps(text, ensure_ascii=False))


def _line(label: str, text: str, style: str | None = None) -> None:
    one_line = visible(text).replace("\n", "\\n")  # or a name could forge a line of its own
    console.print(f"{label:<9}{one_line}", style=style, soft_wrap=True)
