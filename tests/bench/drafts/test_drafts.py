import pytest

from callmend import Rules, parse
from tests.bench.kit import figures, saved

PROPERTIES = {"city": {"type": "string"}, "days": {"type": "integer"}}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": {"properties": PROPERTIES}}}]
SYNTAXES = [
    "RUN get_weather | city -> Cork | days -> 3 ;;",
    "I will check.\n/call get_weather --city Cork --days 3\n\nOne moment.",
    "<<run get_weather>><<set city>>Cork<<end>><<set days>>3<<end>><<done>>",
    "[call get_weather][arg city]Cork[/arg][arg days]3[/arg][/call]",
    "[call]get_weather[city]Cork[/city][days]3[/days][/call]",
    "[[get_weather]][[city]]Cork[[/city]][[days]]3[[/days]][[/get_weather]]",
    "TOOL get_weather\ncity := Cork\ndays := 3\nEND",
    "%%tool\nget_weather\n- city = Cork\n- days = 3\n%%",
    '(get_weather :city "Cork" :days 3)',
    'USE get_weather WITH city => "Cork" AND days => 3',
    "⟦get_weather ¦ city ⇒ Cork ¦ days ⇒ 3⟧",
]


def replayed(folder, *answers, tools=TOOLS):
    return figures(saved(folder, *({"answer": answer, "expected_tool": "get_weather"} for answer in answers)), tools)


@pytest.mark.parametrize("text", SYNTAXES)
def test_a_draft_rule_reads_other_calls_of_its_shape(tmp_path, text):
    found = replayed(tmp_path, text)
    assert (found["buckets"]["unknown-syntax"], found["missed"], found["salvageable"]) == (1, 1, 0)
    rules = Rules.builtin().with_file(found["unknown_syntaxes"][0]["rule"], "draft")
    (call,) = parse(text.replace("Cork", "Bern").replace("3", "14"), TOOLS, rules=rules).calls
    assert call.arguments == {"city": "Bern", "days": 14}


@pytest.mark.parametrize("tools", [TOOLS, None], ids=["schemas", "assumed"])
def test_replies_are_grouped_by_shape_and_the_fullest_is_the_sample(tmp_path, tools):
    one_value = "RUN get_weather | city -> New York ;;"
    drafts = replayed(tmp_path, SYNTAXES[2], one_value, SYNTAXES[0], one_value, tools=tools)["unknown_syntaxes"]
    assert [(draft["count"], draft["sample"]) for draft in drafts] == [(3, SYNTAXES[0]), (1, SYNTAXES[2])]
    loaded = Rules.builtin().with_file("".join(draft["rule"] for draft in drafts), "f")
    assert set(loaded.names[:2]) == {draft["name"] for draft in drafts}


def test_a_draft_from_one_value_closes_every_value_with_its_own_key(tmp_path):
    (draft,) = replayed(tmp_path, "[call]get_weather[city]Paris[/city][/call]")["unknown_syntaxes"]
    rules = Rules.builtin().with_file(draft["rule"], "draft")
    (call,) = parse("[call]get_weather[days]3[/days][city]Cork[/city][/call]", TOOLS, rules=rules).calls
    assert call.arguments == {"days": 3, "city": "Cork"}


def test_a_draft_that_would_misread_any_reply_of_its_shape_is_withheld(tmp_path):
    read, misread = "RUN get_weather | days -> 3 | city -> Cork ;;", "RUN get_weather | city -> Cork & days -> 3 ;;"
    assert replayed(tmp_path, read)["unknown_syntaxes"][0]["rule"]
    (draft,) = replayed(tmp_path, read, read, read, misread)["unknown_syntaxes"]
    assert (draft["count"], draft["rule"]) == (4, "")


def test_a_draft_says_how_many_of_its_replies_it_reads(tmp_path):
    (draft,) = replayed(tmp_path, *[SYNTAXES[0]] * 2, SYNTAXES[0].replace("3", "many"))["unknown_syntaxes"]
    assert (draft["read"], draft["count"]) == (2, 3)


def test_the_drafts_of_two_rounds_load_together(tmp_path):
    rounds = [replayed(tmp_path, text)["unknown_syntaxes"][0]["rule"] for text in SYNTAXES[:2]]
    assert len(Rules.builtin().with_file("".join(rounds), "both").names) == len(Rules.builtin().names) + 2


def test_a_draft_does_not_take_the_name_of_a_rule_in_use(tmp_path):
    (draft,) = replayed(tmp_path, SYNTAXES[0])["unknown_syntaxes"]
    (tmp_path / "edited.toml").write_text(draft["rule"].replace("RUN", "DO"))
    (again,) = figures(tmp_path / "trace.jsonl", TOOLS, rule_files=[tmp_path / "edited.toml"])["unknown_syntaxes"]
    assert again["name"] == f"{draft['name']}-2"


@pytest.mark.parametrize(
    "text", ["EXEC get_weather city(Cork) days(3)", "EXEC get_weather city(Cork)", "[call]get_weather[city]Cork[/city]"]
)
def test_a_shape_that_no_rule_can_read_gets_no_draft(tmp_path, text):
    (draft,) = replayed(tmp_path, text)["unknown_syntaxes"]
    assert (draft["count"], draft["rule"]) == (1, "")


@pytest.mark.parametrize("tools", [TOOLS, None], ids=["schemas", "assumed"])
def test_talk_of_a_tool_is_no_syntax(tmp_path, tools):
    talk = [
        "The get_weather tool needs a city: which one do you mean?",
        "get_weather requires city: please name one.",
        "1. `get_weather`: Missing `city`.",
        "I could use get_weather. City: unknown.",
        "None of them fits, as all that I could do is get_weather | city -> Cork, and you asked for the time.",
        "Never run this:\n\n> get_weather(city='Cork')",
    ]
    assert replayed(tmp_path, *talk, tools=tools)["unknown_syntaxes"] == []
