import json

import pytest

from callmend.bench.traces import Traces, parts
from tests.bench.kit import BARE, lines, read
from tests.bench.traces.formats.test_logs import LOGS
from tests.bench.traces.formats.test_sessions import SESSIONS

ROWS = [{"answer": f"{BARE} {number}"} for number in range(9)]
TEXTS = {name: lines(*records) for name, records in SESSIONS.items()}
TEXTS |= {name: lines(*records * 3) for name, records in LOGS.items()}
TEXTS |= {
    "bad-lines": lines(*ROWS).replace("3", '"\noops'),
    "pretty": json.dumps(ROWS, indent=1),
    "a-row-a-line": '{"model": "m", "results": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}\n",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_where_a_file_is_cut_changes_nothing(tmp_path, monkeypatch, text):
    (path := tmp_path / "trace").write_text(text, encoding="utf-8")
    whole, account = read(path)
    monkeypatch.setattr(parts, "_BATCH", 2)
    for block, largest in [(1, 10_000), (50, 10_000), (1, 300), (7, 7)]:
        monkeypatch.setattr(parts, "_BLOCK", block)
        monkeypatch.setattr(parts, "_LARGEST_BLOCK", largest)
        replies, reading = read(path)
        assert (replies, reading.figures()) == (whole, account.figures())
        assert sum(part.size for part in Traces([path]).parts()) == path.stat().st_size


def test_lines_that_stand_alone_are_left_for_the_workers_to_read(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_BLOCK", 1)
    (path := tmp_path / "trace").write_text(lines(*ROWS), encoding="utf-8")
    assert [part.line for part in Traces([path]).parts() if part.text] == list(range(1, 10))
