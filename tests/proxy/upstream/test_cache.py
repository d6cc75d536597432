import asyncio

import pytest

from callmend.adapters.wire import Failure
from callmend.proxy.upstream.cache import Cached

RIGHT, WRONG = [(b"authorization", b"right")], [(b"authorization", b"wrong")]


@pytest.mark.parametrize(
    ("outcome", "seconds", "searches", "value"),
    [("found", 99, 1, "found"), ("found", 0, 2, "found"), (Failure(503, ""), 99, 2, ""), (Failure(504, ""), 99, 1, "")],
)
async def test_an_answer_is_kept_for_its_time_and_a_failure_only_if_it_was_costly(outcome, seconds, searches, value):
    cached, made = Cached(""), []

    async def search():
        made.append(outcome)
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    for _ in range(2):
        await cached.refresh(search, [], seconds, patience=60)
    assert (len(made), cached.value) == (searches, value)


async def test_a_search_that_has_stalled_is_not_waited_for_again(monkeypatch):
    monkeypatch.setattr("callmend.proxy.upstream.cache.PATIENCE_SECONDS", 0)
    cached, stalled = Cached("default"), asyncio.Event()
    await asyncio.wait_for(cached.refresh(stalled.wait, []), 10)
    assert cached.value == "default"
    stalled.set()


async def test_a_later_answer_comes_in_the_background():
    cached, answers = Cached(""), asyncio.Queue()
    answers.put_nowait("first")
    for _ in range(2):
        await asyncio.wait_for(cached.refresh(answers.get, [], seconds=0), 10)
    assert cached.value == "first"
    answers.put_nowait("second")
    await cached.refresh(answers.get, [], patience=60)
    assert cached.value == "second"


async def test_a_wrong_key_holds_up_only_those_who_use_it():
    cached, tried = Cached(""), []

    async def ask(headers):
        async def search():
            tried.append(headers)
            if headers is WRONG:
                raise Failure(401, "bad key")
            return "found"

        await cached.refresh(search, headers)
        return cached.value

    assert [await ask(WRONG), await ask(WRONG), await ask(RIGHT)] == ["", "", "found"]
    assert tried == [WRONG, RIGHT]

    cached = Cached("")
    _, value = await asyncio.gather(ask(WRONG), ask(RIGHT))
    assert value == "found"
