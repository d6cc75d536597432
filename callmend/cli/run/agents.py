"""What points a command at the proxy, for one run: variables, and for some agents arguments too."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

NAME = "callmend"  # of the provider, for agents that have several


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str
    models: Sequence[str]  # the first is the one to use

    @property
    def model(self) -> str | None:
        return next(iter(self.models), None)


@dataclass(frozen=True)
class Setup:
    variables: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[str] = ()  # they go before the user's, which thus win


def common_variables(endpoint: Endpoint, environment: Mapping[str, str]) -> dict[str, str]:
    variables = {
        **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{endpoint.url}/v1"),  # LangChain prefers the second
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "OLLAMA_HOST"], endpoint.url),
        # The user's keys are for hosted services, and must not reach the engine.
        **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], endpoint.key),
    }
    if "ANTHROPIC_AUTH_TOKEN" in environment:
        variables["ANTHROPIC_AUTH_TOKEN"] = endpoint.key
    if endpoint.model:
        variables["OPENAI_MODEL"] = endpoint.model
    # A company's HTTP proxy cannot reach our port.
    if (bypassed := environment.get("no_proxy") or environment.get("NO_PROXY")) != "*":
        variables["no_proxy"] = variables["NO_PROXY"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
    return variables


def _claude_code(endpoint: Endpoint, folder: Path) -> Setup:
    tiers = [f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("OPUS", "SONNET", "HAIKU")]
    # As a token, a key is taken without a question.
    variables = {"ANTHROPIC_BASE_URL": endpoint.url, "ANTHROPIC_AUTH_TOKEN": endpoint.key, "ANTHROPIC_API_KEY": ""}
    variables |= {f"CLAUDE_CODE_USE_{cloud}": "0" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")}
    if endpoint.model:
        variables |= dict.fromkeys(["ANTHROPIC_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", *tiers], endpoint.model)
    # The user's settings beat a variable, and only this flag beats them.
    (settings := folder / "settings.json").write_text(json.dumps({"env": variables}), encoding="utf-8")
    return Setup(variables, [f"--settings={settings}"])


def _codex(endpoint: Endpoint, _: Path) -> Setup:
    provider = {"name": NAME, "base_url": f"{endpoint.url}/v1", "wire_api": "responses", "env_key": "OPENAI_API_KEY"}
    config = {"model_provider": NAME, "model": endpoint.model}
    config |= {f"model_providers.{NAME}.{key}": value for key, value in provider.items()}
    return Setup(arguments=[f"--config={key}={json.dumps(value)}" for key, value in config.items() if value])


def _opencode(endpoint: Endpoint, _: Path) -> Setup:
    options = {"baseURL": f"{endpoint.url}/v1", "apiKey": "{env:OPENAI_API_KEY}"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {m: {} for m in endpoint.models}}
    chosen = dict.fromkeys(["model", "small_model"], f"{NAME}/{endpoint.model}") if endpoint.model else {}
    # With other providers enabled, it would fall back on a hosted model.
    config = {"provider": {NAME: provider}, "enabled_providers": [NAME], **chosen}
    return Setup({"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


# By the program's name. The folder is private, and is deleted after the run.
AGENTS: dict[str, Callable[[Endpoint, Path], Setup]] = {
    "claude": _claude_code,
    "codex": _codex,
    "opencode": _opencode,
    "qwen": lambda *_: Setup(arguments=["--auth-type=openai"]),
}
