import asyncio

import pytest

from callmend.adapters.wire import Failure
from callmend.proxy.upstream.cache import Cached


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
        await cached.refresh(search, seconds)
    assert (len(made), cached.value) == (searches, value)


async def test_a_search_that_has_stalled_is_not_waited_for_again(monkeypatch):
    monkeypatch.setattr("callmend.proxy.upstream.cache.PATIENCE_SECONDS", 0)
    cached, stalled = Cached("default"), asyncio.Event()
    await asyncio.wait_for(cached.refresh(stalled.wait, 60), 10)
    assert cached.value == "default"
    stalled.set()
