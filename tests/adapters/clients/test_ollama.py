from callmend.adapters.clients import OllamaOverChat


def chat(**body):
    return OllamaOverChat(body).body


def test_options_move_to_the_top():
    body = chat(options={"temperature": 0, "num_predict": 9, "num_ctx": 99}, format="json", keep_alive=1, stream=False)
    wanted = {"temperature": 0, "max_tokens": 9, "response_format": {"type": "json_object"}}
    assert body == {"messages": [], "stream": False} | wanted


def test_results_are_paired_with_their_calls_by_name():
    calls = [{"function": {"name": name, "arguments": {}}} for name in "ab"]
    results = [{"role": "tool", "tool_name": name, "content": name} for name in "ba"]
    made, first, second = chat(messages=[{"role": "assistant", "tool_calls": calls}, *results])["messages"]
    assert [call["id"] for call in made["tool_calls"]] == [second["tool_call_id"], first["tool_call_id"]]
    assert first["tool_call_id"] != second["tool_call_id"]


def test_images_become_data_urls():
    (message,) = chat(messages=[{"role": "user", "content": "See", "images": ["/9j/AAAA"]}])["messages"]
    assert message["content"][1]["image_url"]["url"] == "data:image/jpeg;base64,/9j/AAAA"
