"""The agents that `callmend run` knows by name, and how each is pointed at the proxy for one run."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from callmend.cli.run import claude_code
from callmend.cli.run.setup import NAME, Endpoint, Invocation, OfferedModel, Setup, settings_in
from callmend.files import UserError, read_text

_QWEN_FOLDERS = {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}
# A model in Codex's catalogue gets no instructions from Codex itself.
_CODEX_INSTRUCTIONS = """\
You are a coding agent that works in the user's terminal, on the files of their project.
Use your tools to finish the task. Read before you edit, keep changes small, follow AGENTS.md, and test your work.
Never undo changes that you did not make. Do not commit, or run a destructive command, unless the user asks for it.
When you are done, say briefly what you did.

Edit files with the apply_patch tool. Paths are relative. A patch looks like this:

*** Begin Patch
*** Add File: new.txt
+each line of a new file
*** Update File: old.py
@@
 a line that stays
-a line to remove
+a line to add
*** Delete File: gone.txt
*** End Patch
"""


def _codex(endpoint: Endpoint, invocation: Invocation) -> Setup:
    provider = {"name": NAME, "base_url": f"{endpoint.url}/v1", "wire_api": "responses", "env_key": "OPENAI_API_KEY"}
    config: dict[str, Any] = {f"model_providers.{NAME}.{key}": value for key, value in provider.items()}
    config["model_provider"] = NAME
    if model := endpoint.model:
        catalogue = invocation.saved("models.json", {"models": list(map(_codex_model, endpoint.models))})
        config |= {"model": model.name, "model_catalog_json": catalogue}
    return Setup(arguments=[f"--config={key}={json.dumps(value, ensure_ascii=False)}" for key, value in config.items()])


def _codex_model(model: OfferedModel) -> dict[str, Any]:
    """Describe a model for Codex's catalogue, since only the models in it are offered the `apply_patch` tool."""
    return {
        "slug": model.name,
        "display_name": model.name,
        "base_instructions": _CODEX_INSTRUCTIONS,
        "apply_patch_tool_type": "freeform",
        "context_window": model.context,
        "max_context_window": model.context,  # caps a model_context_window that the user set for a hosted model
        "auto_compact_token_limit": model.context and model.context - (model.longest_reply or 0),
        # Codex requires the rest.
        "shell_type": "default",
        "truncation_policy": {"mode": "bytes", "limit": 10_000},
        "visibility": "list",
        "priority": 0,
        "supported_in_api": True,
        "support_verbosity": False,
        "supports_parallel_tool_calls": False,
        "supports_reasoning_summaries": False,
        "supported_reasoning_levels": [],
        "experimental_supported_tools": [],
    }


def _opencode(endpoint: Endpoint, invocation: Invocation) -> Setup:
    options = {"baseURL": f"{endpoint.url}/v1", "apiKey": "{env:OPENAI_API_KEY}"}
    models = {
        model.name: {"limit": {"context": model.context, "output": model.longest_reply}} if model.context else {}
        for model in endpoint.models
    }
    config: dict[str, Any] = {
        "provider": {NAME: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
        "enabled_providers": [NAME],  # with others enabled, it would fall back on a hosted model
    }
    if model := endpoint.model:
        config |= dict.fromkeys(["model", "small_model"], f"{NAME}/{model.name}")
    variable = "OPENCODE_CONFIG_CONTENT"
    own = settings_in(invocation.environment.get(variable, ""), variable)
    return Setup({variable: json.dumps(_merged(own, config))})


def _pi(endpoint: Endpoint, invocation: Invocation) -> Setup:
    """Add the provider by an extension, so that the user's own folder of settings and sessions stays in use."""
    if not endpoint.model:
        raise UserError("pi needs a model, and the engine lists none. Name one with --model.")
    provider = {"baseUrl": f"{endpoint.url}/v1", "api": "openai-completions", "apiKey": "$OPENAI_API_KEY"}
    provider_json = json.dumps(provider | {"models": list(map(_pi_model, endpoint.models))})
    name = f"{NAME}-run"  # a provider named callmend in the user's models.json would override ours
    extension = invocation.folder / f"{NAME}.js"
    extension.write_text(f'export default (pi) => pi.registerProvider("{name}", {provider_json});\n', encoding="utf-8")
    return Setup(arguments=["--extension", str(extension), "--provider", name, "--model", endpoint.model.name])


def _pi_model(model: OfferedModel) -> dict[str, Any]:
    return {
        "id": model.name,
        "name": model.name,
        "contextWindow": model.context or 128_000,  # pi requires both limits, and these are its own defaults
        "maxTokens": model.longest_reply or 16_384,
        "reasoning": False,
        "input": ["text"],
        "cost": dict.fromkeys(["input", "output", "cacheRead", "cacheWrite"], 0),
    }


def _qwen_code(endpoint: Endpoint, invocation: Invocation) -> Setup:
    """Put the context into a copy of the machine's file of defaults. The user's own settings beat that file."""
    arguments = ["--auth-type=openai"]
    if not (endpoint.model and endpoint.model.context):
        return Setup(arguments=arguments)
    variable = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
    usual = Path(_QWEN_FOLDERS.get(sys.platform, "/etc/qwen-code"), "system-defaults.json")
    own = Path(invocation.environment.get(variable) or usual)
    defaults = settings_in(read_text(own), str(own)) if own.is_file() else {}
    ours = {"model": {"generationConfig": {"contextWindowSize": endpoint.model.context}}}
    return Setup({variable: invocation.saved("defaults.json", _merged(defaults, ours))}, arguments)


def _merged(own: Any, ours: Any) -> Any:
    """Lay our settings over the user's own, at every depth."""
    if not (isinstance(own, dict) and isinstance(ours, dict)):
        return ours
    return own | {key: _merged(own.get(key), value) for key, value in ours.items()}


# By the name of the agent's program.
AGENTS: dict[str, Callable[[Endpoint, Invocation], Setup]] = {
    "claude": claude_code.set_up,
    "codex": _codex,
    "opencode": _opencode,
    "pi": _pi,
    "qwen": _qwen_code,
}
