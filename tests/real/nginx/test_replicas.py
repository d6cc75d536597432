"""Two replicas behind real nginx, with the configuration that the project ships."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.chat import HTTP, QUESTION, WAYS, WEATHER, bare
from tests.support.process import served

SHIPPED = Path(__file__).parents[3] / "deploy" / "nginx.conf"


@pytest.fixture
def balanced(engine, tmp_path):
    """The balancer's URL, and the replicas."""
    nginx = shutil.which("nginx") or pytest.fail("Install nginx, such as with `apt-get install nginx`.")
    with socket.create_server(("127.0.0.1", 0)) as spare, ExitStack() as stack:
        replicas = [stack.enter_context(served("--upstream", engine.url)) for _ in range(2)]
        port, site = spare.getsockname()[1], SHIPPED.read_text()
        spare.close()
        for shipped, real in zip((11435, 11436, 11437), (port, *(r.url.split(":")[2] for r in replicas)), strict=True):
            site = site.replace(f":{shipped};", f":{real};")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders}\n{site} }}"
        # Started by root, nginx looks up its built-in user's group, which a system may lack.
        (tmp_path / "nginx.conf").write_text(f"user root; {main}")
        process = stack.enter_context(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
        stack.callback(process.terminate)
        while not (tmp_path / "pid").exists():
            assert process.poll() is None
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}", replicas


def test_either_replica_takes_any_turn_and_one_may_stop(engine, balanced):
    url, replicas = balanced
    engine.script = lambda e: e.say("Mild." if e.asked["messages"][-1]["role"] == "tool" else bare(WEATHER))

    def converse():
        for way in WAYS:
            assert way.ask(url).calls == [WEATHER]
            assert way.ask(url, messages=QUESTION + way.exchange(WEATHER, "19")).content == "Mild."

    converse()
    assert all("callmend_turns_total{" in HTTP.get(f"{replica.url}/callmend/metrics").text for replica in replicas)
    replicas[0].terminate()
    replicas[0].wait(10)
    converse()
    assert WAYS[0].ask(url, {"Host": "example.test"}).status == 403


@pytest.mark.parametrize("headers", [{}, {"authorization": "Bearer mine"}])
def test_a_chain_of_responses_stays_on_the_replica_that_stores_it(engine, balanced, headers):
    url, _ = balanced
    previous = None
    for _ in range(4):
        request = {"model": "m", "input": "Go on.", "previous_response_id": previous}
        previous = HTTP.post(f"{url}/v1/responses", json=request, headers=headers).raise_for_status().json()["id"]
    assert len(engine.chats[-1].body["messages"]) == 7
