import json

import pytest

from callmend.cli.run.agents import AGENTS
from callmend.cli.run.setup import Endpoint, Invocation, OfferedModel, common_variables, without_keys
from callmend.files import UserError


def endpoint(context=None, key="none"):
    return Endpoint("http://127.0.0.1:1", key, [OfferedModel("m", context)])


def test_the_users_keys_and_http_proxy_are_kept_out():
    own = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "secret") | {"NO_PROXY": "a"}
    variables = own | common_variables(endpoint(), own)
    assert ("secret" in variables.values(), variables["no_proxy"]) == (False, "a,127.0.0.1")


@pytest.mark.parametrize("agent", AGENTS)
def test_the_proxys_key_is_in_no_argument(agent, tmp_path):
    assert "secret" not in str(AGENTS[agent](endpoint(key="secret"), Invocation([], {}, tmp_path)).arguments)


def test_opencodes_variable_is_merged_with_the_users(tmp_path):
    own = """{
        "$schema": "https://opencode.ai/config.json", // a comment
        "permission": {"bash": {"*": "ask", "rm /*/ ,}": "deny",},},
        "model": "hosted/large",
        "provider": {"callmend": {"options": {"timeout": 5, "baseURL": "elsewhere"}}} /* another */
    }"""
    setup = AGENTS["opencode"](endpoint(), Invocation([], {"OPENCODE_CONFIG_CONTENT": own}, tmp_path))
    config = json.loads(setup.variables["OPENCODE_CONFIG_CONTENT"])
    assert (config["$schema"], config["model"]) == ("https://opencode.ai/config.json", "callmend/m")
    assert list(config["permission"]["bash"].items()) == [("*", "ask"), ("rm /*/ ,}", "deny")]
    options = config["provider"]["callmend"]["options"]
    assert (options["timeout"], options["baseURL"]) == (5, "http://127.0.0.1:1/v1")


@pytest.mark.parametrize("own", ['{"permission": ', "[]"])
def test_a_variable_that_cannot_be_merged_is_not_dropped(tmp_path, own):
    with pytest.raises(UserError, match="OPENCODE_CONFIG_CONTENT"):
        AGENTS["opencode"](endpoint(), Invocation([], {"OPENCODE_CONFIG_CONTENT": own}, tmp_path))


def test_qwens_defaults_are_merged_with_the_machines(tmp_path):
    (own := tmp_path / "own.json").write_text('{"tools": {"sandbox": true}, "model": {"maxSessionTurns": 9}}')
    AGENTS["qwen"](endpoint(8000), Invocation([], {"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(own)}, tmp_path))
    model = {"maxSessionTurns": 9, "generationConfig": {"contextWindowSize": 8000}}
    assert json.loads((tmp_path / "defaults.json").read_text()) == {"tools": {"sandbox": True}, "model": model}


@pytest.mark.parametrize(
    ("context", "own", "told"),
    [(131072, "", "131072"), (32768, "", "45768"), (32768, "9000", "9000"), (None, "", None)],
)
def test_claude_code_is_told_the_context_unless_the_user_has_done_so(tmp_path, context, own, told):
    name = "CLAUDE_CODE_MAX_CONTEXT_TOKENS"
    assert AGENTS["claude"](endpoint(context), Invocation([], {name: own}, tmp_path)).variables.get(name) == told


def test_a_real_key_goes_from_any_variable_and_a_stand_in_only_from_one_for_keys():
    variables = {"X": "k-81f3c2aa", "HEADER": "Bearer k-81f3c2aa", "USER": "ollama", "MY_KEY": "ollama"}
    assert without_keys(variables, ["k-81f3c2aa", "ollama"]) == {"USER": "ollama"}
