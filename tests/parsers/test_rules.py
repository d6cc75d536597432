"""Choosing and adding rules, with the examples in the docs."""

import sys

import pytest

from callmend import Rule, RuleError, Rules
from tests.parsers.examples import RULE_FILE, block
from tests.parsers.kit import calls, scan


def test_selection():
    rules = Rules.builtin()
    assert rules.select("-json") == rules.select("all, -json") != rules
    assert set(rules.select("marked,json").names) - set(rules.select("marked").names) == {"json"}
    assert not scan('read(path="a")', rules=rules.select("marked")).calls
    with pytest.raises(RuleError, match="no rule named 'jsn'"):
        rules.select("all,-jsn")


def test_a_rule_file():
    rules = Rules.builtin().with_file(RULE_FILE, "rules.toml")
    result = scan("Here goes.<<run read>>\n<<set path>>a <<end>> b<<end>>\n<<set offset>>3<<end>><<done>>", rules=rules)
    assert (calls(result), result.content, result.dropped) == (
        [("read", {"path": "a <<end>> b", "offset": 3})],
        "Here goes.",
        "",
    )


@pytest.mark.parametrize(
    ("grammar", "opener", "body"),
    [
        ("header", "§{name}§", '{"city": "Paris"}'),
        ("braces", "do {name}", "{city:Paris}"),
        ("python", "RUN>", "get_weather(city='Paris')"),
    ],
)
def test_each_grammar_can_be_described(grammar, opener, body):
    sample = opener.format(name="get_weather") + body
    text = f"[[rule]]\nname = 'mine'\ngrammar = '{grammar}'\nopen = '{opener}'\nsample = '''{sample}'''"
    [call] = scan(f"Fine.\n{sample}", rules=Rules.builtin().with_file(text, "f"), size=1).calls
    assert (call.rule, call.arguments) == ("mine", {"city": "Paris"})


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('name = "acme"', "name = acme", "line 3"),
        ("close =", "closer =", "rule 1: unknown key 'closer'"),
        ('"tagged"', '"xml"', "`grammar` must be one of"),
        ('open = "@@call"', "", "rule 3: `open` is missing"),
        ('open = "@@call"', "open = 3", "`open` must be text"),
        ("<<run {name}>>", "<<run>>", "{name}"),
        ("{value}", "", "`argument` must hold"),
        ('"acme"', '"json"', "is taken"),
        ("<<run get_weather>>", "<<walk get_weather>>", "its own `sample` as a call to get_weather. No call starts"),
        ("<<run get_weather>>", "<<run get_time>>", "There is no tool named 'get_time'"),
        ("Paris<<end>>", "Paris<<stop>>", "the value of 'city' must end with <<end>>"),
        ("{value}<<end>>", "{value}", "nothing would end a value"),
        ("{key}: {value}", "[{key}]{value}[/{key}]", "use the tagged grammar"),
        ("[[rule]]", "[[rules]]", "unknown key 'rules'"),
    ],
)
def test_a_broken_file_names_its_line_or_key(old, new, complaint):
    with pytest.raises(RuleError, match=r"^mine\.toml") as raised:
        Rules.builtin().with_file(RULE_FILE.replace(old, new), "mine.toml")
    assert complaint in str(raised.value)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a plugin out as an installer would."""

    def lay_out(source):
        (tmp_path / "callmend_slash.py").write_text(source, encoding="utf-8")
        (metadata := tmp_path / "callmend_slash-1.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: callmend-slash\nVersion: 1\n")
        entry = block("rules.md", '[project.entry-points."callmend.rules"]')
        (metadata / "entry_points.txt").write_text(entry.replace("project.entry-points.", "").replace('"', ""))
        monkeypatch.syspath_prepend(tmp_path)

    yield lay_out
    sys.modules.pop("callmend_slash", None)


def test_a_plugin(install):
    install(block("rules.md", "# callmend_slash.py"))
    result = scan("/call get_weather city=New%20York&days=3", rules=Rules.builtin().with_plugins(), size=2)
    assert calls(result) == [("get_weather", {"city": "New York", "days": 3})]


@pytest.mark.parametrize(
    ("source", "complaint"), [("import missing_module", "failed to load"), ("RULE = 1", "is not a")]
)
def test_a_broken_plugin_is_named(install, source, complaint):
    install(source)
    with pytest.raises(RuleError, match=f"plugin slash .* {complaint}"):
        Rules.builtin().with_plugins()


def test_a_rule_that_raises_releases_its_text(caplog):
    plugin = {}
    exec(block("rules.md", "# callmend_slash.py").replace("query[0]", "query[0], strict_parsing=True"), plugin)
    result = scan("/call read nonsense", rules=Rules.builtin().with_rule(plugin["RULE"]))
    assert (result.calls, result.content) == ((), "/call read nonsense")
    assert "Rule slash failed" in caplog.text


def test_a_head_that_cannot_stream_is_refused():
    with pytest.raises(RuleError, match="look-ahead"):
        Rules.builtin().with_rule(Rule("peek", r"@(?=\w)", lambda source, head: [], "@a"))
