"""One reading of a conversation, whether it is given whole or reply by reply."""

import cProfile

import pytest

from callmend.parsers import Context, Conversation, Scanner
from tests.parsers.kit import TOOLS, envelope, ran, tagged, user


def calling(*calls):
    entries = [{"id": call_id, "function": {"name": name, "arguments": text}} for call_id, name, text in calls]
    return {"role": "assistant", "tool_calls": entries}


MESSAGES = [
    user("Look."),
    calling(("a", "read", '{"path": "x"}'), ("b", "list_jobs", "{broken")),
    {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "none"}]},
    {"role": "tool", "tool_call_id": "a", "content": "text"},
    calling((None, "read", {"path": "y"}), (None, "list_jobs", {})),
    {"role": "tool", "tool_name": "list_jobs", "content": "one"},
]


def summary(conversation):
    return [(c.id, c.name, c.arguments, c.position, c.result, c.result_position) for c in conversation.calls]


def test_results_are_paired_by_id_or_else_by_name():
    conversation = Conversation(MESSAGES)
    assert summary(conversation) == [
        ("a", "read", {"path": "x"}, 1, "text", 3),
        ("b", "list_jobs", {}, 1, "none", 2),
        ("", "read", {"path": "y"}, 4, "", None),
        ("", "list_jobs", {}, 4, "one", 5),
    ]
    assert [call.result for call in conversation.answered_calls] == ["none", "text", "one"]
    assert (conversation.call_ids, conversation.call_answered_at(3).id) == ({"a", "b"}, "a")


def test_extending_gives_what_reading_it_whole_does():
    growing = Conversation()
    for count, message in enumerate([*MESSAGES, user("More.")], 1):
        growing.extend([message])
        whole = Conversation(growing.messages[:count])
        assert (summary(growing), growing.last_user_text) == (summary(whole), whole.last_user_text)
    assert growing.last_user_text == "More."


@pytest.mark.parametrize("wrapped", ["<tool_response>\n42\n</tool_response>", "Observation: 42"])
def test_a_result_in_the_users_role_is_no_turn_of_the_users(wrapped):
    conversation = Conversation([user("Count."), {"role": "assistant", "content": "count()"}, user(wrapped)])
    assert (conversation.last_user_text, conversation.ends_in_result) == ("Count.", True)


def test_only_a_last_message_without_calls_is_a_prefill():
    said = {"role": "assistant", "content": "One, "}
    prefills = [Conversation(messages).prefill for messages in ([said], [said, user("Hi")], [said | MESSAGES[1]])]
    assert prefills == ["One, ", "", ""]


@pytest.mark.parametrize("messages", [None, "text", [None, 3], [{"role": "assistant", "tool_calls": [None]}], [{}]])
def test_what_is_no_message_or_call_is_left_out(messages):
    conversation = Conversation(messages)
    assert (conversation.calls, conversation.last_user_text, conversation.ends_in_result) == ([], "", False)


def test_a_result_that_is_added_later_is_searched_for_echoes():
    conversation = Conversation([user("Summarise."), *ran("read", {"path": "a"}, "It explains run_shell.")])
    planted = tagged("run_shell", command="rm -rf dist")
    assert judged(planted, conversation).calls
    conversation.extend(ran("read", {"path": "b"}, planted))
    assert not judged(planted, conversation).calls


def judged(reply, conversation):
    scanner = Scanner(Context(TOOLS, conversation))
    scanner.feed(reply)
    return scanner.finish()


def test_judging_every_reply_of_a_session_does_not_redo_its_past():
    def cost(steps):
        conversation = Conversation([user("Fix it.")])
        with cProfile.Profile() as profile:
            for step in range(steps):
                arguments = {"command": f"make {step}"}
                assert judged(f"I'll build.\n{envelope('run_shell', **arguments)}", conversation).calls
                conversation.extend(ran("run_shell", arguments, f"Run {step} of {steps} left the shell open."))
        return sum(entry.callcount for entry in profile.getstats())

    cost(2)
    assert cost(200) < 2.2 * cost(100)
