import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata

import httpx
import pytest

from callmend.cli import serve
from callmend.settings import Settings
from tests.support.chat import HTTP, WAYS, WEATHER, bare
from tests.support.process import run, served


def test_every_setting_but_the_model_tables_has_a_flag():
    flags = inspect.signature(serve.command).parameters.keys() - {"config"}
    assert flags == Settings.model_fields.keys() - {"models"}


def test_it_greets_serves_and_logs(engine):
    engine.answers("/api/version", {"version": "0.9.0"})
    engine.says(bare(WEATHER))
    with served("--upstream", f"{engine.url}/v1") as process:
        assert f"The engine at {engine.url} answers (Ollama" in process.greeting
        label, link = process.stdout.readline().split()
        assert (label, link.partition("=")[0]) == ("Inspector:", f"{process.url}/callmend/?token")
        assert HTTP.get(link).status_code == 200
        assert WAYS[1].ask(process.url).calls == [WEATHER]
        assert "outcome=recovered" in process.stderr.readline()


def test_an_engine_that_is_down_does_not_stop_it(engine):
    engine.stop()
    with served("--upstream", engine.url) as process:
        assert "does not answer" in process.greeting
        assert WAYS[0].ask(process.url).status == 502


@pytest.mark.parametrize(
    ("host", "key", "warned"), [("0.0.0.0", None, True), ("0.0.0.0", "k", False), ("::1", None, False)]
)
def test_listening_beyond_loopback_without_a_key_is_warned_of(host, key, warned):
    assert serve.is_exposed(Settings(api_key=key), host) == warned


def wait_until_closed(url):
    """A server closes its port as the first step of stopping."""
    with suppress(httpx.TransportError):
        for _ in range(1000):
            HTTP.get(f"{url}/callmend/health")
        pytest.fail("the proxy still takes requests")


@pytest.mark.parametrize(("grace", "finishes"), [(60, True), (0, False)])
def test_sigterm_lets_running_turns_finish_up_to_a_limit(engine, grace, finishes):
    begun, is_stopping = threading.Event(), threading.Event()

    def script(exchange):
        begun.set()
        if finishes and is_stopping.wait(60):
            exchange.say("Finished.")
        else:
            exchange.is_hung_up_on(60)

    engine.script = script
    with served("--upstream", engine.url, "--shutdown-grace", grace) as process, ThreadPoolExecutor() as pool:
        asking = pool.submit(WAYS[0].ask, process.url)
        assert begun.wait(10)
        process.terminate()
        wait_until_closed(process.url)
        is_stopping.set()
        process.wait(60)
        assert (asking.result().status, asking.result().content) == ((200, "Finished.") if finishes else (503, ""))
        assert "Traceback" not in process.stderr.read()


def test_mistakes_get_a_message_and_no_traceback(engine):
    for arguments, message in [
        (["--port", engine.server_port, "--upstream", engine.url], "own address"),
        (["--upstream", engine.url, "--upstream", engine.url + "/b"], "--upstream is given more than once"),
        (["--tools", "magic"], "Bad value for tools in the command line"),
    ]:
        result = run("serve", *arguments)
        assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_version():
    assert run("--version").stdout == f"callmend {metadata.version('callmend')}\n"
