"""The agents: how each is installed, pointed at a base URL and run with no terminal, updates or telemetry."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tests.real.agents.engine import Call
from tests.real.agents.packages import Conda, Npm, Package, PyPI


@dataclass(frozen=True)
class Launch:
    """`command` lacks only the prompt. `files` are written into the agent's home."""

    command: str
    files: dict[str, str | dict] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    before: str = ""

    def write_files(self, home):
        for name, content in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content if isinstance(content, str) else json.dumps(content))


@dataclass(frozen=True)
class Agent:
    package: Package
    launch: Callable[[str, str], Launch]  # from a base URL and a model's name
    read: Callable[[str], Call]  # the call that reads a file


def hermes(url, model):
    config = {  # JSON is YAML
        "model": {"provider": "custom", "base_url": url, "default": model, "api_key": "none"},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    }
    return Launch("hermes chat -Q -q", {".hermes/config.yaml": config})


def codex(url, model):
    config = f"""
        model = "{model}"
        model_provider = "callmend"
        model_providers.callmend = {{ name = "callmend", base_url = "{url}", wire_api = "responses" }}
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }}
    """
    return Launch("codex exec --skip-git-repo-check -s workspace-write", {".codex/config.toml": config})


def claude(url, model):
    env = {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_AUTH_TOKEN": "none"}
    env |= {f"ANTHROPIC_DEFAULT_{tier}_MODEL": model for tier in ("OPUS", "SONNET", "HAIKU")}
    env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = "65536"
    files = {".claude/settings.json": {"model": model, "env": env}}
    return Launch("claude -p", files, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})


def opencode(url, model):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {model: {}}}
    config = {"model": f"callmend/{model}", "provider": {"callmend": provider}, "share": "disabled"}
    off = {f"OPENCODE_DISABLE_{x}": "1" for x in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")}
    files = {".config/opencode/opencode.json": config}
    return Launch("opencode run --pure", files, {**off, "npm_config_offline": "true"})


def qwen(url, model):
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "OPENAI_MODEL": model}
    return Launch("qwen --approval-mode auto-edit -p", {".qwen/settings.json": settings}, env)


def pi(url, model):
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [{"id": model}]}
    files = {".pi/agent/models.json": {"providers": {"callmend": provider}}}
    env = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
    return Launch(f"pi --provider callmend --model {model} -p", files, env)


def crush(url, model):
    models = [{"id": model, "name": model, "context_window": 65536, "default_max_tokens": 4096}]
    config = {
        "providers": {"callmend": {"type": "openai-compat", "base_url": url, "api_key": "none", "models": models}},
        "options": {f"disable_{x}": True for x in ("metrics", "provider_auto_update", "default_providers")},
    }
    command = f"crush run -q -m callmend/{model} --small-model callmend/{model}"
    return Launch(command, {".config/crush/crush.json": config})


def cline(url, model):
    files = {".cline/data/settings/global-settings.json": {"telemetryOptOut": True, "autoUpdateEnabled": False}}
    env = {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1", "CLINE_SESSION_BACKEND_MODE": "local"}
    sign_in = f"cline auth -p openai-compatible -k none -m {model} -b {url}"
    return Launch(f"cline -P openai-compatible -m {model}", files, env, before=sign_in)


def openclaw(url, model):
    models = [{"id": model, "name": model, "contextWindow": 65536}]
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": models}
    config = {
        "models": {"providers": {"callmend": provider}},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
    }
    command = f"openclaw agent exec --cwd . --model callmend/{model}"
    return Launch(command, {".openclaw/openclaw.json": config}, {"OPENCLAW_NO_AUTO_UPDATE": "1"})


# Each read holds a number, because XML gives only strings and several agents refuse "50" for 50.
AGENTS = {
    "codex": Agent(
        Npm("@openai/codex", "0.177.4"),
        codex,
        lambda path: Call("exec_command", {"cmd": f"cat {path}", "max_output_tokens": 500}),
    ),
    "claude": Agent(
        Npm("@anthropic-ai/claude-code", "2.1.358"),
        claude,
        lambda path: Call("Read", {"file_path": path, "limit": 50}),
    ),
    "pi": Agent(
        Npm("@earendil-works/pi-coding-agent", "1.11.0"),
        pi,
        lambda path: Call("read", {"path": path, "limit": 50}),
    ),
    "hermes": Agent(
        PyPI("hermes-agent", "0.19.0"),
        hermes,
        lambda path: Call("read_file", {"path": path, "limit": 50}),
    ),
    "opencode": Agent(
        Npm("opencode-ai", "1.19.5"),
        opencode,
        lambda path: Call("read", {"filePath": path, "limit": 50}),
    ),
    "qwen": Agent(
        Npm("@qwen-code/qwen-code", "0.24.4"),
        qwen,
        lambda path: Call("read_file", {"file_path": path, "limit": 50}),
    ),
    "crush": Agent(
        Conda("crush", "0.46.1"),
        crush,
        lambda path: Call("view", {"file_path": path, "limit": 50}),
    ),
    "cline": Agent(
        Npm("cline", "3.0.76"),
        cline,
        lambda path: Call("read_files", {"files": [{"path": path, "start_line": 1}]}),
    ),
    "openclaw": Agent(
        Npm("openclaw", "2026.9.6"),
        openclaw,
        lambda path: Call("read", {"path": path, "limit": 50}),
    ),
}


def own_set_up(agent):
    """A user's set-up for another service, which `callmend run` must override. Nothing listens at its address."""
    launch = AGENTS[agent].launch("http://127.0.0.1:1/v1", "hosted")
    return replace(launch, command="pi -p" if agent == "pi" else launch.command)
