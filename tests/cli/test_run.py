import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from callmend.cli.run.agents import AGENTS, Endpoint, common_variables
from tests.support.chat import HTTP, WAYS, WEATHER, bare
from tests.support.process import COMMAND, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are shell scripts")


@pytest.fixture(autouse=True)
def own_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@contextmanager
def running(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "run", *arguments], text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_gets_a_proxy_that_ends_with_it(engine, tmp_path):
    engine.says(bare(WEATHER))
    script = 'echo "$OPENAI_BASE_URL $ANTHROPIC_BASE_URL $OLLAMA_HOST"; read line; echo "$line $1"; exit 7'
    with running("--upstream", engine.url, "sh", "-c", script, "sh", "--verbose") as process:
        openai, url, ollama = process.stdout.readline().split()
        assert (openai, ollama) == (f"{url}/v1", url)
        assert WAYS[0].ask(url).calls == [WEATHER]
        output, errors = process.communicate("typed\n", timeout=30)
    assert (process.returncode, output) == (7, "typed --verbose\n")
    (log,) = tmp_path.iterdir()
    assert errors.splitlines()[-1] == f"callmend: 1 turn: 1 call recovered. Log: {log}"
    assert ("outcome=" in log.read_text(), "outcome=" in errors, f"{url}/callmend/" in errors) == (True, False, True)
    with pytest.raises(httpx.ConnectError):
        HTTP.get(url)


def test_it_starts_with_no_engine_passes_signals_on_and_can_stay(engine, tmp_path):
    engine.stop()
    flags = ["--upstream", engine.url, "--stay", "--"]
    with running(*flags, "sh", "-c", "echo up; exec cat", start_new_session=True) as process:
        assert (process.stdout.readline(), "does not answer yet" in process.stderr.readline()) == ("up\n", True)
        process.terminate()
        staying = next(line for line in process.stderr if "until Ctrl-C" in line)
        assert HTTP.get(re.search(r"http\S+", staying)[0]).status_code == 200
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (128 + signal.SIGTERM, "callmend: no turns.\n")
    assert list(tmp_path.iterdir()) == []


def test_the_command_has_the_terminal_and_gets_ctrl_c_once(engine):
    program = """if True:
        import signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, numbers := {signal.SIGINT, signal.SIGUSR1})
        print(sys.stdin.isatty(), flush=True)
        while print(number := signal.sigwait(numbers).name, flush=True) or number == "SIGINT": pass
    """
    keyboard, terminal = os.openpty()
    with_terminal = (
        "import os, sys; os.login_tty(os.dup(0)); os.dup2(int(sys.argv[1]), 1); os.execv(sys.argv[2], sys.argv[2:])"
    )
    reading, writing = os.pipe()
    command = [*COMMAND, "run", "--upstream", engine.url, "--", sys.executable, "-c", program]
    launcher = [sys.executable, "-c", with_terminal, str(writing)]
    with subprocess.Popen([*launcher, *command], stdin=terminal, pass_fds=[writing]) as process:
        os.close(terminal), os.close(writing)
        with os.fdopen(reading) as output, os.fdopen(keyboard, "wb", buffering=0) as keys:
            assert output.readline() == "True\n"
            process.send_signal(
                signal.SIGSTOP
            )  # so that a second SIGINT, from callmend, would not merge with the first
            keys.write(b"\x03")
            assert output.readline() == "SIGINT\n"
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGUSR1)
            assert (output.read(), process.wait(30)) == ("SIGUSR1\n", 0)


def test_a_missing_command_is_named(engine):
    result = run("run", "--upstream", engine.url, "--", "no-such-agent")
    assert (result.returncode, "Cannot run 'no-such-agent'" in result.stderr) == (127, True)


def test_a_known_agent_gets_the_first_model_that_can_chat(engine, tmp_path):
    engine.answers("/api/version", {"version": "0.9.0"})
    engine.answers("/v1/models", {"data": [{"id": "embed"}, {"id": "chat"}]})
    can = {"embed": ["embedding"], "chat": ["completion"]}
    engine.routes["/api/show"] = lambda exchange: exchange.json({"capabilities": can[exchange.asked["model"]]})
    agent = tmp_path / "opencode"
    agent.write_text('#!/bin/sh\necho "$OPENCODE_CONFIG_CONTENT"')
    agent.chmod(0o700)
    assert json.loads(run("run", "--upstream", engine.url, "--", agent).stdout)["model"] == "callmend/chat"


def test_the_users_keys_and_http_proxy_are_kept_out():
    own = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "secret") | {"NO_PROXY": "a"}
    variables = own | common_variables(Endpoint("http://127.0.0.1:1", "none", []), own)
    assert ("secret" in variables.values(), variables["no_proxy"]) == (False, "a,127.0.0.1")


@pytest.mark.parametrize("agent", AGENTS)
def test_the_proxys_key_is_in_no_argument(agent, tmp_path):
    assert "secret" not in str(AGENTS[agent](Endpoint("http://127.0.0.1:1", "secret", ["m"]), tmp_path).arguments)
