"""A model that invents a result is stopped, and its client still gets a usage."""

import threading

import pytest

from tests.support.apis import PATHS, ask_in
from tests.support.chat import QUESTION, READ, TOOLS, WAYS, tagged
from tests.support.engine import PATIENCE

SYSTEM = [{"role": "user", "content": "Help me."}, {"role": "assistant", "content": "With what?"}]


@pytest.fixture
def is_stopped(engine):
    """Have the model invent a result in its second reply, and then wait for the proxy to hang up."""
    stopped = threading.Event()

    def invents(exchange):
        exchange.open_stream()
        exchange.write(tagged(READ) + "\n<tool_response>\n" + "an invented line\n" * 60)
        if exchange.is_hung_up_on():
            stopped.set()

    engine.says("Hello.", invents)
    return stopped


@pytest.mark.parametrize("api", PATHS)
def test_the_prompts_tokens_are_estimated_from_the_turn_before(proxy, is_stopped, api):
    assert ask_in(api, proxy, SYSTEM + QUESTION, TOOLS, True).prompt_tokens == 100
    got = ask_in(api, proxy, SYSTEM + QUESTION + WAYS[0].exchange(READ, "word " * 800), TOOLS, True)
    assert (got.calls, got.text, is_stopped.wait(PATIENCE)) == ([READ], "", True)
    assert 1100 < got.prompt_tokens < 1200


def test_with_no_turn_before_a_picture_does_not_count_by_its_bytes(proxy, is_stopped):
    ask_in("openai", proxy, SYSTEM, TOOLS, True)
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400_000}}
    got = ask_in("openai", proxy, [{"role": "user", "content": [picture]}], TOOLS, True)
    assert 1000 < got.prompt_tokens < 3000
