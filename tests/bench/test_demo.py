from callmend.bench.demo import play
from tests.support.process import run


async def test_the_proxy_runs_the_calls_and_leaves_the_quotations():
    scenes = await play()
    assert not any(scene.direct.get("tool_calls") for scene in scenes)
    for scene in scenes:
        assert scene.proxied == scene.direct if "must not run" in scene.title else scene.proxied["tool_calls"]


def test_the_command_shows_both_sides(tmp_path):
    shown = run("demo", cwd=tmp_path).stdout
    assert (shown.count("With callmend"), shown.count("runs "), shown.count("nothing runs")) == (6, 12, 8)
