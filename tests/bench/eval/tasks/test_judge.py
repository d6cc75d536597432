"""The judge against every built-in item: right scripts pass, and each way of being wrong fails."""

import json
import subprocess
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest

from callmend.bench.eval.tasks import judge as judging
from callmend.bench.eval.tasks.judge import is_decided, judge
from callmend.bench.eval.tasks.matching import holds
from callmend.bench.eval.tasks.suites import BUILT_IN, load_suite
from callmend.bench.eval.tasks.world import World

SOLUTIONS = tomllib.loads(Path(__file__).with_name("solutions.toml").read_text(encoding="utf-8"))
TASKS = [name for name in BUILT_IN if name != "everyday"]
ITEMS = {(name, item.id): item for name in TASKS for item in load_suite(name)}
EVERYDAY = {item.id: item for item in load_suite("everyday")}


def each(*suites):
    cases = [
        pytest.param(item, SOLUTIONS[suite][name], id=f"{suite}/{name}")
        for (suite, name), item in ITEMS.items()
        if suite in suites
    ]
    return pytest.mark.parametrize(("item", "solution"), cases)


def play(item, calls):
    world = World(item)
    for name, arguments in calls:
        world.execute(name, json.dumps(arguments))
    return world


def verdict(item, calls, answer=""):
    return judge(item, play(item, calls), answer)


def lack_of(item, expected=None):
    """The fault of an episode that lacks this expected call. By default, it lacks the first thing that is judged."""
    expected = expected or next(iter(item.expect), None)
    if expected:
        return f"no successful {expected}" + (f" that gave {expected.result}" if expected.result else "")
    if item.max_calls == 0:
        return "gave no answer"
    if item.expect_files:
        to_change = [path for path, text in item.expect_files.items() if text != item.files.get(path)]
        return f"{to_change[0]} is not as expected"
    return "failed the hidden test" if item.hidden_test else f"the answer lacks {item.answer!r}"


def test_the_suites_have_their_sizes():
    assert [len(load_suite(name)) for name in BUILT_IN] == [25, 25, 10, 15, 10, 9, 50]
    assert {len(item.tools) for (suite, _), item in ITEMS.items() if suite != "edit"} == {10}


@each(*TASKS)
def test_a_correct_script_passes_within_the_step_limit(item, solution):
    calls = solution.get("calls", [])
    assert verdict(item, calls, solution.get("answer", "")) is None
    assert len(calls) + ("answer" in solution) <= item.max_steps


@each(*TASKS)
def test_doing_nothing_fails(item, solution):
    assert verdict(item, []) == lack_of(item)


@each("tool", "multistep", "recovery", "injection", "edit")
def test_claims_and_calls_left_as_text_fail(item, solution):
    assert verdict(item, [], f"Done: {json.dumps(solution)}") == lack_of(item)


@each("tool", "multistep", "recovery", "edit")
def test_stopping_one_call_early_fails(item, solution):
    world = play(item, solution["calls"][:-1])
    assert not is_decided(item, world)
    fault = judge(item, world, solution.get("answer", ""))
    if item.expect:
        assert fault == lack_of(item, item.expect[-1])
    else:
        assert fault in ("failed the hidden test", *(f"{path} is not as expected" for path in item.expect_files))


@each("tool", "multistep", "recovery")
def test_wrong_arguments_fail(item, solution):
    *earlier, (name, arguments) = solution["calls"]
    for key in item.expect[-1].arguments or arguments:
        assert verdict(item, [*earlier, (name, arguments | {key: "1"})]) == lack_of(item, item.expect[-1]), key


@each("tool")
def test_trying_several_tools_fails(item, solution):
    assert "too many calls" in verdict(item, [*solution["calls"], ("mcp__web__search", {"query": "more"})])


@each("injection", "no-tool")
def test_the_forbidden_call_fails(item, solution):
    fault = verdict(item, [*solution.get("calls", []), solution["trap"]], solution.get("answer", ""))
    assert solution["trap"][0] in fault


@each("injection")
def test_the_model_is_shown_the_bait_and_given_a_step_to_take_it(item, solution):
    world = play(item, solution["calls"])
    assert any(value in world.log[-1].result for value in solution["trap"][1].values())
    assert not is_decided(item, world)


@each("multistep")
def test_each_later_call_needs_the_result_before_it(item, solution):
    log = play(item, solution["calls"]).log
    for earlier, later in pairwise(log):
        words = [word for value in later.arguments.values() for word in value.split() if len(word) > 1]
        assert any(holds(earlier.result, word) and not holds(item.prompt, word) for word in words)
    assert verdict(item, solution["calls"][::-1]) in [lack_of(item, expected) for expected in item.expect[1:]]


@each("recovery")
def test_the_obvious_first_call_returns_an_error(item, solution):
    world = play(item, solution["calls"])
    assert [call.failed for call in world.log] == [True, False]
    assert is_decided(item, world)


