"""No frame, however odd, makes the reader raise anything but a `Failure` or `Garbage`."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callmend.adapters.clients import ChatPassThrough, Messages, OllamaOverChat, OllamaPassThrough, Responses
from callmend.adapters.wire import Failure, Usage
from callmend.turn.reply.decoder import Garbage
from callmend.turn.reply.ending import last_events
from callmend.turn.reply.reply import Reply
from callmend.turn.retry.assessment import assess
from callmend.turn.values import Plan, Request
from callmend.turn.values.policy import Policy
from tests.support.chat import QUESTION, TOOLS, WEATHER, bare

JUNK = st.sampled_from([None, 0, 1, True, "", "x", [], [1], {}, {"a": 1}])


def shaped(**fields):
    return st.fixed_dictionaries({}, optional={key: value | JUNK for key, value in fields.items()})


FUNCTION = shaped(name=st.just("get_weather"), arguments=st.sampled_from(['{"city": "x"}', '{"c']), index=st.just(0))
CALLS = st.lists(shaped(index=st.just(0), id=st.just("a"), function=FUNCTION), max_size=2)
MESSAGE = shaped(content=st.just(bare(WEATHER)), reasoning=st.just("Hm."), tool_calls=CALLS)
CHOICES = st.lists(shaped(index=st.just(1), delta=MESSAGE, message=MESSAGE, finish_reason=st.just("stop")), max_size=2)
USAGE = shaped(prompt_tokens=st.just(1), completion_tokens=st.just(1))
FRAME = shaped(choices=CHOICES, message=MESSAGE, usage=USAGE, done=st.just(True), eval_count=st.just(3))


@pytest.mark.parametrize("api_class", [ChatPassThrough, OllamaPassThrough, OllamaOverChat, Messages, Responses])
@settings(max_examples=120)
@given(frames=st.lists(FRAME, min_size=1, max_size=3), stream=st.booleans())
def test_odd_frames(api_class, frames, stream):
    tools = [tool["function"] for tool in TOOLS] if api_class in (Messages, Responses) else TOOLS
    client_api = api_class({"messages": QUESTION, "input": "Hi", "tools": tools, "stream": stream})
    reply = Reply(client_api.engine_api, Request.of(client_api, Policy()), Plan(client_api.body), b"")
    with suppress(Failure, Garbage):
        reply.take([json.dumps(body).encode() for body in (frames if stream else frames[:1])], is_whole=not stream)
        client_api.write(reply.ready)
        last = last_events(reply, assess(reply.attempt()).decisions, Usage(1, 1))
        assert client_api.write(last) + client_api.end() if stream else json.loads(client_api.whole(last[-1]))
