"""The laws that every rewrite for a template keeps."""

import copy
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.engines.evidence import Prompting
from callmend.turn.request.rewrites import REWRITES, rewritten
from callmend.turn.request.roles import in_plain_roles
from callmend.turn.values import Fix
from tests.support.chat import TOOLS
from tests.support.templates import Template

# A turn is a role, or the number of calls that the assistant makes and gets results for.
TURNS = st.lists(st.sampled_from(["system", "developer", "user", "assistant", 1, 2, 3]), min_size=1, max_size=8)
FIXES = st.frozensets(st.sampled_from([*REWRITES, Fix.PLAIN_ROLES]), max_size=4)


def conversation(turns):
    messages = []
    for at, turn in enumerate(turns):
        if isinstance(turn, str):
            messages.append({"role": turn, "content": f"said{at}"})
            continue
        ids = [f"call_long_id_{at}{number}" for number in range(turn)]
        functions = [{"name": "read_file", "arguments": f'{{"path": "called{at}{n}"}}'} for n in range(turn)]
        calls = [{"id": each, "function": function} for each, function in zip(ids, functions, strict=True)]
        messages.append({"role": "assistant", "content": f"said{at}" if at % 2 else "", "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": each, "content": f"got{at}{n}"} for n, each in enumerate(ids)]
    return messages


def after(fixes, turns):
    return rewritten({"tools": TOOLS, "messages": conversation(turns)}, fixes, Prompting())


def words_in(messages):
    texts = [[message.get(key) for key in ("thinking", "content", "tool_calls")] for message in messages]
    return re.findall(r"(?:said|called|got)\d+", json.dumps(texts))


@given(TURNS, FIXES)
def test_nothing_is_lost_or_doubled_and_the_request_is_left_as_it_was(turns, fixes):
    body = {"tools": TOOLS, "messages": conversation(turns)}
    before = copy.deepcopy(body)
    words = words_in(rewritten(body, fixes, Prompting())["messages"])
    assert body == before
    assert sorted(words) == sorted(words_in(body["messages"]))
    assert Fix.ONE_CALL_A_TURN in fixes or words == words_in(body["messages"])


@given(TURNS, TURNS, FIXES)
def test_a_longer_task_keeps_the_prompt_of_its_start(opening, more, fixes):
    fixes -= {Fix.TEXT_IN_THOUGHT}  # this template drops thoughts once the user has spoken
    earlier, later = (Template()(after(fixes, turns)) for turns in ([*opening, 1], [*opening, 1, *more]))
    assert later.startswith(earlier.removesuffix("</turn><assistant>"))


@given(TURNS, FIXES)
def test_no_turn_is_added_for_the_assistant_but_to_split_its_calls(turns, fixes):
    def count(messages):
        return sum(message["role"] == "assistant" for message in messages)

    assert count(after(fixes - {Fix.ONE_CALL_A_TURN}, turns)["messages"]) <= count(conversation(turns))


@given(TURNS)
def test_plain_roles_alternate_from_the_users_turn_on(turns):
    plain = after(frozenset({Fix.PLAIN_ROLES}), turns)["messages"]
    initials = "".join(message["role"][0] for message in plain)
    assert re.match("s?u", initials)
    assert not re.search("uu|aa|tu|.s|d", initials)
    assert in_plain_roles(plain) == plain


def test_words_that_join_a_result_say_whose_they_are():
    *_, result = after(frozenset({Fix.PLAIN_ROLES}), ["user", 1, "system", "user"])["messages"]
    assert result["content"] == "got10\n\n[System message]\n\nsaid2\n\n[User message]\n\nsaid3"


def test_the_tools_are_repeated_only_once_the_template_would_lose_them():
    fixes = frozenset({Fix.TOOLS_REPEATED})
    assert after(fixes, ["system", "user"])["messages"] == conversation(["system", "user"])
    body = after(fixes, ["system", "user", 1])
    assert body["tools"] == TOOLS
    assert re.match("said0.*Does get_weather", body["messages"][0]["content"], re.DOTALL)


def test_calls_are_written_in_the_templates_own_syntax_where_it_is_known():
    body = {"messages": conversation(["user", 1])}
    _, reply, _ = rewritten(body, frozenset({Fix.CALLS_AS_TEXT}), Prompting(), "<do>{name} {arguments}</do>")[
        "messages"
    ]
    assert reply == {"role": "assistant", "content": 'said1\n<do>read_file {"path": "called10"}</do>'}
