"""Stored responses: through the official client, and the store's bounds on their own."""

import json
import tracemalloc

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callmend.adapters.clients.responses_store import ResponseStore
from tests.support.chat import HTTP, TOOLS, WEATHER, bare

FUNCTIONS = [{"type": "function"} | tool["function"] for tool in TOOLS]


def client_of(proxy, key="none"):
    return openai.OpenAI(base_url=f"{proxy}/v1", api_key=key, max_retries=0).responses


def create(responses, stream=False, **request):
    if not stream:
        return responses.create(model="m", **request)
    with responses.stream(model="m", **request) as events:
        return events.get_final_response()


def last_seen(engine):
    return [(message["role"], message["content"]) for message in engine.chats[-1].body["messages"]]


@pytest.mark.parametrize("stream", [False, True])
def test_a_chain_carries_its_items_but_not_its_instructions_or_tools(engine, proxy, stream):
    engine.says(bare(WEATHER), "It is mild.", "Yes.")
    responses = client_of(proxy)
    first = create(responses, stream, input="Weather in Lisbon?", instructions="Be brief.", tools=FUNCTIONS)
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "19"}
    second = create(responses, stream, input=[result], previous_response_id=first.id, tools=FUNCTIONS)
    third = create(responses, stream, input="Sure?", instructions="Be kind.", previous_response_id=second.id)
    assert last_seen(engine) == [
        ("system", "Be kind."),
        ("user", "Weather in Lisbon?"),
        ("assistant", ""),
        ("tool", "19"),
        ("assistant", "It is mild."),
        ("user", "Sure?"),
    ]
    asked = engine.chats[-1].body
    assert asked["messages"][2]["tool_calls"][0]["id"] == result["call_id"]
    assert "tools" not in asked
    assert (third.previous_response_id, third.store) == (second.id, True)


def test_two_responses_from_one_parent_do_not_see_each_other(engine, proxy):
    responses = client_of(proxy)
    parent = create(responses, input="A")
    create(responses, input="B", previous_response_id=parent.id)
    create(responses, input="C", previous_response_id=parent.id, store=False)
    assert last_seen(engine) == [("user", "A"), ("assistant", "Hello."), ("user", "C")]


@pytest.mark.parametrize("reference", [{"type": "item_reference"}, {}])
def test_each_kind_of_item_is_found_by_its_reference(engine, proxy, reference):
    engine.says({"text": "Let me look.", "reasoning": "Hm.", "calls": [WEATHER]})
    responses = client_of(proxy)
    output = create(responses, input="Go", tools=FUNCTIONS).output
    result = {"type": "function_call_output", "call_id": output[-1].call_id, "output": "19"}
    create(responses, input=[*(reference | {"id": item.id} for item in output), result])
    made, answer = engine.chats[-1].body["messages"]
    assert (made["reasoning"], made["content"]) == ("Hm.", "Let me look.")
    assert made["tool_calls"][0]["id"] == answer["tool_call_id"]


def assert_is_gone(responses, response):
    with pytest.raises(openai.BadRequestError, match=f"Previous response with id '{response.id}' not found") as caught:
        create(responses, input="And?", previous_response_id=response.id)
    assert (caught.value.code, caught.value.param) == ("previous_response_not_found", "previous_response_id")
    with pytest.raises(openai.NotFoundError, match=f"Item with id '{response.output[0].id}' not found"):
        create(responses, stream=True, input=[{"type": "item_reference", "id": response.output[0].id}])
    for look_up in (responses.retrieve, responses.delete, responses.input_items.list):
        with pytest.raises(openai.NotFoundError, match=f"Response with id '{response.id}' not found"):
            look_up(response.id)


def test_a_response_is_kept_from_other_keys(proxy):
    response = create(own := client_of(proxy, "first"), input="A secret")
    assert_is_gone(client_of(proxy, "second"), response)
    assert own.retrieve(response.id).id == response.id


@pytest.mark.parametrize("header", ["authorization", "api-key"])
def test_clients_of_a_gateway_are_kept_apart_too(proxy, header):
    made = HTTP.post(f"{proxy}/v1/responses", json={"model": "m", "input": "Hi"}, headers={header: "Basic a"}).json()
    statuses = [
        HTTP.get(f"{proxy}/v1/responses/{made['id']}", headers={header: value}).status_code
        for value in ("Basic a", "Basic b")
    ]
    assert statuses == [200, 404]


@pytest.mark.parametrize(("settings", "request_fields"), [({}, {"store": False}), ({"max_stored_bytes": 0}, {})])
def test_a_response_that_is_not_stored_says_so(serve, settings, request_fields):
    responses = client_of(serve(**settings))
    response = create(responses, input="A secret", **request_fields)
    assert response.store is False
    assert_is_gone(responses, response)


