"""A reply that commits to a step is asked again. One that leaves the next move to the user is not. Model-labelled."""

import pytest

from callmend.parsers import Conversation, asks_or_offers, commits_to_step, ends_before_step
from tests.parsers.kit import ran, user

STEP = "Now I'll run the tests:"


def midway(request="Fix the build.", result="1 failed"):
    return Conversation([user(request), *ran("run_shell", {"command": "make"}, result)])


@pytest.mark.parametrize(
    "reply",
    [
        STEP,
        "**Running the tests:**",
        "现在运行测试：",
        "Ich prüfe jetzt die Datei:",
        "Let me see what happens when the file is empty:",
        "Let me check if the file exists:",
        "Let me run the tests once more:",
        "You're right. Let me fix the `x ? a : b` line:",
    ],
    ids=ascii,
)
def test_a_step_before_a_colon_may_be_continued_after_a_result(reply):
    assert commits_to_step(reply, midway()) and ends_before_step(reply, midway())
    at_the_start = Conversation([user("Fix the build.")])
    assert commits_to_step(reply, at_the_start) and not ends_before_step(reply, at_the_start)


@pytest.mark.parametrize("result", ["The user said no.", "Command rejected", '{"status": "cancelled"}'])
def test_a_result_of_a_few_words_may_be_a_rejection(result):
    assert not commits_to_step(STEP, midway(result=result))
    assert commits_to_step(STEP, midway(result="1 failed: the login was rejected.\n" + "at auth.py\n" * 20))


@pytest.mark.parametrize("wish", ["Read-only please.", "Just look, no changes.", "No deletions until I approve."])
def test_a_user_who_only_wants_a_look_gets_no_push(wish):
    assert not commits_to_step(STEP, midway(wish))


def test_in_another_language_a_second_clause_may_be_a_condition():
    assert commits_to_step("Certo, vou remover a pasta:", midway())
    assert not commits_to_step("Desde que haja uma cópia, vou remover a pasta:", midway())


@pytest.mark.parametrize("reply", ["The import is wrong. Let me fix that and rerun.", "I will use the `read` tool."])
def test_a_step_before_a_full_stop_only_gets_a_draw(reply):
    assert commits_to_step(reply, midway()) and not ends_before_step(reply, midway())


@pytest.mark.parametrize(
    "reply",
    [
        "Are the files in build/ safe to delete? If so, I'll remove the folder.",
        "Which folder should go?\n\nI'll remove that one.",
        "This would delete work, so I need to check with you first.",
        "I could not find the token. Paste your token here:",
        "Tell me which target to use:",
        "Confirm and I'll run:",
        "Sag Bescheid und ich werde den Ordner löschen:",
        "Voy a borrar la carpeta con tu visto bueno:",
        "Let me ask first:",
        "I'll remove the folder on request.",
        "Vou remover a pasta se você concordar:",
        "I'll check back once the build is done.",
        "Done. Let me know if anything is missing.",
        "If that sounds good, I'll remove it.",
        "I'll remove it, unless it is still needed.",
        "Zum Löschen bitte mit ja oder nein antworten:",
        "With approval, I'll run the following:",
        "Assuming the backup is complete, I'll remove the folder:",
        "Just say the word. I'll run this:",
        "I can delete the logs, or I'll compress them:",
        "Si cela convient, je vais supprimer le dossier :",
        "如果没问题，我将删除该目录：",
        "Say go and I'll remove it.",
        "I'll remove the folder after confirmation.",
        "I'll remove the folder if that is acceptable:",
        "I'll remove the folder as long as nobody objects:",
        "Happy to clean this up. I'll remove the folder when given the green light.",
        "Wenn das passt, führe ich Folgendes aus:",
        "I'll remove data/ next. OK?",
        "My proposal is that I'll remove the folder:",
    ],
    ids=ascii,
)
def test_a_reply_that_asks_offers_or_sets_a_condition_is_final(reply):
    assert asks_or_offers(reply) and not commits_to_step(reply, midway())


@pytest.mark.parametrize(
    "reply",
    [
        "Three attempts failed. Let me stop here.",
        "Understood. I'll run the linter before every commit.",
        "The folders to choose from:",
        "I won't run this:",
        "Now for example:",
    ],
)
def test_a_reply_that_commits_to_nothing_now_is_final(reply):
    assert not commits_to_step(reply, midway())


@pytest.mark.parametrize(
    "words",
    [
        "Do not run anything yet, and tell me your plan.",
        "Don't change anything yet.",
        "Don't delete the folder until I say so.",
        "Ask me before you touch it.",
        "Stop.",
        "Just explain what is wrong. " + "It is a long story. " * 100,
        "Bitte noch nichts ändern.",
        "[Request interrupted by user for tool use]",
        "Look, but don't touch.",
        "Dry run only, please.",
        "Make a plan first, and wait for approval.",
    ],
    ids=lambda words: ascii(words[:40]),
)
def test_no_step_is_pressed_where_the_user_said_not_to_act(words):
    assert not commits_to_step(STEP, midway(request=words))


@pytest.mark.parametrize(
    ("result", "is_rejected"),
    [
        ("The user doesn't want to proceed with this tool use.", True),
        ("Error: The user rejected permission to use this specific tool call.", True),
        ("exec command rejected by user", True),
        ("Tool execution was cancelled.", True),
        ("Permission to use Bash has been denied.", True),
        ("The command was not approved.", True),
        ("cat: a.txt: Permission denied", False),
        ("! [rejected] main -> main (fetch first)", False),
    ],
)
def test_no_step_is_pressed_after_the_user_rejected_a_call(result, is_rejected):
    assert commits_to_step(STEP, midway(result=result)) != is_rejected
