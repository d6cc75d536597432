import os
import re
import signal
import subprocess

from callmend.bench.demo import SCENES, played
from tests.support.chat import HTTP
from tests.support.process import COMMAND, run


async def test_the_proxy_runs_the_calls_and_leaves_the_quotations():
    async with played() as (scenes, _):
        assert not any(scene.direct.get("tool_calls") for scene in scenes)
        for scene in scenes:
            assert scene.proxied == scene.direct if "must not run" in scene.title else scene.proxied["tool_calls"]


def test_the_command_shows_both_sides(tmp_path):
    shown = run("demo", cwd=tmp_path).stdout
    assert (shown.count("With callmend"), shown.count("runs "), shown.count("nothing runs")) == (7, 14, 9)


def test_it_opens_the_inspector_on_its_turns():
    environment = os.environ | {"BROWSER": "echo"}
    with subprocess.Popen([*COMMAND, "demo", "--open"], stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            opened = next(line.strip() for line in process.stdout if re.fullmatch(r"http://\S+\n", line))
            news = HTTP.get(opened + "turns").json()
        finally:
            process.send_signal(signal.SIGINT)
    assert ([turn["model"] for turn in news["turns"]], news["totals"]["second_chances"]) == (list(SCENES), 1)
    assert process.returncode == 0
