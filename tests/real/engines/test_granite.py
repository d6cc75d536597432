"""A model that was trained for tools, and is shown no examples."""

import pytest

from tests.real.engines.asking import OLLAMA_STREAM, OPENAI, PARIS, ask, user
from tests.real.engines.rig import WITH_GRANITE
from tests.support.chat import tool

pytestmark = pytest.mark.skipif(not WITH_GRANITE, reason="set GRANITE=1 to download and run granite-4.0-350m")


def described(description, name, **parameters):
    made = tool(name, parameters)
    made["function"]["description"] = description
    return made


SHOP = [
    described("Find the id of a customer's latest order.", "find_order", email="string"),
    described("Get the delivery status of an order.", "get_order_status", order_id="string"),
]


def shop_result(call):
    match call:
        case "find_order", {"email": "ana@example.com"}:
            return '{"order_id": "KX-4417"}'
        case "get_order_status", {"order_id": "KX-4417"}:
            return '{"status": "held at customs"}'
    return '{"error": "no such order"}'


def test_without_a_tools_template_it_carries_a_result_into_the_next_call(ollama, proxy_for):
    """The status can be known only by passing on the id that the first call returned."""
    proxy = proxy_for(ollama.url)
    messages = [user("Find the latest order of ana@example.com, then get its delivery status.")]
    assert ask(OLLAMA_STREAM, ollama.url, "granite-notools", messages, tools=SHOP).status == 400

    for _ in range(4):
        reply = ask(OLLAMA_STREAM, proxy, "granite-notools", messages, tools=SHOP, tokens=100)
        if not reply.calls:
            break
        for call, made in zip(reply.calls, reply.tool_calls, strict=True):
            messages += OLLAMA_STREAM.exchange(call, shop_result(call), made["id"])
    assert "customs" in reply.content.lower(), messages


def test_without_a_tools_template_it_still_just_talks(ollama, proxy_for):
    answer = ask(OPENAI, proxy_for(ollama.url), "granite-notools", [user("What is the capital of Spain?")], tools=SHOP)
    assert answer.calls == []
    assert "Madrid" in answer.content


def test_with_its_own_template_it_is_left_alone(llama_granite, proxy_for, last_attempts):
    assert ask(OPENAI, proxy_for(llama_granite), "granite").calls == [PARIS]
    assert [attempt["quirks"] for attempt in last_attempts()] == [[]]