@pytest.mark.parametrize("stream", [False, True])
def test_a_response_is_retrieved_as_it_was_given(proxy, stream):
    responses = client_of(proxy)
    answer = responses.create(model="m", input="Hi", tools=FUNCTIONS, instructions="Be brief.", stream=stream)
    response = list(answer)[-1].response if stream else answer
    assert responses.retrieve(response.id).to_dict() == response.to_dict()


def test_a_deleted_response_is_gone_and_the_one_after_it_stays_whole(engine, proxy):
    responses = client_of(proxy)
    first = create(responses, input="A")
    second = create(responses, input="B", previous_response_id=first.id)
    responses.delete(first.id)
    assert_is_gone(responses, first)
    create(responses, input="C", previous_response_id=second.id)
    assert [text for role, text in last_seen(engine) if role == "user"] == ["A", "B", "C"]


def test_input_items_are_listed_page_by_page(proxy):
    responses = client_of(proxy)
    first = create(responses, input="A")
    second = create(responses, input="B", previous_response_id=first.id)
    oldest_first = responses.input_items.list(second.id, order="asc", limit=2)
    assert len(oldest_first.data) == 2
    assert [item.content[0].text for item in oldest_first] == ["A", "Hello.", "B"]
    assert [item.content[0].text for item in responses.input_items.list(second.id)] == ["B", "Hello.", "A"]
    with pytest.raises(openai.BadRequestError, match="from 1 to 100"):
        responses.input_items.list(second.id, limit=0)


def test_references_cannot_add_up_to_more_than_a_request_may_be(engine, serve):
    engine.says("word " * 400)
    responses = client_of(serve(max_request_bytes=5000))
    reference = {"type": "item_reference", "id": create(responses, input="Go").output[0].id}
    with pytest.raises(openai.APIStatusError, match="max_request_bytes"):
        create(responses, input=[reference] * 3)


def test_a_conversation_goes_on_with_another_engines_model(serve, engine, other_engine):
    responses = client_of(serve(models={"m": {"upstream": engine.url}, "other": {"upstream": other_engine.url}}))
    responses.create(model="other", input="B", previous_response_id=create(responses, input="A").id)
    assert last_seen(other_engine) == [("user", "A"), ("assistant", "Hello."), ("user", "B")]


OWNER = b"owner"


def response_with(number, text="Done."):
    return {
        "id": f"r{number}",
        "tools": FUNCTIONS,
        "instructions": None,
        "output": [{"id": f"i{number}", "text": text}],
    }


def test_a_session_takes_memory_in_proportion_to_its_length():
    def size_after(turns):
        store = ResponseStore(2**30, 60)
        history = []
        for turn in range(turns):
            history.append({"role": "user", "content": f"{turn} " * 200})
            store.keep(OWNER, response_with(turn), history)
            history.append({"role": "assistant", "content": "Done."})
        return store.size

    assert size_after(200) < 2.2 * size_after(100)


def test_the_size_that_is_counted_is_about_the_memory_that_is_taken():
    store = ResponseStore(2**30, 60)
    tracemalloc.start()
    try:
        for number in range(300):
            store.keep(OWNER, response_with(number), [{"role": "user", "content": f"Question {number}"}])
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert taken < 1.5 * store.size


def test_a_response_expires_when_it_has_not_been_used():
    now = 0
    store = ResponseStore(2**30, 60, clock=lambda: now)
    store.keep(OWNER, response_with(1), [])
    store.keep(OWNER, response_with(2), [])
    now = 50
    assert store.output_item(OWNER, "i1")
    now = 100
    assert (store.response(OWNER, "r1"), store.response(OWNER, "r2")) == (response_with(1), None)
    now = 161
    assert (store.output_item(OWNER, "i1"), store.size) == (None, 0)


def test_a_response_too_large_for_the_store_drives_no_other_out():
    store = ResponseStore(10_000, 60)
    assert store.keep(OWNER, response_with(1), [])
    assert not store.keep(OWNER, response_with(2, "x" * 10_000), [])
    assert store.response(OWNER, "r1") == response_with(1)


@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from(["a", "b" * 900]), st.booleans()), max_size=25))
def test_a_conversation_is_whole_or_gone_and_the_store_stays_in_bounds(steps):
    store = ResponseStore(12_000, 60)
    expected = {}
    for number, (parent, text, deletes_parent) in enumerate(steps):
        earlier = store.conversation(OWNER, f"r{parent}")
        assert earlier in (None, expected.get(parent))
        items = [*(earlier or []), {"text": text}]
        response = response_with(number)
        if store.keep(OWNER, response, items):
            expected[number] = items + response["output"]
            assert store.conversation(OWNER, response["id"]) == expected[number]
            assert json.loads(store.output_item(OWNER, f"i{number}")) == response["output"][0]
        if deletes_parent and store.response(OWNER, f"r{parent}"):
            store.delete(OWNER, f"r{parent}")
        assert store.size <= 12_000
    for number in expected:
        if store.response(OWNER, f"r{number}"):
            store.delete(OWNER, f"r{number}")
    assert store.size == 0
