import json
import stat
from pathlib import Path

import pytest

from callmend.files import UserError
from callmend.proxy.telemetry.recording import Recorder
from tests.support.chat import QUESTION, WAYS, WEATHER, bare


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_turn_is_one_private_line(engine, serve, way, tmp_path):
    path = tmp_path / "new" / "turns.jsonl"
    engine.says({"reasoning": "Hm.", "finish": "length"}, bare(WEATHER))
    way.ask(serve(record=path))
    (turn,) = lines(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert (turn["callmend_recording"], turn["request"]) == (1, way.request())
    assert [(a["reason"], a["choices"][0]["content"]) for a in turn["attempts"]] == [
        (None, ""),
        ("thinking-only", bare(WEATHER)),
    ]
    (call,) = turn["result"]["choices"][0]["calls"]
    assert (turn["result"]["outcome"], call["name"], call["arguments"]) == ("retried", *WEATHER)


def test_credentials_are_never_stored(serve, tmp_path):
    path = tmp_path / "turns.jsonl"
    messages = [*QUESTION, {"role": "user", "content": "My key is sk-12345678."}]
    WAYS[0].ask(serve(record=path), {"Authorization": "Bearer sk-12345678"}, messages=messages, api_key="sk-other")
    assert "sk-" not in path.read_text()
    assert lines(path)[0]["request"]["messages"][1]["content"] == "My key is [key]."


def test_observing_records_the_mend_and_changes_nothing(engine, serve, way, tmp_path):
    engine.says(bare(WEATHER))
    through = way.post(serve(record=tmp_path / "turns.jsonl", observe=True, tools="prompt"))
    assert through.content == way.post(engine.url).content
    assert engine.chats[0].raw == engine.chats[1].raw
    (turn,) = lines(tmp_path / "turns.jsonl")
    assert (turn["observe"], turn["result"]["outcome"]) == (True, "recovered")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_fails_no_request(serve, caplog):
    proxy = serve(record="/dev/full")
    assert [WAYS[0].ask(proxy).content for _ in range(2)] == ["Hello."] * 2
    assert caplog.text.count("not being recorded") == 1


def test_half_a_line_from_a_crash_costs_no_other_line(tmp_path):
    path = tmp_path / "turns.jsonl"
    path.write_text('{"callmend_recording":1}\n{"cut')
    Recorder(path, 1000).write({"b": 2})
    assert path.read_text().splitlines() == ['{"callmend_recording":1}', '{"cut', '{"b":2}']
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_path_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    with pytest.raises(UserError, match="is a folder"):
        Recorder(tmp_path, 1000)


@pytest.mark.parametrize("key", ["callmend", "12345678"])
def test_blanking_a_key_leaves_the_format_whole(serve, tmp_path, key):
    WAYS[0].ask(serve(record=tmp_path / "turns.jsonl"), {"Authorization": f"Bearer {key}"}, seed=123456789)
    (turn,) = lines(tmp_path / "turns.jsonl")
    assert (turn["callmend_recording"], turn["request"]["seed"]) == (1, 123456789)


def test_a_full_recording_is_set_aside_and_no_turn_is_lost(serve, tmp_path):
    proxy = serve(record=tmp_path / "turns.jsonl", max_record_bytes=3000)
    ids = [WAYS[0].post(proxy).headers["x-callmend-turn"] for _ in range(7)]
    files = sorted(tmp_path.glob("turns*.jsonl"))
    assert [turn["id"] for file in files for turn in lines(file)] == ids
    assert len(files) > 2
    assert all(file.stat().st_size <= 3000 and stat.S_IMODE(file.stat().st_mode) == 0o600 for file in files)


def test_a_turn_beyond_the_limit_gets_a_file_of_its_own(tmp_path):
    recorder = Recorder(tmp_path / "turns.jsonl", 5)
    for turn in ("first", "second"):
        recorder.write({"id": turn})
    assert [lines(file) for file in sorted(tmp_path.iterdir())] == [[{"id": "first"}], [{"id": "second"}]]


def test_llama_servers_timings_stand_in_for_the_usage_that_a_stream_lacks(engine, serve, tmp_path):
    def script(exchange):
        exchange.open_stream()
        exchange.write("Mild.")
        last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
        exchange.wfile.write(exchange.framed(last | {"timings": {"cache_n": 90, "prompt_n": 10, "predicted_n": 3}}))

    engine.script = script
    assert "usage" not in WAYS[1].post(serve(record=tmp_path / "turns")).text
    usage = lines(tmp_path / "turns")[0]["attempts"][0]["usage"]
    assert (usage["prompt_tokens"], usage["cached_tokens"], usage["completion_tokens"]) == (100, 90, 3)
