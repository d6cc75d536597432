"""No frame, however odd, makes the reader raise anything but a `Failure` or `Garbage`."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callmend.adapters.ask import Ask
from callmend.adapters.dialects import Messages, OllamaAsIs, OllamaOverChat, OpenAIAsIs, Responses
from callmend.adapters.ending import last_frames
from callmend.adapters.policy import Policy
from callmend.adapters.reply import Garbage, Reply
from callmend.adapters.wires import Failure, Frame, Usage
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


@pytest.mark.parametrize("speech", [OpenAIAsIs, OllamaAsIs, OllamaOverChat, Messages, Responses])
@settings(max_examples=120)
@given(frames=st.lists(FRAME, min_size=1, max_size=3), stream=st.booleans())
def test_odd_frames(speech, frames, stream):
    tools = [tool["function"] for tool in TOOLS] if speech in (Messages, Responses) else TOOLS
    dialect = speech(Frame({"messages": QUESTION, "input": "Hi", "tools": tools, "stream": stream}))
    reply = Reply(dialect.wire, Ask(dialect.request.body, Policy()))
    with suppress(Failure, Garbage):
        for body in frames if stream else frames[:1]:
            dialect.write(list(filter(None, [reply.take(json.dumps(body).encode(), whole=not stream)])))
        reply.conclude()
        last = last_frames(reply, reply.mended, Usage(1, 1))
        assert dialect.write(last) + dialect.end() if stream else json.loads(dialect.whole(last[-1]))
