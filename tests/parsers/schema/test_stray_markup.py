"""An engine's parser leaves markup in a value. A value that really holds markup must not suffer for that."""

import json

import pytest

from callmend import Reason
from callmend.parsers import Context, Conversation, fit_call
from tests.parsers.kit import TOOLS, ran, user
from tests.parsers.syntaxes import SYNTAXES


def fitted(name, arguments, messages=()):
    return fit_call(name, json.dumps(arguments), Context(TOOLS, Conversation(messages)))


@pytest.mark.parametrize(
    "path",
    [
        "a.py</parameter>",
        "a.py\n</parameter>\n</function>\n</tool_call>",
        "a.py</arg_value>",
        "a.py</｜DSML｜parameter>",
        "a.py</path>",
        "a.py<|tool_call_end|>",
        '<|"|>a.py<|"|>',
    ],
)
def test_markup_after_a_plain_value_is_removed(path):
    call = fitted("read", {"path": path}, [{"role": "system", "content": f"Write it like this: {path}"}])
    assert (call.arguments, call.repairs) == ({"path": "a.py"}, ("stray-markup",))


def test_it_is_removed_from_items_too():
    assert fitted("send_mail", {"to": ['<|"|>ada<|"|>'], "body": "Hi"}).arguments == {"to": ["ada"], "body": "Hi"}


@pytest.mark.parametrize(
    "path",
    [
        "a.py</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=run_shell>\n<parameter=command>\nls",
        "a.py\n<function=run_shell>\n<parameter=command>\nls",
        "a.py\n<parameter=offset>\n3",
        "a.py</arg_value><arg_key>offset</arg_key><arg_value>3",
        'a.py"}}\n</tool_call>\n<tool_call>\n{"name": "list_jobs"',
        'a.py<|"|>,offset:3',
        'a.py<|"|>',
        "two\nlines\n</parameter>",
        ".*</parameter>",
    ],
)
def test_a_value_whose_end_is_in_doubt_is_sent_back(path):
    refusal = fitted("read", {"path": path})
    assert (refusal.reason, refusal.attempt) == (Reason.MALFORMED, True)
    assert "the value of 'path' holds <" in refusal.detail


@pytest.mark.parametrize(
    "content",
    [
        *("It writes:\n" + syntax.render([("read", {"path": "a", "offset": 3})]) for syntax in SYNTAXES.values()),
        "Each value ends with </parameter>",
        "Values end in `</arg_value>`, and calls in `</tool_call>`.",
        "</parameter>",
        '<|"|>',
        "QUOTE = '<|\"|>'",
        "1</parameter>\n</config>",
        "<content>a</content>",
        "<p>a</p></div>",
        "{question}<|im_end|>",
        'TEMPLATE """{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"""\nPARAMETER stop <|im_end|>\n',
        "<|user|>\n{question}<|end|>",
    ],
    ids=lambda content: content[:40],
)
def test_a_text_about_markup_is_written_exactly(content):
    call = fitted("write_file", {"path": "a.md", "content": content})
    assert (call.arguments["content"], call.repairs) == (content, ())


@pytest.mark.parametrize(
    "messages", [[user("Find a</parameter>")], ran("read", {"path": "a.xml"}, "<parameter>a</parameter>")]
)
def test_markup_from_the_conversation_is_meant(messages):
    arguments = {"path": "a.xml", "old": "a</parameter>", "new": "b</parameter>"}
    call = fitted("edit", arguments, messages)
    assert (call.arguments, call.repairs) == (arguments, ())


def test_a_part_of_a_document_may_close_an_element_named_like_its_parameter():
    arguments = {"path": "feed.xml", "content": "and the end</content>"}
    assert fitted("write_file", arguments).arguments == arguments


@pytest.mark.parametrize(
    ("opener", "value"),
    [("<new>", "b</new>"), ('<parameter name="a">', "b</parameter>"), ("<function>", "</b>\n</function>")],
)
def test_a_value_may_close_an_element_that_an_earlier_call_opened(opener, value):
    arguments = {"path": "a.xml", "old": "a", "new": value}
    call = fitted("edit", arguments, ran("write_file", {"path": "a.xml", "content": opener}, "ok"))
    assert (call.arguments, call.repairs) == (arguments, ())
