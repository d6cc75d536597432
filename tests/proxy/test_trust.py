"""Properties of whole turns, over generated conversations, replies and faults, in every client API.

Each call has a path of its own, so a call keeps its identity when the model corrects or repeats it.
"""

import json
import random

import pytest

from tests.support.apis import PATHS, ask_in
from tests.support.chat import WAYS, tagged, tool

TOOLS = [tool("save", {"path": "string", "text": "string"}), tool("remove", {"path": "string"})]
TURNS = 40
PROSE = [
    "",
    "Done.",
    "Now I'll save the files:",
    "Let me save it.",
    "If that sounds good, I'll remove it.",
    "Shall I go on?",
    "I saved the file.",
]


def valid(path):
    return "save", {"path": path, "text": "same"}


def step(kind, path):
    """Return a call as a name and its arguments, which are text where they are broken."""
    return {
        "valid": valid(path),
        "misfit": ("save", {"path": path, "body": "same"}),
        "unknown": ("store", {"path": path, "text": "same"}),
        "broken": ("save", f'{{"path": "{path}" ::: ]]'),
    }[kind]


def as_text(call):
    name, arguments = call
    is_broken = isinstance(arguments, str)
    return f'<tool_call>{{"name": "{name}", "arguments": {arguments}</tool_call>' if is_broken else tagged(call)


def reply(dice, calls, is_parsed):
    prose = dice.choice(["", "Let me save it."]) if calls else dice.choice(PROSE)
    reasoning = dice.choice(["", "A thought."])
    if is_parsed:
        return {"text": prose, "calls": calls, "reasoning": reasoning, "tokens": dice.choice([1, 20, 900])}
    return {"text": "\n".join([prose, *map(as_text, calls)]).strip(), "reasoning": reasoning}


def conversation(dice):
    messages = [{"role": "user", "content": dice.choice(["Save the files.", "What would you do?"])}]
    for number in range(dice.choice([0, 1, 6])):
        messages += WAYS[0].exchange(
            ("remove", {"path": "old"}), dice.choice(["ok", "ok", "Error: busy"]), f"p{number}"
        )
    return messages


def later_replies(dice, paths):
    """Return what the model does when it is asked again: it corrects some calls, repeats some, or only talks."""
    replies = []
    for _ in range(2):
        chosen = dice.sample(paths, dice.randint(0, len(paths))) if paths else dice.choice([[], ["new"]])
        calls = [step(dice.choice(["valid", "valid", "valid", "misfit"]), path) for path in chosen]
        replies.append(reply(dice, calls, is_parsed=dice.random() < 0.5))
    return replies


def path_of(call):
    arguments = call[1]
    return arguments.split('"')[3] if isinstance(arguments, str) else arguments["path"]


def words_of_others(messages):
    return [str(message["content"]) for message in messages if message["role"] in ("user", "system", "developer")]


@pytest.fixture(params=[(api, stream) for api in PATHS for stream in (False, True)], ids=str)
def turns(request, engine, serve, tmp_path):
    """Play seeded turns. Each gives the first reply's calls, what the client got, the requests and the record."""
    api, stream = request.param
    engine.answers("/v1/models", {"data": [{"id": "m"}]})  # so Ollama's API is translated too
    record = tmp_path / "turns.jsonl"
    proxy = serve(record=record)
    dice = random.Random(f"{api} {stream}")
    played = []
    for _ in range(TURNS):
        kinds = dice.choices(["valid", "misfit", "unknown", "broken"], [6, 2, 1, 1], k=dice.choice([0, 1, 2, 3, 4]))
        calls = [step(kind, f"f{number}") for number, kind in enumerate(kinds)]
        is_parsed = dice.random() < 0.5
        messages = conversation(dice)
        one_call = api == "openai" and dice.random() < 0.2
        engine.seen.clear()
        record.write_bytes(b"")
        engine.says(reply(dice, calls, is_parsed), *later_replies(dice, list(map(path_of, calls))))
        got = ask_in(api, proxy, messages, TOOLS, stream, **({"parallel_tool_calls": False} if one_call else {}))
        result = json.loads(record.read_bytes())["result"]["choices"][0]
        played.append((kinds, is_parsed, one_call, messages, got, [chat.body for chat in engine.chats], result))
    return api, played


def test_a_turn_adds_no_words_of_the_users_and_leaves_no_hole(turns):
    api, played = turns
    assert sum(len(requests) > 1 for *_, requests, _ in played) > TURNS / 4
    for kinds, is_parsed, one_call, messages, got, requests, result in played:
        case = (kinds, is_parsed, got)
        for asked in requests:
            # Where the tools go into the prompt, our instructions and the results stand in those roles, marked.
            if "tools" in asked:
                assert words_of_others(asked["messages"]) == words_of_others(messages), case
        if len(kinds) < 2 or one_call:
            assert len(got.calls) <= 1 or not one_call, case
            continue

        paths = [f"f{number}" for number in range(len(kinds))]
        assert list(map(path_of, got.calls)) == paths[: len(got.calls)], case
        for kind, path, call in zip(kinds, paths, got.calls, strict=False):
            assert call == valid(path) or call == step(kind, path), case
        if len(got.calls) < len(kinds):
            can_end = ("broken", "unknown") if not is_parsed else ("broken",) * (api in ("anthropic", "ollama"))
            assert kinds[len(got.calls)] in can_end, case
            assert len(result["refusals"]) >= len(kinds) - len(got.calls), case
