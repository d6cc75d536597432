"""`callmend eval` on real engines: its figures, its page and its recordings tell of the same episodes."""

import json
import subprocess

from tests.bench.eval.kit import episodes_on
from tests.support.process import COMMAND

SUITE = """
[tools.get_weather]
description = "Get the current weather in a city."
parameters.city.type = "string"
result = "17 degrees and fog"

[[items]]
id = "paris"
prompt = "What is the weather in Paris?"
expect = [{ tool = "get_weather", arguments.city = "Paris" }]

[[items]]
id = "wrong-city"  # the prompt leads to a valid call that is not the one wanted
prompt = "What is the weather in Barcelona?"
expect = [{ tool = "get_weather", arguments.city = "Madrid" }]
max_steps = 2
"""


def evaluated(folder, url, *models):
    """Return the figures, and the page's episodes by their ids."""
    (folder / "weather.toml").write_text(SUITE, encoding="utf-8")
    options = ["--suite", folder / "weather.toml", "--arm", "direct", "--arm", "auto", "--trials", "1"]
    files = ["--out", folder / "out", "--html", folder / "page.html", "--json"]
    command = [*COMMAND, "eval", *models, "--upstream", url, "--max-tokens", "48", *options, *files]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    figures = json.loads(done.stdout)
    episodes = episodes_on((folder / "page.html").read_text(encoding="utf-8"))
    assert [each["fault"] for each in episodes] == [each["fault"] for each in figures["episodes"]]
    return figures, {each["id"]: each for each in episodes}


def passed(figures, model):
    return {arm: own["passed"] for arm, own in figures["models"][model]["arms"].items()}


def assert_shows_the_wrong_city(episode):
    first = episode["steps"][0]
    assert episode["outcome"] == "failed"
    assert json.loads(first["reply"]["calls"][0]["arguments"]) == {"city": "Barcelona"}
    assert first["results"] == ["17 degrees and fog"]


def test_on_ollama_a_model_that_is_refused_tools_passes_only_with_the_proxy(ollama, tmp_path):
    figures, episodes = evaluated(tmp_path, ollama.url, "granite-notools")
    assert passed(figures, "granite-notools") == {"direct": 0, "auto": 1}
    assert "does not support tools" in episodes["granite-notools/direct/weather/paris/1"]["fault"]
    assert_shows_the_wrong_city(episodes["granite-notools/auto/weather/wrong-city/1"])


def test_on_llama_server_a_healthy_model_passes_the_same_either_way(llama_granite, tmp_path):
    figures, episodes = evaluated(tmp_path, llama_granite, "granite")
    assert passed(figures, "granite") == {"direct": 1, "auto": 1}
    assert figures["models"]["granite"]["used"]["max_tokens"] == [48]
    for arm in ("direct", "auto"):
        assert_shows_the_wrong_city(episodes[f"granite/{arm}/weather/wrong-city/1"])
