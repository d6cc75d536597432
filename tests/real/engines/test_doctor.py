import json
import re
import subprocess

from tests.support.process import COMMAND

EVERYTHING = ["definitions", "calls", "results"]


def doctor(url, *models):
    done = subprocess.run([*COMMAND, "doctor", "--json", "--upstream", url, *models], capture_output=True, check=True)
    return json.loads(done.stdout)


def summary(checkup):
    template = checkup["template"]
    renders = [part for part in EVERYTHING if template[part]]
    return checkup["verdict"], renders, template["wrapper"], checkup["direct"]["right"]


def test_doctor_tells_ollamas_models_apart(ollama):
    report = doctor(ollama.url, "tiny", "tiny-notools-caller", "tiny-blind", "tiny-leak", "tiny-native")
    models = {checkup["model"]: checkup for checkup in report["models"]}
    assert report["engine"] == "Ollama"
    assert {name: summary(checkup) for name, checkup in models.items()} == {
        "tiny": ("hidden-tools", [], None, False),
        "tiny-notools-caller": ("hidden-tools", [], None, False),
        "tiny-blind": ("hidden-tools", [], None, False),
        "tiny-leak": ("lost-call", EVERYTHING, "<tool_call>", False),
        "tiny-native": ("native", EVERYTHING, "<tool_call>", True),
    }
    assert [checkup["direct"]["status"] for checkup in models.values()] == [400, 400, 200, 200, 200]
    assert {checkup["callmend"]["status"] for checkup in models.values()} == {200}
    assert all(models[name]["callmend"]["right"] for name in ("tiny-leak", "tiny-native"))
    caller = models["tiny-notools-caller"]  # so small that a prompt distracts it from its examples
    assert any(trial["right"] for trial in (caller["callmend"], *caller["modes"].values()))
    assert {checkup["context"] for checkup in models.values()} == {4096}


def test_the_command_in_a_report_makes_ollama_show_the_prompt_that_the_report_quotes(ollama):
    command = [*COMMAND, "doctor", "--upstream", ollama.url, "--max-tokens", "1", "tiny-blind"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    quoted, curl = re.search(r"Its prompt:\n(.*?) +To see it without callmend: ([^\n]*)", report, re.DOTALL).groups()
    answer = subprocess.run(curl, shell=True, capture_output=True, check=True).stdout
    prompt = json.loads(answer)["_debug_info"]["rendered_template"]
    assert "At step 1, the template hides the tools." in report
    assert re.sub(r"(?m)^ +\| ?", "", quoted).strip() == prompt.strip()


def test_doctor_tells_llama_servers_templates_apart(llama_plain, llama_tags):
    plain, tags = doctor(llama_plain), doctor(llama_tags)
    assert plain["engine"] == tags["engine"] == "llama-server"
    assert [summary(checkup) for checkup in plain["models"]] == [("hidden-tools", ["results"], None, False)]
    assert [summary(checkup) for checkup in tags["models"]] == [("no-call", EVERYTHING, "<tool_call>", False)]
    assert tags["models"][0]["context"] == 4096
