"""Whatever a command makes from private text can be read by its owner alone."""

import pytest

from tests.bench.kit import BARE, CALL, case, lines, run, saved


@pytest.mark.parametrize("is_there", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "replay trace.jsonl --html made",
        "replay trace.jsonl --drafts made",
        "ab trace.jsonl --b marked --html made",
        "extract trace.jsonl --out made",
    ],
)
def test_an_output_is_private(monkeypatch, capsys, tmp_path, command, is_there):
    monkeypatch.chdir(saved(tmp_path, case(BARE, CALL), case("@@call get_weather | city => Oslo")).parent)
    if is_there:
        run(monkeypatch, capsys, *command.split())
        (tmp_path / "made").chmod(0o644)
    assert run(monkeypatch, capsys, *command.split())[0] == 0
    assert (tmp_path / "made").stat().st_mode & 0o777 == 0o600


def test_a_relabelled_file_becomes_private(monkeypatch, capsys, tmp_path):
    (path := saved(tmp_path, case(BARE))).chmod(0o644)
    run(monkeypatch, capsys, "label", path, "--accept")
    assert (path.read_text(encoding="utf-8"), path.stat().st_mode & 0o777) == (lines(case(BARE, CALL)), 0o600)


def test_all_that_eval_writes_is_private(monkeypatch, capsys, tmp_path, engine):
    monkeypatch.chdir(tmp_path)
    words = f"eval m --upstream {engine.url} --arm direct --html page.html --limit".split()
    for limit in (1, 2):  # the second run adds to a file that others can read
        assert run(monkeypatch, capsys, *words, limit)[0] == 0
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        assert [path.stat().st_mode & 0o777 for path in files] == [0o600] * (2 + limit)
        (tmp_path / "callmend-eval" / "results.jsonl").chmod(0o644)
