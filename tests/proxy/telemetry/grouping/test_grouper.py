import json
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.parsers import Conversation
from callmend.proxy.telemetry.grouping import Grouper, footprint_of, task_of
from tests.support.chat import TOOLS, tool

SUMMARY = "The user wants the failing test in parser.py fixed.\nSo far the fault has been traced to the tokenizer."
NUMBERS = count()


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def called(name, call_id="call_0", **arguments):
    call = {"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def add(grouper, messages, answer, tools=TOOLS):
    return grouper.add(footprint_of(f"turn-{next(NUMBERS)}", Conversation(messages), tools, answer))


class Agent:
    def __init__(self, grouper, *opening):
        self.grouper = grouper
        self.messages = [{"role": "system", "content": "You are an agent."}, *opening]

    def step(self, answer, result="a.py and b.py are in this folder", reminder=()):
        membership = add(self.grouper, [*self.messages, *reminder], answer)
        self.messages.append(answer)
        if answer.get("tool_calls"):
            self.messages.append({"role": "tool", "content": result})
        return membership

    def works(self, steps=3):
        return [self.step(called("read_file", path=f"{number}.py")) for number in range(steps)][-1]


@given(st.lists(st.integers(0, 3), max_size=30), st.sampled_from(["", "call_0"]), st.booleans())
def test_agents_that_make_the_same_calls_keep_their_own_tasks(order, call_id, reminds):
    grouper = Grouper()
    agents = [Agent(grouper, user("<env>Linux</env>"), user(f"Do task {number}.")) for number in range(4)]
    reminder = [user("Keep your list of steps up to date.")] if reminds else []
    pairs = {(n, agents[n].step(called("list_files", call_id), reminder=reminder)) for n in order}
    assert len(pairs) == len(set(order)) == len({membership for _, membership in pairs})


def test_two_runs_of_one_task_stay_two():
    grouper = Grouper()
    agents = [Agent(grouper, user("Fix it.")) for _ in range(2)]
    names = [agent.step(called("read_file", path=f"{n}.py")).conversation for n in range(3) for agent in agents]
    assert sorted(map(names.count, set(names))) == [3, 3]


def test_an_equal_call_alone_joins_nothing():
    grouper = Grouper()
    first = Agent(grouper, user("Fix the tests.")).step(called("list_files"))
    unseen = Agent(grouper, user("Write the docs."), called("list_files"), {"role": "tool", "content": "a.py"})
    assert unseen.step(said("Done.")).conversation != first.conversation


def test_a_random_id_joins_turns_whose_history_the_agent_rewrote():
    grouper = Grouper()
    first = Agent(grouper, user("Fix it.")).step(called("read_file", "call_x7Gh2kPq", path="a"))
    rewritten = [user("[Earlier messages were cut.]"), called("read_file", "callx7Gh2kPq", path="/work/a")]
    assert Agent(grouper, *rewritten, user("Go on.")).step(said("Done.")).conversation == first.conversation


def test_stripped_thinking_and_a_changed_system_prompt_keep_a_conversation_whole():
    agent = Agent(Grouper(), user("Hello."))
    first = agent.step(said("<think>Greet back.</think>\nHi there."))
    agent.messages = [{"role": "system", "content": "It is noon."}, user("Hello."), said("Hi there."), user("Bye.")]
    assert agent.step(said("Bye.")) == first


@pytest.mark.parametrize("way", ["with tools", "without tools", "as a transcript"])
@pytest.mark.parametrize("keeps_last_step", [False, True])
def test_the_halves_of_a_compaction_are_one_conversation(way, keeps_last_step):
    grouper = Grouper()
    agent, other = Agent(grouper, user("Fix the parser.")), Agent(grouper, user("Write the docs."))
    before = agent.works()
    other.works()
    messages = [*agent.messages, user("Sum up the conversation.")]
    if way == "as a transcript":
        messages = [user("\n".join(f"[{message['role']}] {message['content']}" for message in messages))]
    summary = add(grouper, messages, said(f"<summary>\n{SUMMARY}\n</summary>"), TOOLS if way == "with tools" else [])
    kept = agent.messages[-2:] if keeps_last_step else []
    second_half = Agent(grouper, user(f"This is what happened so far:\n{SUMMARY}"), *kept)
    after = [second_half.step(called("read_file", path=path)) for path in "xy"]
    assert {each.conversation for each in (summary, *after)} == {before.conversation}
    assert [each.is_compacted for each in after] == [True, False]


def test_an_answer_that_another_agent_is_given_is_no_compaction():
    grouper = Grouper()
    agent = Agent(grouper, user("Fix the parser."))
    agent.works()
    first = agent.step(said(SUMMARY))
    reviewer = add(grouper, [user(f"Review this:\n{SUMMARY}")], said("Fine."), [tool("approve", {})])
    assert reviewer.conversation != first.conversation


def test_a_request_for_a_title_is_no_step():
    grouper = Grouper()
    agent = Agent(grouper, user("Fix the parser."))
    step = agent.works()
    title = add(grouper, [*agent.messages, user("Give this a title.")], said("Parser fix"), [])
    assert (title.conversation, title.is_side_request) == (step.conversation, True)
    assert agent.step(said("Done.")) == step
    assert add(grouper, [user("Name this: Fix the parser.")], said("Parser fix"), []).conversation != step.conversation


def test_a_last_turn_without_tools_is_a_step():
    grouper = Grouper()
    agent = Agent(grouper, user("Fix the parser."))
    assert agent.works() == add(grouper, agent.messages, said("I am out of steps."), [])


def test_only_a_request_that_got_no_answer_is_continued_by_its_copy():
    grouper = Grouper()
    names = [add(grouper, [user("Hi.")], said(text)).conversation for text in ("", "Hello.", "Hello.")]
    assert names[0] == names[1] != names[2]


def parts(*texts):
    return user([{"type": "text", "text": text} for text in texts])


@pytest.mark.parametrize(
    "messages",
    [
        [user("Fix it.")],
        [user("Fix it.\n<environment_details>\n# Open tabs\n</environment_details>")],
        [parts("<task>\nFix it.\n</task>", "# Keep a list", "<environment_details>a.py</environment_details>")],
        [parts("<system-reminder>\nBe brief.\n</system-reminder>", "Fix it.")],
        [user("# AGENTS.md\n<INSTRUCTIONS>\nTabs.\n</INSTRUCTIONS>"), user('<env os="x">a</env>'), user("Fix it.")],
        [user("Fix it."), user("Reminder: the time is 09:00.")],
        [user("Fix it."), called("list_files"), {"role": "tool", "content": "a"}, user("Reminder: keep going.")],
        [user("Fix it."), said("<list_files/>"), user("[list_files] Result:\na.py"), user("Reminder: keep going.")],
        [user("This is the context."), said("Got it."), user("Fix it.")],
        [user("Fix it."), said("Hm."), user("<environment_details>a.py</environment_details>")],
    ],
)
def test_the_task_is_the_users_own_words(messages):
    assert task_of(Conversation(messages)) == "Fix it."


def test_tags_in_a_sentence_are_the_users_words():
    text = "Why is <b>this</b> bold?\n<br> too"
    assert task_of(Conversation([user(text)])) == text
