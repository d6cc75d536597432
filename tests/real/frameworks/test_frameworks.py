"""The programs in docs/frameworks.md, as they stand and in variants, with a model that writes every call as text."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.real.agents.packages import Npm, PyPI, search_path
from tests.support.chat import bare

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "frameworks.md").read_text(encoding="utf-8")
PROXY, ENGINE = "http://127.0.0.1:11435", "http://127.0.0.1:11434"

CALLMEND = f"--editable={ROOT}"
PACKAGES = {
    "pydantic-ai": PyPI("pydantic-ai-slim", "2.82.0", ("pydantic-ai-slim[openai]", CALLMEND)),
    "LangChain": PyPI("langchain", "1.7.1", ("langchain-openai==1.8.11", "langchain-ollama==1.2.0", CALLMEND)),
    "OpenAI Agents SDK": PyPI("openai-agents", "0.28.0", (CALLMEND,)),
    "Vercel AI SDK": Npm("ai", "7.1.5", ("@ai-sdk/openai@4.0.133", "zod@4.6.7")),
}


def with_no_server(client):
    imports = "import openai\nfrom callmend import Transport\n"
    return {
        PROXY: ENGINE,
        "class Weather": f"{imports}class Weather",
        'api_key="none"': f'api_key="none", http_client=openai.{client}(transport=Transport())',
    }


# What to replace in the page's program.
VARIANTS = {
    "pydantic-ai": {
        "Responses": {"OpenAIChatModel": "OpenAIResponsesModel"},
        "streamed": {"run_sync": "run_stream_sync", ".output)": ".get_output())"},
        "JSON format": {"import Agent": "import Agent, NativeOutput", "=Weather": "=NativeOutput(Weather)"},
        "no server": with_no_server("DefaultAsyncHttpxClient"),
    },
    "LangChain": {
        "Ollama": {"langchain_openai": "langchain_ollama", "ChatOpenAI": "ChatOllama", '/v1", api_key="none': ""},
        "streamed": {'"none"': '"none", streaming=True'},
        "JSON format": {
            "class Weather": "from langchain.agents.structured_output import ProviderStrategy\nclass Weather",
            "=Weather": "=ProviderStrategy(Weather)",
        },
        "no server": with_no_server("DefaultHttpxClient"),
    },
    "OpenAI Agents SDK": {
        "Chat Completions": {"OpenAIResponsesModel": "OpenAIChatCompletionsModel"},
        "streamed": {
            "print(Runner.run_sync(": "import asyncio\nasync def main():\n result = Runner.run_streamed(",
            ".final_output)": "\n async for _ in result.stream_events(): pass\n print(result.final_output)\n"
            "asyncio.run(main())",
        },
        "no server": with_no_server("DefaultAsyncHttpxClient"),
    },
    "Vercel AI SDK": {
        "Responses": {".chat(": "("},
        "streamed": {"generateText": "streamText"},
    },
}
CASES = [(name, variant) for name in PACKAGES for variant in ("as it stands", *VARIANTS[name])]


def program_under(heading):
    return re.search(rf"^## {heading}\n.*?^```\w+\n(.*?)^```", PAGE, re.S | re.M)[1]


def model(exchange):
    """It knows the degrees only from the tool's result."""
    results = json.dumps([message for message in exchange.asked["messages"] if message["role"] == "tool"])
    names = [tool["function"]["name"] for tool in exchange.asked.get("tools", ())]
    if not (degrees := re.search(r"(\d+) degrees", results)):
        return exchange.say("I will look it up.\n" + bare(("get_weather", {"city": "Paris"})))
    answer = {"city": "Paris", "degrees": int(degrees[1])}
    typed = next((name for name in names if name != "get_weather"), None)
    return exchange.say(bare((typed, answer)) if typed else json.dumps(answer))


@pytest.fixture
def run(engine, tmp_path):
    engine.script = model

    def run(package, program, proxy):
        package.install()
        command = ["node", "--input-type=module"] if isinstance(package, Npm) else ["python"]
        program = program.replace(PROXY, proxy).replace(ENGINE, engine.url)
        env = {"PATH": search_path(package.path()), "HOME": str(tmp_path)}
        options = {"cwd": package.folder, "env": env, "timeout": 400}
        return subprocess.run(command, input=program, capture_output=True, text=True, **options)

    return run


@pytest.mark.parametrize(("framework", "variant"), CASES)
def test_the_tool_runs_and_the_answer_is_typed(run, proxy, framework, variant):
    program = program_under(framework)
    for old, new in VARIANTS[framework].get(variant, {}).items():
        assert old in program
        program = program.replace(old, new)
    done = run(PACKAGES[framework], program, proxy)
    assert done.stdout.strip() in ("city='Paris' degrees=17", "{ city: 'Paris', degrees: 17 }"), done.stderr


@pytest.mark.parametrize("framework", PACKAGES)
def test_the_tool_does_not_run_without_callmend(run, engine, framework):
    engine.says(model, model, lambda exchange: exchange.refuse(400, "Enough."))  # LangChain would go on asking
    assert run(PACKAGES[framework], program_under(framework), engine.url).returncode == 1
    assert {message["role"] for message in engine.chats[-1].body["messages"]} & {"user", "tool"} == {"user"}
