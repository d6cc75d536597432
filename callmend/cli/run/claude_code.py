"""Setting up Claude Code for one run."""

import sys
from itertools import pairwise
from pathlib import Path

from callmend.adapters.wire.jsontext import dig
from callmend.cli.run.setup import Endpoint, Invocation, Setup, flags_in, settings_in
from callmend.files import UserError, read_text

_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
_TIERS = ("FABLE", "OPUS", "SONNET", "HAIKU")
_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
_MODE_FLAGS = {"--permission-mode", "--dangerously-skip-permissions"}
_RESERVED_TOKENS = 13_000
# A call that the model writes as text is held until it is whole, and Claude Code gives up after ten minutes of that.
# The proxy's own `timeout` still ends a turn whose engine is silent.
_IDLE_MILLISECONDS = 60 * 60 * 1000


def set_up(endpoint: Endpoint, invocation: Invocation) -> Setup:
    # Claude Code asks the user to approve an API key, but not a token.
    variables = {"ANTHROPIC_BASE_URL": endpoint.url, "ANTHROPIC_AUTH_TOKEN": endpoint.key, "ANTHROPIC_API_KEY": ""}
    variables |= {f"CLAUDE_CODE_USE_{cloud}": "0" for cloud in _CLOUDS}
    limits: dict[str, int | None] = {"CLAUDE_STREAM_IDLE_TIMEOUT_MS": _IDLE_MILLISECONDS}
    if model := endpoint.model:
        tiers = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in _TIERS]
        variables |= dict.fromkeys(["ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *tiers], model.name)
        limits["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = model.context and _context_to_tell(model.context)
        limits["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = model.longest_reply
    variables |= {name: invocation.environment.get(name) or str(limit) for name, limit in limits.items() if limit}

    # The user's settings file beats a variable, and only this flag beats that file.
    arguments = [f"--settings={invocation.saved('settings.json', {'env': variables})}"]
    # Left alone, it starts in auto mode, whose safety check needs a Claude model. The mode `default` asks the user.
    if not _has_chosen_mode(invocation):
        arguments.append("--permission-mode=default")
    return Setup(variables, arguments)


def _context_to_tell(context: int) -> int:
    """Add back to a short context the margin that Claude Code keeps free besides the reply's room.

    It would otherwise compact at every turn and then give up. It still compacts with room for a reply.
    """
    return max(context, min(context + _RESERVED_TOKENS, 65_536))


def _has_chosen_mode(invocation: Invocation) -> bool:
    """Tell whether the user, the project or the organisation has chosen a permission mode, by flag or in settings."""
    flags = flags_in(invocation.arguments)
    if _MODE_FLAGS.intersection(flags):
        return True
    values = dict(pairwise(flags))
    sources = [*_settings_files(invocation, values.get("--setting-sources")), values.get("--settings", "{}")]
    return any(map(_names_mode, sources))


def _settings_files(invocation: Invocation, scopes: str | None) -> list[str]:
    """List the files from which Claude Code takes its settings. `scopes` is the value of `--setting-sources`."""
    own_folder = Path(invocation.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    here = Path.cwd()
    repository = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    by_scope = {
        "user": [own_folder / "settings.json"],
        "project": [here / ".claude/settings.json"],
        "local": [here / ".claude/settings.local.json", repository / ".claude/settings.local.json"],
    }
    managed = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    paths = [managed / "managed-settings.json", *managed.glob("managed-settings.d/*.json")]
    for scope, files in by_scope.items():
        if scopes is None or scope in scopes:
            paths += files
    return list(map(str, paths))


def _names_mode(source: str) -> bool:
    """Tell whether settings, given as a file's path or as JSON, name a permission mode."""
    try:
        text = source if source.lstrip().startswith("{") else read_text(Path(source))
        return bool(dig(settings_in(text, source), "permissions", "defaultMode"))
    except UserError:  # the file is missing, or it is broken and Claude Code will say so
        return False
