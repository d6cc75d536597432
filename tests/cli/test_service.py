import plistlib
import subprocess
import sys

from tests.bench.kit import run


def test_the_unit_runs_this_installation_with_the_settings_file(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALLMEND_API_KEY", "hunter2")
    (tmp_path / 'my "100%" $HOME.toml').write_text("shutdown_grace = 60")
    code, unit, advice = run(monkeypatch, capsys, "service", "systemd", "--config", 'my "100%" $HOME.toml')
    start = next(line for line in unit.splitlines() if line.startswith("ExecStart="))
    assert (code, sys.executable in start, "TimeoutStopSec=65" in unit) == (0, True, True)
    assert start.endswith(f' serve --config "{tmp_path}/my \\x22100%%\\x22 $$HOME.toml"')
    assert ("enable-linger" in advice, "CALLMEND_API_KEY" in advice, "hunter2" in unit + advice) == (
        True,
        True,
        False,
    )


def test_the_launchd_job_is_a_command_that_works(monkeypatch, capsys, users_settings):
    job = plistlib.loads(run(monkeypatch, capsys, "service", "launchd")[1].encode())
    users_settings.write_text("prot = 1")  # made afterwards, and found all the same
    started = subprocess.run(job["ProgramArguments"], capture_output=True, text=True, timeout=60)
    assert f"Unknown setting prot in {users_settings}" in started.stderr


def test_the_launchd_job_starts_at_once_at_full_speed_and_does_not_loop_on_a_bad_setting(monkeypatch, capsys):
    job = plistlib.loads(run(monkeypatch, capsys, "service", "launchd")[1].encode())
    assert (job["RunAtLoad"], job["ProcessType"], job["KeepAlive"]) == (True, "Interactive", {"Crashed": True})
