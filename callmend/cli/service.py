"""`callmend service`."""

import os
import plistlib
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from callmend.cli.console import errors, visible
from callmend.cli.loading import load_settings, settings_file, users_file
from callmend.files import UserError

_LABEL = "local.callmend"
_SECONDS_TO_EXIT = 5  # beyond shutdown_grace


class Manager(StrEnum):
    SYSTEMD = "systemd"
    LAUNCHD = "launchd"


_PLATFORMS = {"linux": Manager.SYSTEMD, "darwin": Manager.LAUNCHD}
_NEXT_STEPS = {
    Manager.SYSTEMD: "Save this as ~/.config/systemd/user/callmend.service, and run:\n"
    "  systemctl --user enable --now callmend\n"
    "To keep it running while you are logged out, also run:\n"
    "  loginctl enable-linger",
    Manager.LAUNCHD: f"Save this as ~/Library/LaunchAgents/{_LABEL}.plist, and run:\n"
    f"  launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{_LABEL}.plist",
}


def command(
    manager: Annotated[Manager | None, typer.Argument(help="By default, this system's.", show_default=False)] = None,
    config: Annotated[Path | None, typer.Option(help="The settings file for the service.")] = None,
) -> None:
    """Print a systemd user unit or a launchd file that keeps this installation's proxy running."""
    manager = manager or _PLATFORMS.get(sys.platform)
    if not manager:
        raise UserError("This system has neither systemd nor launchd. Have its own scheduler run `callmend serve`.")
    seconds = load_settings(config, {}).shutdown_grace + _SECONDS_TO_EXIT
    file = settings_file(config)
    # -P keeps the service's working folder off the import path.
    words = [sys.executable, "-P", "-m", "callmend", "serve"]
    if file:
        words += ["--config", str(file.absolute())]
    text = _unit(words, seconds) if manager == Manager.SYSTEMD else _property_list(words, seconds)
    typer.echo(text, nl=False)
    errors.print(_NEXT_STEPS[manager], soft_wrap=True)
    names = [name for name, value in os.environ.items() if re.match("CALLMEND_(?!CONFIG$)", name) and value]
    if names:
        note = f"A service does not see your shell's {', '.join(names)}. Put such settings in {file or users_file()}."
        errors.print(visible(note), style="yellow", soft_wrap=True)


def _unit(words: list[str], seconds: int) -> str:
    program, *arguments = words
    quoted = map(_quoted, [program, *(word.replace("$", "$$") for word in arguments)])
    return f"""\
[Unit]
Description=callmend

[Service]
ExecStart={" ".join(quoted)}
Restart=on-failure
RestartSec=2
# A bad setting, or a port in use
RestartPreventExitStatus=2
TimeoutStopSec={seconds}

[Install]
WantedBy=default.target
"""


def _quoted(word: str) -> str:
    """Quote a word by the rules of systemd.syntax(7), which differ from a shell's."""
    escaped = re.sub(r'[\\"\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", word).replace("%", "%%")
    return word if re.fullmatch(r"[\w./-]+", word) else f'"{escaped}"'


def _property_list(words: list[str], seconds: int) -> str:
    log = str(Path.home() / "Library/Logs/callmend.log")
    job = {
        "Label": _LABEL,
        "ProgramArguments": words,
        "RunAtLoad": True,
        # launchd cannot tell exit codes apart, so any wider rule would restart a bad setting for ever.
        "KeepAlive": {"Crashed": True},
        "ProcessType": "Interactive",  # or launchd throttles its CPU and its I/O
        "ExitTimeOut": seconds,
    }
    private_logs = {"StandardOutPath": log, "StandardErrorPath": log, "Umask": 0o077}  # it holds the inspector's link
    return plistlib.dumps(job | private_logs, sort_keys=False).decode()
