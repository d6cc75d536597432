"""No option of any command destroys a file."""

import gzip
import json
from functools import partial
from pathlib import Path

import pytest

from callmend.files import UserError
from callmend.outputs import RECORDING, check_output
from callmend.proxy.app import Proxy
from callmend.settings import Settings
from tests.bench.kit import BARE, CALL, case, lines, run, saved

UNKNOWN = "@@call get_weather | city => Oslo"
RECORDED = '{"callmend_recording":1,"id":"a"}\n'
OTHER_KINDS = {
    "a trace": lines({"model": "m", "answer": BARE}).encode(),
    "rules": b'[[rule]]\nname = "mine"\n',
    "a page": b"<!doctype html>\n<title>My notes on callmend replay</title>",
    "a packed recording": gzip.compress(RECORDED.encode()),
    "a database": b"SQLite format 3\0\xff\xfe",
}
COMMANDS = [
    "replay traces --html mine",
    "replay traces --drafts mine",
    "ab traces --b marked --html mine",
    "extract traces --out mine",
    "eval m --html mine",
]


@pytest.fixture
def callmend(monkeypatch, capsys, tmp_path, engine):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALLMEND_UPSTREAM", engine.url)
    Path("traces").mkdir()
    saved(Path("traces"), case(BARE, CALL), case(UNKNOWN))
    return partial(run, monkeypatch, capsys)


@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_of_another_kind_is_refused_by_name(callmend, command, kind):
    Path("mine").write_bytes(OTHER_KINDS[kind])
    code, _, err = callmend(*command.split())
    assert (code, Path("mine").read_bytes()) == (2, OTHER_KINDS[kind])
    assert "will not write to mine: it exists, and is not" in err


@pytest.mark.parametrize("command", COMMANDS[:-1])
def test_a_command_can_be_run_again(callmend, command):
    assert callmend(*command.split())[0] == 0
    first = Path("mine").read_bytes()
    assert (callmend(*command.split())[0], Path("mine").read_bytes()) == (0, first)


def test_edited_drafts_are_left_alone(callmend):
    callmend("replay", "traces", "--drafts", "drafts.toml")
    edited = Path("drafts.toml").read_text() + "# checked\n"
    Path("drafts.toml").write_text(edited)
    code, _, err = callmend("replay", "traces", "--drafts", "drafts.toml")
    assert (code, Path("drafts.toml").read_text()) == (2, edited)
    assert "drafts.toml" in err


def test_two_outputs_cannot_share_a_file(callmend):
    code, _, err = callmend("replay", "traces", "--html", "both", "--drafts", "./both")
    assert (code, Path("both").exists()) == (2, False)
    assert "would overwrite" in err


def test_eval_does_not_add_to_the_results_of_another_harness(callmend):
    Path("results.jsonl").write_bytes(OTHER_KINDS["a trace"])
    code, _, err = callmend("eval", "m", "--out", ".", "--limit", 1)
    assert (code, Path("results.jsonl").read_bytes()) == (2, OTHER_KINDS["a trace"])
    assert "will not write to results.jsonl" in err


@pytest.mark.parametrize("content", [*OTHER_KINDS.values(), RECORDED.encode("utf-16")], ids=[*OTHER_KINDS, "utf-16"])
def test_the_proxy_records_to_nothing_but_a_recording(tmp_path, content):
    (tmp_path / "mine").write_bytes(content)
    with pytest.raises(UserError, match=r"will not write to .*mine"):
        Proxy(Settings(record=tmp_path / "mine"))
    assert (tmp_path / "mine").read_bytes() == content


def test_plain_text_never_gets_the_name_of_a_compressed_file(tmp_path):
    with pytest.raises(UserError, match="compressed"):
        Proxy(Settings(record=tmp_path / "turns.jsonl.gz"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["\n", RECORDED[:9], RECORDED[:25], f"\ufeff{RECORDED}", json.dumps(json.loads(RECORDED), indent=2)]
)
def test_a_recording_is_known_even_if_it_was_cut_or_saved_again(tmp_path, text):
    (tmp_path / "turns").write_text(text, encoding="utf-8", newline="\r\n")
    assert check_output("--record", tmp_path / "turns", RECORDING) is None
