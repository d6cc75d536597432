"""The settings as flags, for the commands that start a proxy."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

import typer

from callmend.cli.loading import load_settings, users_file
from callmend.files import UserError
from callmend.settings import Settings

Command = TypeVar("Command", bound=Callable[..., None])

_HELP = {
    "Network": {
        "upstream": "The engine's address.",
        "engines": "Further engines' addresses: a,b.",
        "host": "The address to listen on.",
        "port": "The port to listen on.",
        "timeout": "Seconds that the engine may be silent.",
        "allow_hosts": "More Host names, as globs: a,b.",
        "allow_origins": "More origins, as globs: a,b.",
        "api_key": "The key that clients must send.",
        "upstream_key": "The key to send to the engine.",
    },
    "Mending": {
        "rules": "Such as all,-python-call or marked.",
        "rule_files": "TOML files of your own rules: a,b.",
        "marked_only": "Tools that need a marked call: a,b*.",
        "tools": "How models see tools: auto, native, prompt, guided.",
        "prompt_form": "The family whose form tools take in a prompt.",
        "second_chances": "More requests per turn.",
        "mend_edits": "Mend an edit that keeps failing.",
        "raw_text": "Read Ollama's raw text on every turn.",
        "retry_claims": "Retry a call only claimed.",
        "retry_repeats": "Note loops and failed edits on their results.",
        "hold_calls": "Hold the engine's own calls, to repair them.",
        "max_context": "Most tokens to raise Ollama's context to.",
    },
    "Watching": {
        "inspector": "Keep recent turns, and show them on a page.",
        "record": "Append each turn to this file.",
        "observe": "Note what would be mended; change nothing.",
        "verbose": "Log details, which may quote replies.",
    },
    "Limits": {
        "max_request_bytes": "Largest request.",
        "max_nesting": "Deepest JSON in a request.",
        "max_frame_bytes": "Largest engine frame.",
        "max_held_chars": "Most text held back.",
        "max_record_bytes": "Size at which a recording is rotated.",
        "max_inspector_bytes": "Memory for the inspector's turns.",
        "max_stored_bytes": "Memory for stored Responses.",
        "max_stored_seconds": "How long an unused one stays.",
        "idle_timeout": "Seconds that a client may be silent.",
        "shutdown_grace": "Seconds for turns to end.",
    },
}


def with_settings(*left_out: str) -> Callable[[Command], Command]:
    """Give a command `--config` and a flag for each setting. It takes them as `**flags`, for `settings_from`."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        config = _parameter(
            "config", Path, typer.Option(help="A TOML file of settings.", show_default=str(users_file()))
        )
        flags = [_flag(name, panel) for panel, names in _HELP.items() for name in names if name not in left_out]
        vars(command)["__signature__"] = inspect.Signature([*own, config, *flags])
        return command

    return decorate


def settings_from(flags: Mapping[str, Any]) -> Settings:
    if len(flags["upstream"] or ()) > 1:
        raise UserError("--upstream is given more than once. Name further engines with --engines.")
    given = {name: ",".join(value) if isinstance(value, list) else value for name, value in flags.items()}
    return load_settings(flags["config"], given | {"config": None})


def _flag(name: str, panel: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    kind: Any = field.annotation if field.annotation in (bool, int, float) else str
    if name == "upstream" or get_origin(field.annotation) is tuple:
        kind = list[str]  # or all but the last of several would be dropped unseen
    default = "on" if field.default is True else str(field.default)
    shown = default if field.default else False
    return _parameter(name, kind, typer.Option(help=_HELP[panel][name], rich_help_panel=panel, show_default=shown))


def _parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
