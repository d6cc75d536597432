import gzip
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callmend.bench.traces import Problem, records
from callmend.files import UserError
from tests.bench.kit import BARE, lines, read, saved

ROWS = [{"answer": BARE, "trace": []}, {"answer": "東京は晴れ\u2028です", "trace": []}, {"answer": "", "trace": []}]
TEXT = lines(*ROWS)
ROW = lines(ROWS[0])


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n\r\n").encode(),
        TEXT.rstrip().encode(),
        b"".join(lines(row).encode("utf-8-sig") for row in ROWS),
        gzip.compress(TEXT.encode()),
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2).encode(),
        "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
        json.dumps({"note": "x", "runs": {"first": {"results": ROWS}}}, indent=2).encode(),
    ],
    ids=["bom", "utf-16", "crlf", "unended", "joined", "gzip", "array", "pretty-array", "pretty", "wrapped"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "rows").write_bytes(data)
    replies, reading = read(tmp_path / "rows")
    assert [reply.raw.content for reply in replies] == [row["answer"] for row in ROWS]
    assert reading.skipped == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"answer": "cut off', "not valid JSON"),
        (b'{"answer": ', "not valid JSON"),
        (b'{"answer": "", "trace": [', "not valid JSON"),
        (b"Traceback (most recent call last):", "not a JSON object"),
        (b"[1, 2]", "not a JSON object"),
        (b'{"answer": "caf\xe9"}', "not UTF-8"),
        (b'{"answer": ' + b"[" * 100_000, "nested too deeply"),
        (b'{"colour": "red"}', "in no known format"),
        (b'{"answer": {"a": 1}}', "the answer must be text"),
        (b'{"answer": "", "trace": [7]}', "the trace must list calls"),
        (b'{"output": "", "expected": {"calls": [{"name": "f"}]}}', "`expected.calls` must list"),
        (b'{"callmend_recording": 2}', "upgrade"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("before", [0, 1, 2])
def test_a_bad_line_is_named_and_costs_no_other(tmp_path, line, cause, before):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(ROW.encode() * before + line + b"\n" + ROW.encode() * (2 - before))
    replies, reading = read(path)
    assert (len(replies), reading.skipped) == (2, 1)
    assert reading.problems[0].where == f"{path}:{before + 1}"
    assert cause in reading.problems[0].cause


def test_a_fault_in_a_pretty_array_costs_its_record_alone(tmp_path):
    path = tmp_path / "rows.json"
    path.write_text(json.dumps(ROWS, indent=2).replace('"trace": []', '"trace": [oops]', 1))
    replies, reading = read(path)
    assert [reply.where for reply in replies] == [f"{path}:6", f"{path}:10"]
    assert reading.problems == [(f"{path}:2", "not valid JSON, or cut off (expecting value in line 4)")]


def test_a_cut_archive_gives_what_it_holds(tmp_path):
    whole = gzip.compress(lines(*({"answer": f"{number**9}"} for number in range(20_000))).encode())
    (tmp_path / "rows.gz").write_bytes(whole[: len(whole) // 2])
    replies, reading = read(tmp_path / "rows.gz")
    assert len(replies) > 5000
    assert "damaged gzip" in reading.problems[-1].cause


def test_an_unknown_format_gets_the_list_of_known_ones(tmp_path):
    with pytest.raises(
        UserError, match=r"(?s)trace.jsonl:1: in no known format \(its keys are colour\).*Codex.*--map answer="
    ):
        read(saved(tmp_path, {"colour": "red"}))


def test_a_folder_may_hold_other_files(tmp_path):
    (tmp_path / "deep").mkdir()
    rows = saved(tmp_path / "deep", *ROWS)
    saved(tmp_path, {"model": "m", "error": None, "theme": "dark"}, name="settings.json")
    (tmp_path / "agent.log").write_text("started\n")
    (tmp_path / "photo.db").write_bytes(bytes(range(256)))
    replies, reading = read(tmp_path, rows)
    assert (len(replies), reading.files, len(reading.passed_over), reading.skipped) == (3, 1, 3, 0)


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), st.lists, max_leaves=4)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.dictionaries(st.text(), VALUES, max_size=3) | st.none()), st.integers(1, 90), st.sampled_from([None, 2])
)
def test_the_size_of_a_read_changes_nothing(values, size, indent):
    texts = ['{"cut": "off' if value is None else json.dumps(value, indent=indent) for value in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_CHUNK", size)
        found = list(records.read_records(io.StringIO("\n".join(texts)), "f", 2**20))
    assert [None if isinstance(record, Problem) else record.value for record in found] == values
    starts = [1 + sum(text.count("\n") + 1 for text in texts[:i]) for i in range(len(texts))]
    assert [record.where for record in found] == [f"f:{start}" for start in starts]


@pytest.mark.parametrize("filler", ['{"answer": "' + "a" * 3_000_000 + '"}', "a" * 3_000_000], ids=["record", "text"])
def test_a_huge_line_is_skipped_without_being_held(filler):
    held = []

    class Spy(io.StringIO):
        def read(self, size):
            held.append(size)
            return super().read(size)

    first, skipped, last = records.read_records(Spy(f"{ROW}{filler}\n{ROW}"), "f", 2**20)
    assert (first.value, last.value, skipped.where, last.where) == (ROWS[0], ROWS[0], "f:2", "f:3")
    assert ("more than 1 MB; raise --largest-record" in skipped.cause) is filler.startswith("{")
    assert max(held) <= 2**19


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"expected": {"calls": [], "keep": ["a"]}}, "unknown key `keep` in `expected`. Did you mean `keeps`?"),
        ({"expected": {"call": []}}, "Did you mean `calls`?"),
        ({"expected": {"calls": [{"name": "f", "args": {}}]}}, "unknown key `args`"),
        ({"expcted": {"calls": []}}, "under `expcted`. Did you mean `expected`?"),
    ],
)
def test_a_mistyped_label_is_an_error(tmp_path, label, message):
    with pytest.raises(UserError, match=f"trace.jsonl:2: .*{re.escape(message)}"):
        read(saved(tmp_path, ROWS[0], {"model": "m", "output": "Hi."} | label))
