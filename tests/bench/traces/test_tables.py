import csv
import io

import pytest

from callmend.adapters.wire.messages import name_of
from callmend.bench.traces import Reading, Traces
from callmend.files import UserError
from tests.bench.kit import BARE, TAGGED, read

HEADER = ["Model", "Prompt", "Answer", "Tool calls", "Error", "Latency (s)"]
ROWS = [
    ["a", "Weather, please; now", BARE, "", "", "1.5"],
    ["a", "[1]", TAGGED, "[]", "None", "2"],
    ["b", "Hi", "None", "['get_weather', 'get_time']", "", ""],
    ["b", "Hi", "", "", "timed out", "30"],
]
READ = [("a", BARE, [], "", 1.5), ("a", TAGGED, [], "", 2), ("b", "None", ["get_weather", "get_time"], "", None)]
READ += [("b", "", [], "timed out", 30)]


def table(*rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


PLAIN = table(HEADER, *ROWS)
SAVED = {
    "plain": PLAIN.encode(),
    "excel": PLAIN.encode("utf-8-sig"),
    "unicode-text": table(HEADER, *ROWS, delimiter="\t").encode("utf-16"),
    "semicolons": ("sep=;\r\n" + table(HEADER, *ROWS, delimiter=";").replace("1.5", "1,5")).encode(),
    "title": table(["Results, all models"], [], HEADER, *ROWS, [""] * 6).encode(),
    "units-and-total": table(HEADER, [""] * 5 + ["s"], *ROWS, ["Total", "", "", "", "", "33.5"]).encode(),
    "joined": table(HEADER, *ROWS[:2], HEADER, *ROWS[2:], quoting=csv.QUOTE_ALL).encode(),
    "data-frame": table(["", *HEADER], *([i, *row] for i, row in enumerate(ROWS))).encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "rows.csv").write_bytes(data)
    replies, reading = read(tmp_path)
    assert [(r.model, r.raw.content, list(map(name_of, r.ran)), r.error, r.seconds) for r in replies] == READ
    assert reading.skipped == 0


def test_a_table_is_known_by_its_header_too(tmp_path):
    (tmp_path / "piped").write_text(PLAIN, encoding="utf-8")
    assert [reply.where.rpartition(":")[2] for reply in read(tmp_path / "piped")[0]] == ["2", "3", "6", "7"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"a,Hi,one, two,,,,3", "has 8 of 6 columns"),
        (b"a,Hi", "has 2 of 6"),
        (b"a,Hi,caf\xe9,,,", "not UTF-8"),
        (b'a,Hi,"cut', "not valid CSV"),
    ],
)
def test_a_bad_row_is_named(tmp_path, line, cause):
    (tmp_path / "rows.csv").write_bytes(PLAIN.encode() + line)
    replies, reading = read(tmp_path / "rows.csv")
    ((where, said),) = reading.problems
    assert (len(replies), where[-2:], cause in said) == (4, ":8", True)


def test_a_latency_that_could_be_two_numbers_is_left_out_and_said_to_be(tmp_path):
    (tmp_path / "rows.csv").write_text(table(["answer", "ms"], ["Hi.", "1,500"]))
    (reply,), reading = read(tmp_path)
    assert (reply.seconds, reading.by_file[0].notes) == (None, {"left out latencies that are no plain number": 1})


def test_unknown_columns_are_shown_and_can_be_mapped(tmp_path):
    (path := tmp_path / "rows.csv").write_text(table(["Modell", "Antwort"], ["a", BARE], delimiter=";"), "utf-8")
    with pytest.raises(UserError, match="its keys are Modell, Antwort"):
        read(path)
    (reply,) = Traces([path], keys={"answer": "Antwort", "model": "Modell"}).replies(Reading())
    assert (reply.model, reply.raw.content) == ("a", BARE)
