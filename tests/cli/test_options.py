from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from callmend.cli.options import settings_from, with_settings
from callmend.settings import Settings


def settings_of(*arguments):
    got, app = [], typer.Typer()
    app.command()(with_settings()(lambda **flags: got.append(settings_from(flags))))
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    return got[0]


def test_flags_that_are_not_given_leave_the_file_and_the_variables_in_force(tmp_path, monkeypatch):
    (tmp_path / "callmend.toml").write_text('upstream = "127.0.0.1:8080"\nmarked_only = ["bash"]\ninspector = false')
    monkeypatch.setenv("CALLMEND_HOLD_CALLS", "false")
    expected = Settings(upstream="127.0.0.1:8080", marked_only=["bash"], inspector=False, hold_calls=False)
    assert settings_of("--config", str(tmp_path / "callmend.toml")).model_dump() == expected.model_dump()


@pytest.mark.parametrize(
    ("arguments", "name", "value"),
    [
        (["--marked-only", "a,b", "--marked-only", "c*"], "marked_only", ("a", "b", "c*")),
        (["--record", "turns.jsonl"], "record", Path("turns.jsonl")),
        (["--no-inspector"], "inspector", False),
        (["--max-context", "0"], "max_context", 0),
        (["--idle-timeout", "0.5"], "idle_timeout", 0.5),
    ],
)
def test_a_flag_sets_its_setting(arguments, name, value):
    assert getattr(settings_of(*arguments), name) == value


def test_an_empty_flag_empties_a_list(monkeypatch):
    monkeypatch.setenv("CALLMEND_MARKED_ONLY", "bash")
    assert settings_of("--marked-only", "").marked_only == ()
