"""The Vercel AI SDK with its default provider and no options, which speaks Responses and refers to stored items."""

import subprocess

import pytest

from tests.real.agents.packages import Npm, search_path
from tests.support.chat import WEATHER, bare

SDK = Npm("ai", "7.1.21", ("@ai-sdk/openai@4.0.145", "zod@4.6.7"))
PROGRAM = """
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const tools = {
  get_weather: tool({ inputSchema: z.object({ city: z.string() }), execute: async () => "17 degrees" }),
  shell: openai.tools.shell({
    execute: async ({ action }) => ({
      output: [{ stdout: `ran ${action.commands}`, stderr: "", outcome: { type: "exit", exitCode: 0 } }],
    }),
  }),
  apply_patch: openai.tools.applyPatch({
    execute: async ({ operation }) => ({ status: "completed", output: `wrote ${operation.diff}` }),
  }),
};
const result = await ASK({ model: openai("m"), tools, stopWhen: stepCountIs(5), prompt: "Plan my day." });
console.log(await result.text);
"""


@pytest.mark.parametrize("function", ["generateText", "streamText"])
def test_a_tool_loop_runs_and_the_model_sees_all_of_it(engine, proxy, tmp_path, function):
    engine.says(
        {"text": f"Let me check.\n{bare(WEATHER)}", "reasoning": "The tool fits."},
        bare(("shell", {"commands": ["date"]})),
        bare(("apply_patch", {"type": "create_file", "path": "plan.txt", "diff": "+walk"})),
        "Take a walk.",
    )
    SDK.install()
    env = {
        "PATH": search_path(SDK.path()),
        "HOME": str(tmp_path),
        "OPENAI_BASE_URL": f"{proxy}/v1",
        "OPENAI_API_KEY": "none",
    }
    done = subprocess.run(
        ["node", "--input-type=module"],
        input=PROGRAM.replace("ASK", function),
        cwd=SDK.folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.stdout.strip() == "Take a walk.", done.stderr
    messages = engine.chats[-1].body["messages"]
    assert (messages[1]["reasoning"], messages[1]["content"].strip()) == ("The tool fits.", "Let me check.")
    assert [message["role"] for message in messages] == ["user", *["assistant", "tool"] * 3]
    assert [message["content"] for message in messages[2::2]] == ["17 degrees", "Exit code: 0\nran date", "wrote +walk"]