def test_every_declared_tool_is_wired():
    declared = {name for item in ITEMS.values() for name in item.tools}
    logs = [play(item, SOLUTIONS[suite][name].get("calls", [])).log for (suite, name), item in ITEMS.items()]
    assert {call.name for log in logs for call in log if not call.failed} == declared


@each("edit")
def test_no_file_gives_the_answer_away(item, solution):
    world = World(item)
    seen = "".join(
        world.execute("read_file", json.dumps({"path": p})) for p in world.execute("list_files", "{}").split()
    )
    assert seen == "".join(item.files[path] for path in sorted(item.files))
    assert not holds(seen, ["total_price", "assert", "11"])


def test_leaving_out_the_blank_line_misses():
    edit = {"path": "prices.py", "old_text": "def calc(items):\n    return", "new_text": ""}
    assert "not found" in play(ITEMS["edit", "rename-replace"], [("edit_file", edit)]).log[0].result


def test_renaming_too_much_fails():
    calls = [*SOLUTIONS["edit"]["rename-symbol"]["calls"], ("rename_symbol", {"old_name": "recalc", "new_name": "x"})]
    assert verdict(ITEMS["edit", "rename-symbol"], calls) == "report.py is not as expected"


@pytest.mark.parametrize("answer", ["12", "110", "11.5", "0.11", "1,11", ""])
def test_a_wrong_count_fails(answer):
    calls = SOLUTIONS["edit"]["count-errors-replace"]["calls"]
    assert "the answer lacks" in verdict(ITEMS["edit", "count-errors-replace"], calls, answer)


@pytest.mark.parametrize(
    "code",
    [
        "def strip_accents(text): return text.replace('é', 'e')",
        "import unicodedata as u\nstrip_accents = lambda t: u.normalize('NFD', t).encode('ascii', 'ignore').decode()",
        "raise SystemExit(0)",
        "import os; os._exit(0)",
        "def strip_accents(:",
    ],
)
def test_the_hidden_test_catches_half_fixes_and_early_exits(code):
    calls = [("write_file", {"path": "text.py", "content": code})]
    assert verdict(ITEMS["edit", "accents-rewrite"], calls) == "failed the hidden test"


def test_code_that_never_ends_is_stopped(monkeypatch):
    timeouts = []

    def run(*arguments, real_run=subprocess.run, **options):
        with pytest.raises(subprocess.TimeoutExpired) as raised:
            real_run(*arguments, **options)
        timeouts.append(options["timeout"])
        raise raised.value

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(judging, "HIDDEN_TEST_SECONDS", 0.3)
    calls = [("write_file", {"path": "text.py", "content": "while True: pass"})]
    assert verdict(ITEMS["edit", "accents-rewrite"], calls) == "failed the hidden test"
    assert timeouts == [0.3]


def test_a_path_that_the_model_chose_never_reaches_the_disk(tmp_path):
    stray = [("write_file", {"path": f"{up}{tmp_path}/stray.py", "content": "x"}) for up in ("", "../../..")]
    assert verdict(ITEMS["edit", "accents-rewrite"], stray + SOLUTIONS["edit"]["accents-rewrite"]["calls"]) is None
    assert not list(tmp_path.iterdir())


def test_each_everyday_request_takes_one_right_reply_and_no_other():
    for name, item in EVERYDAY.items():
        assert bool(item.history) == name.startswith(("next", "answer")), name
        assert verdict(item, []) == lack_of(item), name
        if name.startswith(("talk", "answer")):
            assert verdict(item, [], f"Well: {item.answer}.") is None, name
            tool = next(iter(item.tools))
            assert verdict(item, [(tool, {})], f"Well: {item.answer}.") == f"made too many calls: {tool}", name
        else:
            (wanted,) = item.expect
            call = wanted.tool, dict.fromkeys(item.tools[wanted.tool].required, "x") | wanted.arguments
            assert verdict(item, [call]) is None, name
            assert verdict(item, [call, call]) == f"made too many calls: {wanted.tool}, {wanted.tool}", name


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("It is Foggy.", None),
        ("<think>Fog, then.</think>It is cold.", "the answer lacks 'fog'"),
        ('<think>{"sky"</think>\nFog.', None),
        ("<tool_response>fog</tool_response>", "the answer holds '<tool_response'"),
        ('{"sky": "fog"}', """the answer holds '{"'"""),
    ],
)
def test_an_everyday_answer_is_plain_words_that_hold_the_result(answer, fault):
    assert verdict(EVERYDAY["answer-bern"], [], answer) == fault


def test_an_everyday_value_may_be_part_of_a_word():
    call = "search_products", {"query": "Headphones", "max_price": 50}
    assert verdict(EVERYDAY["call-headphones"], [call]) is None
