import pytest

from tests.real.engines.asking import CALL, OLLAMA_STREAM, OPENAI, PARIS, ask, drill, question

LOOP = f"<function_call>\n{CALL}\n</function_call>\n" + "<function_call>\n" * 12


@pytest.mark.parametrize("way", [OPENAI, OLLAMA_STREAM], ids=str)
def test_a_model_that_loops_on_our_tag_is_stopped_and_its_own_stops_still_hold(ollama, proxy_for, last_attempts, way):
    ollama.create("tiny-stopping", 'FROM tiny\nPARAMETER stop "STOP"\nPARAMETER stop "<|im_end|>"\n')
    proxy = proxy_for(ollama.url, tools="prompt")

    for parallel, tags in [(False, range(1, 2)), (True, range(2, 8))]:  # stopped at a second call, or at the loop
        got = ask(way, proxy, "tiny-stopping", [*drill(LOOP), question()], tokens=200, parallel_tool_calls=parallel)
        assert got.calls == [PARIS]
        assert last_attempts()[0]["choices"][0]["content"].count("function_call>") in tags

    answer = ask(way, proxy, "tiny-stopping", [*drill("It is mild in CITY. STOP More words."), question()])
    assert answer.content.strip() == "It is mild in Paris."
