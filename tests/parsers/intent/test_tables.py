"""The tables as data."""

from callmend.parsers import Context, explain, fit_call
from callmend.parsers.intent import tables
from tests.parsers.kit import TOOLS, row, scan


def test_ids_are_unique_and_explained():
    ids = [row.id for table in vars(tables).values() if isinstance(table, tables.Table) for row in table.rows]
    assert len(ids) == len(set(ids)) > 0
    assert all(explain(name) and "{" not in explain(name) for name in ids)
    assert explain("no-such-row") == ""


def test_the_engines_calls_have_rows_too():
    found = [fit_call("read", arguments, Context(TOOLS)) for arguments in ('{"path": "a"}', "{}", '{"path": "a')]
    assert [each.row for each in found] == ["engine", "schema", "cut-off"]


def test_a_phrase_in_a_script_without_spaces_may_hold_groups():
    assert row(scan('run_shell(command="ls")', "给我看看，不要执行。")) == "opens-as-example"
