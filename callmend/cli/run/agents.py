"""What points a command at the proxy, for one run: variables, and for some agents arguments too."""

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from callmend.adapters.wire.jsontext import without
from callmend.files import UserError, read_text
from callmend.proxy.telemetry.keys import is_secret

NAME = "callmend"  # of the provider, for agents that have several
_LONGEST_REPLY = 32_000  # what Claude Code and opencode ask for by themselves
_KEY_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])', re.DOTALL)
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


@dataclass(frozen=True)
class Model:
    name: str
    context: int | None = None  # in tokens, if it is known

    @property
    def longest_reply(self) -> int | None:
        """Agents keep this much of the context free, so it must leave room for the conversation."""
        return self.context and min(self.context // 4, _LONGEST_REPLY)


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str
    models: Sequence[Model]  # the first is the one to use


@dataclass(frozen=True)
class Setup:
    variables: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[str] = ()  # they go before the user's, which thus win


Environment = Mapping[str, str]


def without_keys(environment: Environment, keys: Sequence[str]) -> dict[str, str]:
    """An agent shows its variables to the model on request, so the engines' keys stay with the proxy."""

    def holds_key(name: str, value: str) -> bool:
        """A stand-in such as `ollama` may also be a user's name, so it goes only from a variable for keys."""
        return any(key in (value, *value.split()) and (is_secret(key) or _KEY_NAME.search(name)) for key in keys)

    kept = {name: value for name, value in environment.items() if not holds_key(name, value)}
    return without(kept, "CALLMEND_UPSTREAM_KEY")


def common_variables(endpoint: Endpoint, environment: Environment) -> dict[str, str]:
    variables = {
        **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{endpoint.url}/v1"),  # LangChain prefers the second
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "OLLAMA_HOST"], endpoint.url),
        # The user's keys are for hosted services, and must not reach the engine.
        **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], endpoint.key),
    }
    if "ANTHROPIC_AUTH_TOKEN" in environment:
        variables["ANTHROPIC_AUTH_TOKEN"] = endpoint.key
    if endpoint.models:
        variables["OPENAI_MODEL"] = endpoint.models[0].name
    # A company's HTTP proxy cannot reach our port.
    if (bypassed := environment.get("no_proxy") or environment.get("NO_PROXY")) != "*":
        variables["no_proxy"] = variables["NO_PROXY"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
    return variables


def _claude_code(endpoint: Endpoint, environment: Environment, folder: Path) -> Setup:
    # Claude Code asks the user to approve an API key, but not a token.
    variables = {"ANTHROPIC_BASE_URL": endpoint.url, "ANTHROPIC_AUTH_TOKEN": endpoint.key, "ANTHROPIC_API_KEY": ""}
    clouds = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
    variables |= {f"CLAUDE_CODE_USE_{cloud}": "0" for cloud in clouds}
    for model in endpoint.models[:1]:
        tiers = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("FABLE", "OPUS", "SONNET", "HAIKU")]
        variables |= dict.fromkeys(["ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *tiers], model.name)
        context = model.context and _claude_window(model.context)
        limits = {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": context, "CLAUDE_CODE_MAX_OUTPUT_TOKENS": model.longest_reply}
        variables |= {name: environment.get(name) or str(tokens) for name, tokens in limits.items() if tokens}
    # The user's settings file beats a variable, and only this flag beats that file.
    return Setup(variables, [f"--settings={_saved(folder / 'settings.json', {'env': variables})}"])


def _claude_window(context: int) -> int:
    """Claude Code keeps 13,000 tokens free besides the reply's room. In a short context it would then compact at every
    turn and give up, so there we add that margin back. It still compacts with room for a reply."""
    return max(context, min(context + 13_000, 65_536))


def _codex(endpoint: Endpoint, _: Environment, folder: Path) -> Setup:
    provider = {"name": NAME, "base_url": f"{endpoint.url}/v1", "wire_api": "responses", "env_key": "OPENAI_API_KEY"}
    config: dict[str, Any] = {f"model_providers.{NAME}.{key}": value for key, value in provider.items()}
    config["model_provider"] = NAME
    for model in endpoint.models[:1]:
        catalogue = _saved(folder / "models.json", {"models": list(map(_codex_model, endpoint.models))})
        config |= {"model": model.name, "model_catalog_json": catalogue}
    return Setup(arguments=[f"--config={key}={json.dumps(value, ensure_ascii=False)}" for key, value in config.items()])


def _codex_model(model: Model) -> dict[str, Any]:
    """Codex offers `apply_patch` as a tool only to the models in its catalogue."""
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


def _opencode(endpoint: Endpoint, environment: Environment, _: Path) -> Setup:
    options = {"baseURL": f"{endpoint.url}/v1", "apiKey": "{env:OPENAI_API_KEY}"}
    models = {
        model.name: {"limit": {"context": model.context, "output": model.longest_reply}} if model.context else {}
        for model in endpoint.models
    }
    config: dict[str, Any] = {
        "provider": {NAME: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
        "enabled_providers": [NAME],  # with others enabled, it would fall back on a hosted model
    }
    for model in endpoint.models[:1]:
        config |= dict.fromkeys(["model", "small_model"], f"{NAME}/{model.name}")
    variable = "OPENCODE_CONFIG_CONTENT"
    return Setup({variable: json.dumps(_merged(_object_in(environment.get(variable, ""), variable), config))})


def _pi(endpoint: Endpoint, _: Environment, folder: Path) -> Setup:
    """An extension adds the provider, so that the user's own folder, with its settings and sessions, stays in use."""
    if not endpoint.models:
        raise UserError("pi needs a model, and the engine lists none. Name one with --model.")
    provider = {"baseUrl": f"{endpoint.url}/v1", "api": "openai-completions", "apiKey": "$OPENAI_API_KEY"}
    provider_json = json.dumps(provider | {"models": list(map(_pi_model, endpoint.models))})
    name = f"{NAME}-run"  # a provider named callmend in the user's models.json would override ours
    extension = folder / f"{NAME}.js"
    extension.write_text(f'export default (pi) => pi.registerProvider("{name}", {provider_json});\n', encoding="utf-8")
    return Setup(arguments=["--extension", str(extension), "--provider", name, "--model", endpoint.models[0].name])


def _pi_model(model: Model) -> dict[str, Any]:
    return {
        "id": model.name,
        "name": model.name,
        "contextWindow": model.context or 128_000,  # pi requires both limits, and these are its own defaults
        "maxTokens": model.longest_reply or 16_384,
        "reasoning": False,
        "input": ["text"],
        "cost": dict.fromkeys(["input", "output", "cacheRead", "cacheWrite"], 0),
    }


def _qwen_code(endpoint: Endpoint, environment: Environment, folder: Path) -> Setup:
    """The context goes into a copy of the machine's file of defaults. The user's own settings beat that."""
    variable, variables = "QWEN_CODE_SYSTEM_DEFAULTS_PATH", {}
    if endpoint.models and (context := endpoint.models[0].context):
        usual = Path(_QWEN_FOLDERS.get(sys.platform, "/etc/qwen-code"), "system-defaults.json")
        own = Path(environment.get(variable) or usual)
        defaults = _object_in(read_text(own), str(own)) if own.is_file() else {}
        ours = {"model": {"generationConfig": {"contextWindowSize": context}}}
        variables[variable] = _saved(folder / "defaults.json", _merged(defaults, ours))
    return Setup(variables, ["--auth-type=openai"])


def _saved(path: Path, content: Any) -> str:
    path.write_text(json.dumps(content), encoding="utf-8")
    return str(path)


def _object_in(text: str, source: str) -> dict[str, Any]:
    """Agents allow comments and trailing commas in their JSON."""
    text = _STRING_OR_LAST_COMMA.sub(r"\1", _STRING_OR_COMMENT.sub(r"\1", text))
    try:
        found = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise UserError(f"{source} is not valid JSON: {error}. Correct it, or remove it.") from None
    if not isinstance(found, dict):
        raise UserError(f"{source} should hold a JSON object. Correct it, or remove it.")
    return found


def _merged(own: Any, ours: Any) -> Any:
    if not (isinstance(own, dict) and isinstance(ours, dict)):
        return ours
    return own | {key: _merged(own.get(key), value) for key, value in ours.items()}


# By the program's name. The folder is private, and is deleted after the run.
AGENTS: dict[str, Callable[[Endpoint, Environment, Path], Setup]] = {
    "claude": _claude_code,
    "codex": _codex,
    "opencode": _opencode,
    "pi": _pi,
    "qwen": _qwen_code,
}
