import json
from functools import partial

import pytest

from tests.bench.kit import BARE, CALL, TAGGED, TOOLS, case, figures, listed, run, saved


@pytest.fixture
def ab(monkeypatch, capsys):
    return partial(run, monkeypatch, capsys, "ab")


def counts(out):
    found = json.loads(out)
    return [found[name] for name in ("gained", "lost", "changed", "better", "worse")]


def test_lost_calls_fail_a_build_and_gained_ones_do_not(ab, tmp_path):
    path = saved(tmp_path, *[{"answer": BARE}] * 6, {"answer": TAGGED}, {"answer": "Hello."})
    code, out, _ = ab(path, "--a", "marked", "--b", "all", "--json", "--fail-on-regression")
    assert (code, counts(out)) == (0, [6, 0, 0, 6, 0])
    assert json.loads(out)["p_value"] == pytest.approx(2 / 2**6)
    code, out, _ = ab(path, "--a", "all", "--b", "marked", "--fail-on-regression", "--html", tmp_path / "ab.html")
    assert (code, out.split("\n\n")[1]) == (1, "A (all) is better than B (marked).")
    assert "Of 8 replies, B is better than A on 0 and worse on 6 " in out
    assert "B (marked): no call" in out
    assert [row["bucket"] for row in listed(tmp_path / "ab.html")] == ["lost"] * 6
    assert ab(path, "--a", "all", "--b", "marked")[0] == 0


def test_with_labels_a_gained_call_may_be_a_regression(ab, tmp_path):
    path = saved(tmp_path, case(BARE), case(BARE, CALL), case(BARE, CALL))
    code, out, _ = ab(path, "--a", "marked", "--b", "all", "--json", "--fail-on-regression")
    assert (code, counts(out)) == (1, [3, 0, 0, 2, 1])
    assert [json.loads(out)[side]["labels"]["false_calls"]["count"] for side in "ab"] == [0, 1]


def test_a_badge_says_what_changed(ab, tmp_path):
    other = CALL | {"arguments": {"city": "Bern"}}
    rows = [case(BARE, CALL), case(BARE), case(BARE, other), case("Hi.", CALL), {"answer": BARE}, case("Hi.")]
    ab(saved(tmp_path, *rows), "--a", "marked", "--b", "all", "--html", tmp_path / "ab.html")
    badges = [row["outcome"] for row in listed(tmp_path / "ab.html")]
    assert badges == ["gained, better", "gained, worse", "gained, still wrong", "unchanged", "gained"]


def rule(name, word):
    lines = f'name = "{name}"', f'open = "{word} {{name}}"', f'sample = "{word} get_weather\\ncity := Paris"'
    return '[[rule]]\ngrammar = "pairs"\nargument = "{key} := {value}"\n' + "\n".join(lines) + "\n"


@pytest.mark.parametrize("choice", ["all", "mine,other"])
def test_a_new_version_of_a_rule_is_compared_with_the_one_in_the_settings(ab, tmp_path, choice):
    (tmp_path / "old.toml").write_text(rule("mine", "@@OLD") + rule("other", "@@OTHER"))
    (tmp_path / "new.toml").write_text(rule("mine", "@@NEW") + rule("added", "@@ADDED"))
    (tmp_path / "settings.toml").write_text(f'rule_files = ["old.toml"]\nrules = "{choice}"')
    texts = [f"@@{word} get_weather\ncity := Zürich" for word in ("OLD", "NEW", "ADDED", "OTHER")]
    path = saved(tmp_path, *(case(text, CALL) for text in texts))
    out = ab(path, "--config", tmp_path / "settings.toml", "--b", tmp_path / "new.toml", "--json")[1]
    assert counts(out) == [2, 1, 0, 2, 1]


def test_a_side_may_be_a_settings_file(ab, tmp_path):
    (tmp_path / "careful.toml").write_text('marked_only = ["get_*"]\r\n', encoding="utf-16")
    path = saved(tmp_path, case(BARE, CALL), case(TAGGED, CALL))
    assert counts(ab(path, "--b", tmp_path / "careful.toml", "--json")[1]) == [0, 1, 0, 0, 1]


def test_ablation_credits_the_rule_that_reads_a_call(ab, tmp_path):
    path = saved(tmp_path, *[{"answer": "get_weather(city='Oslo')", "tools": TOOLS}] * 2, {"answer": "Hello."})
    (rule,) = figures(path)["rules"]
    rules = json.loads(ab(path, "--ablate", "--json")[1])["ablation"]
    assert {name: row["better"] for name, row in rules.items() if row["used"]} == {rule: 2}
    assert f"Without {rule}, 2 replies would be worse." in " ".join(ab(path, "--ablate")[1].split())


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "--a and --b"), (["--b", "nonesuch"], "nonesuch"), (["--b", "absent.toml"], "absent.toml")],
)
def test_a_mistake_is_named(ab, words, message):
    code, _, err = ab("--sample", *words)
    assert code == 2
    assert message in err
