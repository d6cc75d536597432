"""Put a sample of the Berkeley leaderboard's questions to a model, and print the results of its checker as JSON.

This runs in the judges' own environment: python berkeley.py URL MODEL QUESTIONS_PER_CATEGORY
"""

import json
import random
import sys
from types import SimpleNamespace

import httpx

# The package's table of models imports every vendor's client, and torch. Its checker reads one flag from that table.
sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(
    MODEL_CONFIG_MAPPING={"local": SimpleNamespace(underscore_to_dot=True)}
)

from bfcl_eval.constants.enums import Language, ModelStyle  # noqa: E402
from bfcl_eval.constants.type_mappings import GORILLA_TO_OPENAPI  # noqa: E402
from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker  # noqa: E402
from bfcl_eval.model_handler.utils import convert_to_tool  # noqa: E402
from bfcl_eval.utils import load_dataset_entry, load_ground_truth_entry  # noqa: E402

NO_CALL = "live_irrelevance"
CATEGORIES = ("live_simple", "live_multiple", "live_parallel", NO_CALL)


def calls_made(url, model, question):
    """Ask the question and return the calls, or None if the request fails or a call's arguments are not JSON."""
    tools = convert_to_tool(question["function"], GORILLA_TO_OPENAPI, ModelStyle.OPENAI_COMPLETIONS)
    body = {"model": model, "messages": question["question"][0], "tools": tools}
    body |= {"temperature": 0, "seed": 42, "max_tokens": 256}
    response = httpx.post(f"{url}/chat/completions", json=body, timeout=1800)
    try:
        calls = response.raise_for_status().json()["choices"][0]["message"].get("tool_calls") or []
        return [{call["function"]["name"]: json.loads(call["function"]["arguments"])} for call in calls]
    except (httpx.HTTPStatusError, ValueError) as error:
        print(f"{question['id']} counts as wrong: {error}", file=sys.stderr)
        return None


def results(url, model, category, count):
    questions = [question for question in load_dataset_entry(category) if question["function"]]
    answers = {} if category == NO_CALL else {a["id"]: a["ground_truth"] for a in load_ground_truth_entry(category)}
    for question in random.Random(0).sample(questions, min(count, len(questions))):
        calls = calls_made(url, model, question)
        if category == NO_CALL:
            yield calls == []
        else:
            answer = answers[question["id"]]
            yield (
                bool(calls)
                and ast_checker(question["function"], calls, answer, Language.PYTHON, category, "local")["valid"]
            )


if __name__ == "__main__":
    url, model, count = sys.argv[1:]
    print(json.dumps({category: list(results(url, model, category, int(count))) for category in CATEGORIES}))
