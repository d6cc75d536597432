"""The permission mode in which `callmend run` starts Claude Code."""

import sys

import pytest

from callmend.cli.run import claude_code
from callmend.cli.run.setup import Endpoint, Invocation

ASKS = ["--permission-mode=default"]
PLAN = '{"permissions": {"defaultMode": "plan"}}'


@pytest.fixture
def mode_arguments(tmp_path, monkeypatch):
    """Gives the arguments that we add beside `--settings`, in the folder `src` of a repository."""
    for folder in ("repository/.git", "repository/src"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repository/src")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setitem(claude_code._MANAGED_FOLDERS, sys.platform, str(tmp_path / "managed"))

    def mode_arguments(*arguments, files=(), text=PLAN, environment=()):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8-sig")
        invocation = Invocation(arguments, dict(environment), tmp_path)
        return claude_code.set_up(Endpoint("http://127.0.0.1:1", "none", []), invocation).arguments[1:]

    return mode_arguments


@pytest.mark.parametrize(
    "arguments",
    [[], ["--settings", "{}"], ["--allow-dangerously-skip-permissions"], ["-p", "--", "--permission-mode"]],
)
def test_it_asks_unless_the_user_chose_a_mode(mode_arguments, arguments):
    assert mode_arguments(*arguments) == ASKS


@pytest.mark.parametrize(
    "arguments",
    [
        ["--permission-mode", "auto"],
        ["--permission-mode=plan"],
        ["--dangerously-skip-permissions"],
        ["--settings", PLAN],
    ],
)
def test_a_mode_chosen_by_flag_stays(mode_arguments, arguments):
    assert mode_arguments(*arguments) == []


@pytest.mark.parametrize(
    "file",
    [
        "home/.claude/settings.json",
        "repository/src/.claude/settings.json",
        "repository/.claude/settings.local.json",
        "managed/managed-settings.json",
        "managed/managed-settings.d/modes.json",
    ],
)
def test_a_mode_chosen_in_settings_stays(mode_arguments, file):
    assert mode_arguments(files=[file]) == []


def test_settings_in_a_place_that_the_user_names_count(mode_arguments, tmp_path):
    assert mode_arguments("--settings=../own.json", files=["repository/own.json"]) == []
    assert (
        mode_arguments(files=["moved/settings.json"], environment={"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")}) == []
    )


def test_settings_that_claude_code_will_not_read_do_not_count(mode_arguments):
    assert mode_arguments("--setting-sources", "project", files=["home/.claude/settings.json"]) == ASKS


@pytest.mark.parametrize("text", ['{"permissions": {"allow": ["Read"]}}', PLAN[:-1], "[]"])
def test_settings_that_name_no_mode_do_not_count(mode_arguments, text):
    assert mode_arguments(files=["home/.claude/settings.json"], text=text) == ASKS
