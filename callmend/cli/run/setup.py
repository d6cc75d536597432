"""What setting up an agent takes and gives, and the variables that every command gets."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from callmend.adapters.wire.jsontext import without
from callmend.files import UserError
from callmend.proxy.telemetry.keys import is_secret

NAME = "callmend"  # of the provider, for agents that have several
_LONGEST_REPLY = 32_000  # what Claude Code and opencode ask for by themselves
_KEY_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])', re.DOTALL)

Environment = Mapping[str, str]


@dataclass(frozen=True)
class OfferedModel:
    name: str
    context: int | None = None  # in tokens, if it is known

    @property
    def longest_reply(self) -> int | None:
        """The limit on a reply. Agents keep this much of the context free, so it is a quarter at most."""
        return self.context and min(self.context // 4, _LONGEST_REPLY)


@dataclass(frozen=True)
class Endpoint:
    """The proxy, as an agent is to know it."""

    url: str
    key: str
    models: Sequence[OfferedModel]  # the first is the one to use

    @property
    def model(self) -> OfferedModel | None:
        return self.models[0] if self.models else None


@dataclass(frozen=True)
class Invocation:
    """The user's own arguments and variables, and a private folder that is deleted after the run."""

    arguments: Sequence[str]
    environment: Environment
    folder: Path

    def saved(self, name: str, content: Any) -> str:
        """Write a JSON file into the folder, and return its path."""
        path = self.folder / name
        path.write_text(json.dumps(content), encoding="utf-8")
        return str(path)


@dataclass(frozen=True)
class Setup:
    variables: Mapping[str, str] = field(default_factory=dict)
    arguments: Sequence[str] = ()  # they go before the user's, which thus win


def flags_in(arguments: Sequence[str]) -> list[str]:
    """Return the arguments up to any `--`, with each `--flag=value` split in two."""
    words: list[str] = []
    for word in arguments:
        if word == "--":
            break
        words += word.split("=", 1) if word.startswith("--") else [word]
    return words


def without_keys(environment: Environment, keys: Sequence[str]) -> dict[str, str]:
    """Remove the variables that hold an engine's key, since an agent shows its variables to the model on request."""

    def holds(name: str, value: str, key: str) -> bool:
        is_in_value = key == value or key in value.split()
        # A stand-in such as `ollama` may also be a user's name, so it counts only in a variable for keys.
        return is_in_value and bool(is_secret(key) or _KEY_NAME.search(name))

    kept = {name: value for name, value in environment.items() if not any(holds(name, value, key) for key in keys)}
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
    if endpoint.model:
        variables["OPENAI_MODEL"] = endpoint.model.name
    # A company's HTTP proxy cannot reach our port.
    bypassed = environment.get("no_proxy") or environment.get("NO_PROXY")
    if bypassed != "*":
        variables["no_proxy"] = variables["NO_PROXY"] = f"{bypassed},127.0.0.1" if bypassed else "127.0.0.1"
    return variables


def settings_in(text: str, source: str) -> dict[str, Any]:
    """Read an agent's settings, which are JSON that may have comments and trailing commas."""
    without_comments = _STRING_OR_COMMENT.sub(r"\1", text)
    strict = _STRING_OR_LAST_COMMA.sub(r"\1", without_comments)
    try:
        found = json.loads(strict.strip() or "{}")
    except ValueError as error:
        raise UserError(f"{source} is not valid JSON: {error}. Correct it, or remove it.") from None
    if not isinstance(found, dict):
        raise UserError(f"{source} should hold a JSON object. Correct it, or remove it.")
    return found
